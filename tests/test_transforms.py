import copy

import mmcfm.det as det  # isort: skip (it patches OpenMMLab, so it comes first)
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmdet.registry import DATASETS
from mmdet.structures.bbox import HorizontalBoxes
from mmdet.structures.mask import BitmapMasks, PolygonMasks
from mmengine.registry import init_default_scope
from mmengine.runner import Runner

from mmcfm import weather
from mmcfm.det.transforms.randomness import sample_rng
from mmcfm.errors import UserError
from mmcfm.recipe.camera import add_camera_effects


@pytest.fixture(autouse=True, scope='module')
def in_mmdet():
    init_default_scope('mmdet')


def sample(name, size_hw=(40, 60), boxes=((10, 5, 30, 25),), *, channel=0, masks=BitmapMasks):
    """Each box is a rectangle painted into one channel, which is also its label."""
    image, bitmaps = np.zeros((*size_hw, 3), np.uint8), np.zeros((len(boxes), *size_hw), np.uint8)
    for bitmap, (x1, y1, x2, y2) in zip(bitmaps, boxes, strict=True):
        image[y1:y2, x1:x2, channel], bitmap[y1:y2, x1:x2] = 255, 1
    polygons = [[np.array([x1, y1, x2, y1, x2, y2, x1, y2], float)] for x1, y1, x2, y2 in boxes]
    return dict(
        img=image,
        img_path=name,
        img_shape=size_hw,
        gt_bboxes=HorizontalBoxes(np.array(boxes, np.float32).reshape(-1, 4)),
        gt_bboxes_labels=np.full(len(boxes), channel),
        gt_ignore_flags=np.full(len(boxes), bool(channel)),
        gt_masks=masks(bitmaps if masks is BitmapMasks else polygons, *size_hw),
    )


def mixed(first, partner, **options):
    mix = det.MMAMixUp(prob=1, **options)
    assert mix(partner)['mma_mixed'] is False
    return mix(first)


@st.composite
def layouts(draw):
    height, width = draw(st.integers(40, 120)), draw(st.integers(40, 120))
    x, y = draw(st.integers(0, width - 20)), draw(st.integers(0, height - 20))
    box = (x, y, draw(st.integers(x + 20, width)), draw(st.integers(y + 20, height)))
    return (height, width), draw(st.sampled_from([[box], [box], []]))


def extent(mask):
    ys, xs = np.nonzero(mask)
    return [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]


@given(
    layouts(),
    layouts(),
    st.sampled_from([BitmapMasks, PolygonMasks]),
    st.sampled_from([(100, 60), (48, 90)]),
)
def test_labels_still_cover_what_was_painted(first, second, masks, scale):
    result = mixed(sample('a', *first, masks=masks), sample('b', *second, channel=2, masks=masks))
    result = det.MMAResize(scales=[scale], default_scale=(10, 10))(result)
    labels = [0] * len(first[1]) + [2] * len(second[1])
    assert result['img'].shape[1::-1] == scale
    assert result['gt_bboxes_labels'].tolist() == labels
    assert result['gt_ignore_flags'].tolist() == [label == 2 for label in labels]
    for label, box, mask in zip(
        labels, result['gt_bboxes'].numpy(), result['gt_masks'].to_ndarray(), strict=True
    ):
        assert extent(result['img'][..., label] > 64) == pytest.approx(box, abs=2)
        assert extent(mask) == pytest.approx(box, abs=4)


def test_the_blend_is_the_papers_equation_rounded():
    first, partner = sample('a'), sample('b')
    first['img'][:], partner['img'][:] = 101, 200
    assert (mixed(first, partner, alpha=0.25)['img'] == 175).all()  # 175.25
    first['img'][:] = 103
    assert (mixed(first, partner, alpha=0.25)['img'] == 176).all()  # 175.75


def test_plain_arrays_of_boxes_stay_arrays():
    first, partner = sample('a'), sample('b', (80, 120))
    for each in (first, partner):
        each['gt_bboxes'] = each['gt_bboxes'].numpy()
    assert mixed(first, partner)['gt_bboxes'].tolist() == [[10, 5, 30, 25], [5, 2.5, 15, 12.5]]


def test_semantic_pixels_in_dispute_are_ignored():
    first, partner = sample('a', (1, 2), []), sample('b', (1, 2), [])
    first['gt_seg_map'], partner['gt_seg_map'] = np.uint8([[1, 2]]), np.uint8([[1, 3]])
    assert mixed(first, partner)['gt_seg_map'].tolist() == [[1, 255]]


def test_a_photo_is_never_its_own_partner():
    mix = det.MMAMixUp(prob=1)
    assert not any(mix(sample('a'))['mma_mixed'] for _ in range(3))
    assert not mix(sample('a') | dict(mix_results=[sample('a')]))['mma_mixed']


def test_later_transforms_cannot_spoil_the_cache():
    mix, partner = det.MMAMixUp(prob=1), sample('b', channel=2)
    mix(partner)
    partner['img'][:] = 0
    partner['gt_bboxes'].translate_((9, 9))
    result = mix(sample('a'))
    assert (
        result['gt_bboxes'].numpy()[1].tolist() == [10, 5, 30, 25]
        and result['img'][10, 20, 2] == 128
    )


def test_the_cache_keeps_to_its_bytes_and_huge_photos_still_mix():
    mix = det.MMAMixUp(prob=1, max_cache_bytes=50_000)
    results = [mix(sample(str(number), (200, 300), [(60, 40, 180, 160)])) for number in range(9)]
    assert (
        0
        < sum(
            kept['img'].nbytes + kept['gt_masks'].masks.nbytes
            for kept in mix.recent.samples.values()
        )
        <= 50_000
    )
    np.testing.assert_allclose(
        results[-1]['gt_bboxes'].numpy(), [[60, 40, 180, 160]] * 2, atol=0.01
    )


def test_one_coin_decides_both_mix_and_size():
    np.random.seed(0)
    mix, resize = det.MMAMixUp(), det.MMAResize(default_scale=(120, 100))
    results = (resize(mix(sample(str(number)))) for number in range(300))
    sizes = [(result['mma_mixed'], result['img'].shape[1::-1]) for result in results]
    assert {size for hit, size in sizes if not hit} == {(120, 80)}
    assert {size for hit, size in sizes if hit} == {
        (256, 256),
        (400, 400),
        (800, 800),
        (600, 800),
        (1200, 800),
        (2400, 1200),
    }
    assert np.mean([hit for hit, _ in sizes]) == pytest.approx(0.3, abs=0.07)


def test_without_a_default_every_sample_draws_a_scale():
    result = det.MMAResize(scales=[(30, 80)])(sample('a'))
    assert result['scale_factor'] == (0.5, 2) and result['gt_bboxes'].numpy().tolist() == [
        [5, 10, 15, 50]
    ]


@pytest.mark.parametrize('dtype', [np.uint8, np.float32])
def test_random_weather_minds_bgr(scene, dtype):
    np.random.seed(0)
    result = det.RandomWeather('snow', prob=1, strength=0.6)(
        dict(img=scene[..., ::-1].astype(dtype))
    )
    np.random.seed(0)
    rng = sample_rng()
    rng.random(2)  # the coin and the strength
    expected = weather.apply(scene, 'snow', 0.6, rng)
    assert result['img'].dtype == dtype and result['img'].flags.c_contiguous
    assert np.array_equal(result['img'][..., ::-1], expected)


def test_random_weather_keeps_to_its_probability_and_leaves_labels_alone():
    np.random.seed(0)
    transform, original = det.RandomWeather(('fog', 'snow'), prob=0.6), sample('a')
    results = [transform(copy.deepcopy(original)) for _ in range(200)]
    for name, share in {None: 0.4, 'fog': 0.3, 'snow': 0.3}.items():
        assert np.mean([result['weather'] == name for result in results]) == pytest.approx(
            share, abs=0.08
        )
    for result in results:
        assert np.array_equal(result['img'], original['img']) == (result['weather'] is None)
        assert torch.equal(result['gt_bboxes'].tensor, original['gt_bboxes'].tensor)


@pytest.mark.parametrize(
    ('options', 'names', 'second', 'camera'),
    [
        (dict(), set(weather.shipped()) - {'frost', 'spray'}, 0.3, 0.6),
        (dict(weathers=('fog',), stack=1), {'fog'}, 0, 0),
        (dict(weathers=('fog', 'snow')), {'fog', 'snow'}, 0, 0),
        (dict(weathers=('fog', 'snow'), stack=1, camera=0.2), {'fog', 'snow'}, 1, 0.2),
    ],
)
def test_only_the_default_recipe_adds_to_the_weathers_named(
    monkeypatch, options, names, second, camera
):
    np.random.seed(0)
    drawn = []
    monkeypatch.setattr(weather, 'apply', lambda image, name, *_, bgr: drawn.append(name) or image)
    transform, grey = det.RandomWeather(prob=1, **options), np.full((8, 8, 3), 100, np.uint8)
    changed = [not np.array_equal(transform(dict(img=grey))['img'], grey) for _ in range(400)]
    assert set(drawn) == names
    assert len(drawn) / 400 - 1 == pytest.approx(second, rel=0.25)
    assert np.mean(changed) == pytest.approx(camera, rel=0.25)


def test_camera_faults_move_no_edge_and_span_a_stop_and_a_half():
    image = np.zeros((300, 400, 3), np.uint8)
    image[100:150, 120:300] = 100
    results = [
        add_camera_effects(image, image, np.random.default_rng(seed)).mean(2) for seed in range(60)
    ]
    levels = [result[110:140, 130:290].mean() for result in results]
    assert 45 < min(levels) < 60 and 125 < max(levels) < 155
    for result, level in zip(results, levels, strict=True):
        rows, columns = result[:, 130:290].mean(1), result[110:140].mean(0)
        assert extent(np.outer(rows > level / 2, columns > level / 2)) == [120, 100, 300, 150]
    assert 5 < sum(result[:90].std() > 0.5 for result in results) < 22  # noise
    assert (
        5 < sum(result[125, 119] > 0 and not result[:90].any() for result in results) < 30
    )  # blur


def test_small_highlights_bloom_and_the_sky_does_not():
    clear, fogged = np.zeros((2, 128, 128, 3), np.uint8)
    clear[:40], clear[90:93, 60:63] = 255, 255
    results = [add_camera_effects(fogged, clear, np.random.default_rng(seed)) for seed in range(40)]
    quiet = [result for result in results if not result[60:70].any()]  # without noise
    assert 4 < sum(result[91, 63].min() > 5 for result in quiet) < 20
    assert not any(result[:60].any() for result in quiet)


@pytest.mark.parametrize('name', ['blizzard', 'smog', 'spray'])
def test_weather_neither_hides_a_faint_defect_nor_buries_it(name):
    clear = np.full((160, 160, 3), 90, np.uint8)
    clear[70:80, 70:80] = 114
    boxes = np.float32([[20, 40, 140, 120], [66, 66, 84, 84]])
    before = clear[66:84, 66:84].mean(2).ravel()

    def worst(**options):
        np.random.seed(0)
        transform, seen = det.RandomWeather(name, prob=1, strength=1, **options), []
        for _ in range(20):
            result = transform(dict(img=clear, gt_bboxes=boxes, gt_bboxes_labels=np.arange(2)))
            assert not np.array_equal(result['img'], clear)
            after = result['img'][66:84, 66:84].mean(2).ravel()
            seen.append((np.corrcoef(before, after)[0, 1], np.polyfit(before, after, 1)[0]))
        return np.min(seen, 0)

    assert (worst() > (0.85, 0.65)).all() and not (worst(protect=False) > (0.85, 0.65)).all()


def test_the_peer_follows_the_runs_seed(scene):
    def run(seed):
        np.random.seed(seed)
        return det.SeededAlbu([dict(type='RandomRain')], prob=1)(dict(img=scene))['img']

    assert np.array_equal(run(0), run(0)) and not np.array_equal(run(0), run(1))


@pytest.mark.parametrize(
    'misuse',
    [
        lambda: det.RandomWeather(weathers=['hail']),
        lambda: det.RandomWeather(weathers=[]),
        lambda: det.RandomWeather(prob=60),
        lambda: det.RandomWeather(stack=2),
        lambda: det.MMAMixUp(alpha=1),
        lambda: det.MMAMixUp()(dict(img=np.zeros((2, 2, 3)))),
        lambda: det.MMAResize(scales=(800, 600)),
        lambda: mixed(sample('a'), sample('b') | dict(gt_masks=None)),
    ],
)
def test_misuse_is_refused(misuse):
    with pytest.raises(UserError):
        misuse()


LOAD = [dict(type='LoadImageFromFile'), dict(type='LoadAnnotations')]


def dataset(prepared, *steps, **options):
    return (
        dict(
            type='CocoDataset',
            data_root=str(prepared),
            ann_file='train.json',
            data_prefix=dict(img='images'),
            metainfo=dict(classes=('defect', 'insulator')),
            pipeline=[*LOAD, *steps],
        )
        | options
    )


def test_the_wrapper_supplies_partners_only_on_a_hit(prepared):
    np.random.seed(0)
    parts = dict(
        type='ConcatDataset', datasets=[dataset(prepared), dataset(prepared, ann_file='val.json')]
    )
    wrapper = DATASETS.build(
        dict(type='MultiImageMixDataset', dataset=parts, pipeline=[dict(type='MMAMixUp', prob=0.5)])
    )
    results = [wrapper[0] for _ in range(40)]
    assert 10 < sum(result['mma_mixed'] for result in results) < 30
    assert all(
        (result['gt_bboxes_labels'] == 1).sum() == 1 + result['mma_mixed'] for result in results
    )
    assert not wrapper.pipeline[0].recent.samples


def test_pooled_parts_mix_with_each_other(prepared):
    parts = [
        dataset(prepared, dict(type='MMAMixUp', prob=1), ann_file=name)
        for name in ('train.json', 'val.json')
    ]
    pooled = DATASETS.build(dict(type='PooledDataset', datasets=parts))
    assert [pooled[index]['mma_mixed'] for index in (0, 8)] == [False, True]
    pooled.pipeline = lambda info: 'switched'
    assert pooled[0] == pooled[8] == 'switched'


@pytest.mark.parametrize(
    ('start', 'persistent'), [('fork', False), ('fork', True), ('spawn', True)]
)
def test_workers_and_epochs_differ_and_a_seed_repeats(prepared, start, persistent):
    steps = dict(type='RandomWeather', prob=1), dict(type='MMAMixUp'), dict(type='PackDetInputs')

    def two_epochs(start):
        loader = Runner.build_dataloader(
            dict(
                dataset=dataset(prepared, *steps, indices=[0] * 4),
                sampler=dict(type='DefaultSampler', shuffle=False),
                num_workers=2,
                persistent_workers=persistent,
                multiprocessing_context=start,
            ),
            seed=7,
        )
        return [int(batch['inputs'][0].sum()) for _ in range(2) for batch in loader]

    torch.manual_seed(0)
    first = two_epochs(start)
    assert len(set(first)) == 8
    torch.manual_seed(0)
    assert two_epochs('fork') == first

import json
import math
from dataclasses import replace

import lxml.html
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter
from string_photos import MARKS, string_photo, write_photos

from mmcfm.cli import main
from mmcfm.compat import checkpoints
from mmcfm.configuration import configs
from mmcfm.data import images, roles, source
from mmcfm.data.boxes import centre_of, grown, half_size_of
from mmcfm.data.masks import box_mask
from mmcfm.data.records import Box, Dataset, Photo
from mmcfm.errors import UserError
from mmcfm.paint import alignment, canvas, checks, colours, sites, source_crops
from mmcfm.paint.painter import Painter
from mmcfm.paint.sampling import view
from mmcfm.paint.strings import MIN_REGULARITY, find_string


@pytest.fixture(scope='module')
def marked(tmp_path_factory):
    folder = tmp_path_factory.mktemp('marked')
    drawn = [string_photo(angle, mark=mark, seed=angle) for angle in (5, 35) for mark in MARKS]
    return folder, write_photos(folder, drawn)


@pytest.fixture(scope='module')
def painter(marked):
    bank = source_crops.collect(marked[1], ['insulator'], list(MARKS))
    return Painter(bank, ['chip', 'burn'])


def places_of(painter, rgb, boxes, rng):
    return painter.places(rgb, Photo('a.png', boxes), ['insulator'], rng)


def paint(painter, rgb, boxes, seed=0):
    rng = np.random.default_rng(seed)
    places = places_of(painter, rgb, boxes, rng)
    return painter.paint(rgb, places, [box.xyxy for box in boxes[1:]], rng)


def test_a_view_of_whole_pixels_is_a_crop_and_a_turned_one_a_turned_crop(scene):
    crop = torch.tensor(scene[20:40, 50:80]).permute(2, 0, 1).float()
    centre = np.array([65, 30])
    assert torch.allclose(view(scene, centre, np.diag([15, 10]), (30, 20)), crop, atol=0.01)
    turned = view(scene, centre, np.array([[0, 15], [10, 0]]), (20, 30))
    assert torch.allclose(turned, crop.transpose(1, 2), atol=0.01)


@given(st.integers(0, 179), st.integers(10, 28), st.integers(7, 15))
def test_a_string_is_found_at_any_slant_and_size(degrees, pitch, discs):
    rgb, (box,) = string_photo(degrees, pitch, discs, seed=degrees)
    string = find_string(rgb, box.xyxy)
    (x, y), across = string.frame.T
    assert abs((math.degrees(math.atan2(y, x)) - degrees + 90) % 180 - 90) < 4
    assert math.hypot(x, y) == pytest.approx(pitch, rel=0.06)
    assert np.hypot(*across) == pytest.approx(2.5 * pitch, rel=0.2)
    assert np.hypot(*(string.centre - 240)) < 0.3 * pitch and string.regularity > 2 * MIN_REGULARITY


@pytest.mark.parametrize(
    'box', [(0, 0, 480, 150), (10, 10, 11, 11), (0, 0, 480, 2), (0, 0, 90, 90)]
)
def test_nothing_is_painted_where_there_is_no_string(painter, box):
    for rgb in (string_photo(0)[0], np.zeros((480, 480, 3), np.uint8)):
        painting = paint(painter, rgb, [Box('insulator', box)])
        assert not painting.defects and np.array_equal(painting.rgb, rgb)


@given(st.integers(0, 179), st.integers(14, 28))
def test_defects_lie_on_a_disc_at_its_scale_and_the_rest_is_untouched(painter, degrees, pitch):
    rgb, boxes = string_photo(degrees, pitch, mark='chip', glaze=(110, 50, 60), seed=1)
    painting = paint(painter, rgb, boxes)
    assert painting.defects and painting.healthy
    for box in painting.defects:
        x, y = centre_of(box.xyxy).astype(int)
        assert rgb[y, x].tolist() == [110, 50, 60]
        assert math.dist(painting.rgb[y, x], MARKS[box.label]) < 60
        assert half_size_of(box.xyxy) == pytest.approx([0.4 * pitch] * 2, rel=0.2)
    for box in painting.healthy:
        x, y = centre_of(box).astype(int)
        assert painting.rgb[y, x].tolist() == pytest.approx(rgb[y, x].tolist(), abs=30)
    spots = [*painting.healthy, *(box.xyxy for box in painting.defects)]
    areas = [np.add(grown(spot, canvas.PAINTED_REACH), (-1, -1, 1, 1)) for spot in spots]
    changed = (painting.rgb != rgb).any(2)
    assert not changed[~box_mask(changed.shape, areas, [boxes[1].xyxy])].any()


def test_seeds_differ_and_a_seed_repeats(painter):
    first, again, other = (paint(painter, *string_photo(20, seed=1), seed) for seed in (0, 0, 1))
    assert np.array_equal(first.rgb, again.rgb) and first.defects == again.defects != other.defects


def test_a_stretch_behind_a_pylon_gets_no_defect(painter):
    rgb, boxes = string_photo(0, glaze=(110, 50, 60))
    rgb[:, 190:290] = 170
    paintings = [paint(painter, rgb, boxes, seed) for seed in range(6)]
    xs = [centre_of(box.xyxy)[0] for painting in paintings for box in painting.defects]
    assert len(xs) >= 6 and not any(190 < x < 290 for x in xs)


def test_a_box_that_only_clips_the_discs_or_their_end_is_off_the_insulator(painter):
    rgb, boxes = string_photo(30, glaze=(110, 50, 60))
    site = places_of(painter, rgb, boxes, np.random.default_rng(0))[0]
    places = [(0.5, 0), (0.5, 0.25), (0.5, 0.45), (0.5, -0.6), (7.5, 0), (-7.5, 0)]
    verdicts = [
        checks.on_insulator(rgb, replace(site, centre=240 + site.string.frame @ place))
        for place in places
    ]
    assert verdicts == [True, True, False, False, False, False]


def best_site(painter, rgb, boxes, label):
    places = places_of(painter, rgb, boxes, np.random.default_rng(0))
    return max((each for each in places if each.crop.label == label), key=lambda s: s.log_odds)


@given(st.floats(-2, 2), st.floats(-2, 2))
def test_a_crop_that_is_a_little_off_is_moved_back_onto_its_disc(painter, dx, dy):
    rgb, boxes = string_photo(5, seed=1)
    site, best = alignment.aligned(rgb, best_site(painter, rgb, boxes, 'chip'))
    moved, fit = alignment.aligned(rgb, replace(site, centre=site.centre + np.array([dx, dy])))
    along = np.linalg.solve(site.string.frame, moved.centre - site.centre)[0]
    assert abs(along) < 0.03, along
    assert best > 0.8 and fit > 0.7


def test_each_check_drops_its_fault_and_counts_it(painter):
    rgb, boxes = string_photo(5, glaze=(110, 50, 60))
    chips = replace(painter, classes=['chip'], defects=1, healthy=0)
    site = best_site(painter, rgb, boxes, 'chip')

    def fault(site, rgb=rgb):
        painting = chips.paint(rgb, [site], [], np.random.default_rng(0))
        assert not painting.defects and np.array_equal(painting.rgb, rgb)
        ((key, count),) = painting.dropped.items()
        assert (key[0], count) == ('chip', 1)
        return key[1]

    def with_pixels(pixels):
        return replace(site, crop=replace(site.crop, rgb=np.array(pixels)))

    assert chips.paint(rgb, [site], [], np.random.default_rng(0)).defects
    assert fault(with_pixels(site.crop.rgb.transpose(1, 0, 2))) == checks.MISFIT
    blurred = Image.fromarray(site.crop.rgb).filter(ImageFilter.GaussianBlur(2))
    assert fault(with_pixels(blurred)) == checks.BLURRED
    hidden = rgb.copy()
    hidden[:, round(site.xyxy[2]) + 8 :] = 170
    hidden[:, : round(site.xyxy[0]) - 8] = 170
    assert fault(site, hidden) == checks.OFF_INSULATOR
    near = np.hypot(*(np.indices(site.crop.rgb.shape[:2]) - site.crop.centre[0])) < 10
    healed = np.where(
        (near & (site.crop.rgb[..., 2] > 100))[..., None], (150, 60, 40), site.crop.rgb
    )
    assert fault(with_pixels(healed.astype(np.uint8))) == checks.UNCHANGED

    real = checks.thumbnail(site.crop.rgb, site.crop.centre, site.crop.half_size)
    crops = checks.training_crops(painter.crops)
    assert checks.fault_in(0 * real, real.flip(2) + 2, crops) == checks.COPY
    assert checks.fault_in(0 * real, real.flip(0), crops) is None


def test_a_healthy_spot_that_gained_a_chip_is_taken_back(painter):
    rgb, boxes = string_photo(5, glaze=(110, 50, 60))
    healthy = replace(painter, defects=0, healthy=1)
    assert paint(healthy, rgb, boxes).healthy
    chips = [each for each in painter.crops if each.label == 'chip']
    mislabelled = [*chips, *(replace(each, label=None) for each in chips)]
    painting = paint(replace(healthy, crops=mislabelled), rgb, boxes)
    assert np.array_equal(painting.rgb, rgb) and painting.dropped[None, checks.DISCS_CHANGED]


def test_a_gap_shows_the_background_of_its_new_photo_and_a_twin_is_left_alone():
    def window(background, discs):
        image = torch.tensor(background).float()[:, None, None].repeat(1, 60, 60)
        for x in discs:
            image[:, 15:45, x - 4 : x + 4] = torch.tensor([150.0, 60, 40])[:, None, None]
        image[:, 27:33] = 60
        return image

    target, source_crop = (
        window((90, 140, 220), range(6, 60, 12)),
        window((60, 130, 50), (6, 18, 42, 54)),
    )
    target[:, 54:], source_crop[:, :6] = 10, 250
    off_line = ((torch.arange(60) - 29.5).abs() / 30)[:, None].expand(60, 60)
    pasted = canvas.paste(target, source_crop, off_line)
    assert pasted[:, 20, 30].tolist() == pytest.approx([90, 140, 220], abs=12)
    assert torch.equal(pasted[:, 53:], target[:, 53:]) and torch.equal(pasted[:, :7], target[:, :7])


def test_a_defect_from_a_like_glaze_is_preferred(painter, tmp_path):
    glazes = (150, 60, 40), (200, 205, 215)
    photos = write_photos(tmp_path, [string_photo(5, mark='burn', glaze=each) for each in glazes])
    bank = source_crops.collect(photos, ['insulator'], ['burn'])
    for glaze in glazes:
        (rgb, (box,)), rng = string_photo(5, glaze=glaze, seed=1), np.random.default_rng(0)
        places = places_of(replace(painter, crops=bank), rgb, [box], rng)
        reds = [
            next(sites.drawn(places, 'burn', [], rng)).crop.rgb[..., 2].max() < 200
            for _ in range(40)
        ]
        assert np.mean(reds) == pytest.approx(float(glaze == glazes[0]), abs=0.25)


def test_glaze_and_background_are_matched_apart_and_a_chip_stays_white():
    def image(glaze, background):
        return torch.tensor([glaze] * 20 + [background] * 20).T[:, None].repeat(1, 40, 1).float()

    source_crop, target = image((150, 60, 40), (90, 130, 70)), image((60, 70, 130), (130, 100, 60))
    shared = torch.ones(40, 40, dtype=torch.bool)
    source_crop[:, :5, :5], shared[:5, :5] = 255, False
    matched = colours.match(source_crop, target, shared)
    assert (matched - target)[:, shared].abs().max() < 12 and matched[:, :5, :5].min() > 250


def labelled(*boxes):
    boxes = [Box(name, (0, 0, side, side)) for name, side in boxes]
    return Dataset([box.label for box in boxes], [Photo('a.jpg', boxes)])


def test_roles_come_from_nesting_whatever_the_names():
    dataset = labelled(('破损', 5), ('绝缘子', 50))
    dataset.classes.append('damper')
    dataset.photos[0].boxes.append(Box('damper', (60, 60, 70, 70)))
    assert roles.find_parent_classes(dataset) == ['绝缘子']
    assert roles.find_defects(dataset, ['绝缘子']) == ['破损']
    nested = labelled(('chip', 5), ('string', 50), ('tower', 500))
    assert roles.find_defects(nested, roles.find_parent_classes(nested, 'string')) == ['chip']
    assert roles.boxes_by_role(nested.photos[0], ['string']) == ([(0, 0, 50, 50)], [(0, 0, 5, 5)])
    assert roles.find_parent_classes(nested) == ['string']
    with pytest.raises(UserError, match='name it with --carrier'):
        roles.find_parent_classes(labelled(('a', 50), ('b', 50)))
    with pytest.raises(UserError, match='with --defects'):
        roles.find_defects(labelled(('insulator', 5)), ['insulator'])
    with pytest.raises(UserError, match=r"--defects names \['chips'\]"):
        roles.find_defects(nested, ['string'], ['chips'])


@pytest.fixture(scope='module')
def checkpoint(marked, tmp_path_factory):
    folder = tmp_path_factory.mktemp('painter')
    options = ['train_cfg.max_epochs=1', 'train_dataloader.dataset.samples=16']
    options += ['val_dataloader.dataset.samples=8', '--data', str(marked[0])]
    main(['train', 'cfm-gan_defects', '--work-dir', str(folder), '--cfg-options', *options])
    return folder / 'epoch_1.pth'


def test_the_source_crops_lie_beside_the_checkpoint_and_not_in_it(checkpoint):
    meta = checkpoints.load(str(checkpoint))['meta']['dataset_meta']
    assert (meta['carriers'], meta['defects']) == (['insulator'], ['burn', 'chip'])
    crops = checkpoints.load(str(checkpoint.with_name(meta['source_crops'])))['donors']
    assert sorted(map(str, (each['label'] for each in crops))) == (
        ['None'] * 4 + ['burn'] * 2 + ['chip'] * 2
    )
    assert ' '.join(crops[0]) == 'label rgb half_size zoom frame across pattern'
    # numpy's bytes are pickled as Latin-1 text
    pixels = crops[0]['rgb'].tobytes().decode('latin1').encode()
    assert pixels in checkpoint.with_name(meta['source_crops']).read_bytes()
    assert pixels not in checkpoint.read_bytes()


def test_a_checkpoint_of_the_first_format_paints_with_its_own_crops(checkpoint, tmp_path, refusal):
    write_photos(tmp_path / 'src', [string_photo(30, 24)])
    src, moved = tmp_path / 'src' / 'train.json', tmp_path / 'moved.pth'
    torch.save(stored := checkpoints.load(str(checkpoint)), moved)
    meta = stored['meta']['dataset_meta']
    name, model = meta['source_crops'], ['--config', 'cfm-gan_defects', '--checkpoint', moved]
    assert f'needs {name} beside it' in refusal('augment', src, '--out', tmp_path / 'no', *model)

    first = dict(carriers=meta['carriers'], defects=meta['defects'])
    first |= checkpoints.load(str(checkpoint.with_name(name)))
    blending_net = {'generator.other.weight': torch.zeros(3)}
    torch.save(dict(state_dict=blending_net, meta=dict(dataset_meta=first)), moved)
    made = [
        painted(src, tmp_path / file.stem, file, '--copies', 1, reglaze=0)['annotations']
        for file in (checkpoint, moved)
    ]
    assert made[0] == made[1] and len(made[0]) > 1
    glazed = painted(src, tmp_path / 'glazed', moved, '--copies', 3, reglaze=1)['images']
    made = images.read_rgb(
        tmp_path / 'glazed/images' / next(each['file_name'] for each in glazed if each['reglazed'])
    )
    assert (made == (150, 60, 40)).all(2).mean() < 0.005


def painted(src, out, checkpoint, *flags, reglaze=0):
    config = out.parent / 'painter.py'
    base = str(configs.find('cfm-gan_defects'))
    config.write_text(f'_base_ = {base!r}\npainting = dict(reglaze={reglaze})')
    model = ['--config', config, '--checkpoint', checkpoint]
    main([str(arg) for arg in ('augment', src, '--out', out, *model, *flags)])
    return json.loads((out / 'annotations.json').read_text())


def test_augment_paints_defect_free_photos_and_adds_the_boxes(checkpoint, tmp_path):
    drawn = [string_photo(angle, 24, glaze=(110, 50, 60)) for angle in (30, 100)]
    write_photos(tmp_path / 'src', [*drawn, (drawn[0][0], [])])
    src, out = tmp_path / 'src' / 'train.json', tmp_path / 'out'
    document = painted(src, out, checkpoint, '--copies', 2, '--defects', 'chip')
    assert [category['name'] for category in document['categories']] == ['insulator', 'chip']
    made = source.read(out).photos
    assert [photo.notes['source'] for photo in made] == ['0.png', '0.png', '1.png', '1.png']
    for photo, record in zip(made, document['images'], strict=True):
        (before, (carrier,)), after = drawn[int(photo.name[0])], images.read_rgb(photo.path)
        kept, *new = photo.boxes
        assert kept.xyxy == pytest.approx(carrier.xyxy, abs=0.01) and len(new) >= 2
        for box in new:
            x, y = centre_of(box.xyxy).astype(int)
            assert (box.label, box.coco) == ('chip', dict(painted=True)) and after[y, x].min() > 170
        healthy = [np.add(box, [0, 0, *box[:2]]) for box in record['repainted_healthy']]
        areas = [grown(box, 1.7) for box in (*healthy, *(box.xyxy for box in new))]
        away = ~box_mask(before.shape[:2], areas)
        assert healthy and np.array_equal(after[away], before[away])
    page = lxml.html.parse(out / 'report.html')
    header, first, _ = (row.xpath('*/text()') for row in page.xpath('//*[@class="counts"]//tr'))
    counts = dict(zip(header, first, strict=True))
    assert int(counts['painted']) == len(document['annotations']) - 4
    assert all(f'dropped: {fault}' in counts for fault in checks.FAULTS)
    assert json.loads((out / 'problems.json').read_text())[0]['file'].endswith('2.png')

    painted(src, tmp_path / 'alone', checkpoint, '--copies', 2, '--defects', 'chip', '--workers', 1)
    for photo in made:
        assert photo.path.read_bytes() == (tmp_path / 'alone' / 'images' / photo.name).read_bytes()


def test_mistakes_get_one_clear_line(marked, checkpoint, tmp_path, refusal):
    model = '--config', 'cfm-gan_defects', '--checkpoint', checkpoint
    command = 'augment', marked[0] / 'train.json', '--out', tmp_path / 'out', *model
    assert "the classes are ['burn', 'chip']" in refusal(*command, '--defects', 'rust')
    assert '--carrier names' in refusal(*command, '--carrier', 'pole')
    assert 'copies must be' in refusal(*command, '--copies', 0)
    assert 'no free stretch' in refusal(*command, '--carrier', 'chip', '--copies', 1)
    assert 'differs in its carrier' in refusal(*command, '--copies', 1)

    write_photos(tmp_path / 'sound', [string_photo(0)])
    train = 'train', 'cfm-gan_defects', '--work-dir', tmp_path / 'run', '--data'
    assert 'with --defects' in refusal(*train, tmp_path / 'sound')
    assert 'both a defect and its parent class' in refusal(
        *train, marked[0], '--defects', 'insulator'
    )
    assert 'no train.json' in refusal(*train, tmp_path)


def test_real_defects_lie_on_the_strings_that_are_found(real_data):
    photos = source.read(real_data / 'cplid/Defective_Insulators').photos[::4]
    offsets = []
    for photo in photos:
        boxes = {box.label: box.xyxy for box in photo.boxes}
        string = find_string(images.read_rgb(photo.path), boxes['insulator'])
        offsets.append(np.linalg.solve(string.frame, centre_of(boxes['defect']) - string.centre)[1])
    assert np.abs(offsets).max() < 0.5

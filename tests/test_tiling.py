import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_files import labels, put, voc
from PIL import Image

from mmcfm.cli import main
from mmcfm.configuration import config_data, configs
from mmcfm.data import images, prepared, tiling
from mmcfm.data.records import Box
from mmcfm.errors import UserError
from mmcfm.jobs.augment import augment


@given(st.integers(300, 9000), st.integers(300, 6000), st.integers(0, 999))
def test_a_perfect_detector_on_tiles_gives_each_object_once_and_whole(width, height, seed):
    rng, size, truth = np.random.default_rng(seed), np.array([width, height]), []
    for number in range(12):  # from specks to strings as long as the photo
        extent = np.exp(rng.uniform(np.log(10), np.log(size)))
        corner = rng.random(2) * (size - extent)
        truth.append(Box(str(number), (*corner, *(corner + extent))))
    found = {
        window: [replace(box, score=rng.random()) for box in tiling.boxes_in(truth, window, 512)]
        for window in tiling.windows((width, height), 512)
    }
    merged = sorted(tiling.merged(found, 512), key=lambda box: int(box.label))
    assert [box.label for box in merged] == [box.label for box in truth]
    for box, real in zip(merged, truth, strict=True):
        assert box.xyxy == pytest.approx(real.xyxy)


def test_a_fragment_that_stops_short_of_its_tiles_edge_gives_way_to_the_whole():
    found = {window: [] for window in tiling.windows((1500, 500), 500)}
    found[0, 0, 500, 500] = [
        Box('string', (100, 200, 470, 260), score=0.9),
        Box('string', (100, 400, 400, 460), score=0.8),
    ]
    found[0, 0, 1500, 500] = [Box('string', (33, 66, 400, 87), score=0.5)]
    assert [round(box.xyxy[2]) for box in tiling.merged(found, 500)] == [400, 1200]


def test_prepare_cuts_photos_after_splitting(src, out, tmp_path):
    for number in range(5):
        photo = Image.effect_noise((200, 100), 30).resize((2000, 1000)).convert('RGB')
        photo.paste('red', (1490, 600, 1514, 624))
        put(src / f'{number}.xml', voc(('defect', 1490, 600, 1514, 624), size=photo.size))
        photo.save(src / f'{number}.jpg', quality=95)
    main(['prepare', str(src), '--out', str(tmp_path / 'whole')])
    main(['prepare', str(src), '--out', str(out), '--tile', '500'])
    for split in ('train', 'val'):
        sources = {name.split('/')[0] for name in labels(out, split)}
        assert sources == set(labels(tmp_path / 'whole', split))
    shown = [(name, box) for name, boxes in labels(out).items() for _, box in boxes]
    assert {round(max(box[2:])) for _, box in shown} == {24, 6}
    for name, (x, y, w, h) in shown:
        red, green, _ = images.read_rgb(out / 'images' / name)[int(y + h / 2), int(x + w / 2)]
        assert red > 200 > 80 > green

    cfg = configs.load('faster-rcnn_tiny_demo')
    config_data.use_detection_data(cfg, out, ['train'])
    assert cfg.train_dataloader.dataset.metainfo.tile == 500
    augment(src, tmp_path / 'made', weathers=['fog'])
    with pytest.raises(UserError, match='keeps out of training'):
        prepared.open_extra(tmp_path / 'made', out)
    assert json.loads((out / 'problems.json').read_text()) == []


def test_prepare_warns_of_boxes_that_the_fitted_scale_shrinks_away(src, out, capsys):
    for number in range(5):
        put(src / f'{number}.xml', voc(('defect', 100, 100, 117, 117), size=(5000, 500)))
        Image.effect_noise((200, 20), 30).resize((5000, 500)).save(src / f'{number}.jpg')
    main(['prepare', str(src), '--out', str(out)])
    assert (
        'boxes are under 10 px once the detector shrinks the photos to 2050'
        in capsys.readouterr().err
    )


def test_a_small_fragment_is_a_crowd_only_where_it_is_scored():
    string, window = [Box('string', (0, 40, 3000, 80))], (500, 0, 628, 128)
    flags = [tiling.boxes_in(string, window, 128, scored=each)[0].coco for each in (False, True)]
    assert flags == [{}, dict(iscrowd=1)]


@given(st.integers(0, 3800), st.integers(0, 2900))
def test_only_the_tiles_on_an_insulator_are_searched_and_nothing_on_it_is_lost(x, y):
    truth = [Box('insulator', (x, y, x + 200, y + 60), score=0.9)]
    truth.append(Box('defect', (x + 150, y + 20, x + 170, y + 40), score=0.8))

    def search(leads):
        seen = []

        def detect(window):
            seen.append(window)
            return tiling.boxes_in(truth, window, 512)

        return tiling.merged(tiling.searched((4000, 3000), 512, detect, leads), 512), len(seen)

    (everywhere, total), (guided, count) = search(()), search({'insulator'})
    assert guided == everywhere and {box.label for box in guided} == {'insulator', 'defect'}
    assert total == len(tiling.windows((4000, 3000), 512)) > 4 * count

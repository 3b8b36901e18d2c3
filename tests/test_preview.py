"""`preview`, and `run`."""

import base64
import io
import json

import lxml.html
import numpy as np
import pytest
from label_files import Trap, coco, put
from PIL import Image, ImageColor

from mmcfm.cli import main
from mmcfm.reports.colours import colours_of


def previewed(config, data, out, *flags):
    main([*map(str, ('preview', config, '--data', data, '--out', out, '--count', 2, *flags))])
    page = lxml.html.parse(out)
    pictures = [
        np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(',')[2]))), int)
        for url in page.xpath('//img/@src')
    ]
    return page, pictures


@pytest.fixture
def black(src):
    """One black photo, with a mask on the left half of its box."""
    (src / 'images').mkdir(parents=True)
    Image.new('RGB', (100, 50)).save(src / 'images/<b>.png')
    for split in ('train', 'val'):
        mask = [[10, 5, 20, 5, 20, 35, 10, 35]]
        put(src / f'{split}.json', coco(['<b>.png'], segmentation=mask, area=300))
    return src


def test_a_stock_config_shows_its_boxes_and_masks_where_they_lie(black, tmp_path):
    put(
        config := tmp_path / 'stock.py',
        "_base_ = 'mmdet::mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py'\n"
        'steps = _base_.train_dataloader.dataset.pipeline\n'
        "steps[2]['scale'], steps[3]['prob'] = (400, 200), 1.0",
    )
    page, (picture, _) = previewed(config, black, tmp_path / 'a.html')
    colour = np.array(ImageColor.getrgb(colours_of(['defect'], ['defect'])['defect']))
    assert picture.shape == (200, 400, 3) and not page.xpath('//b')
    assert picture[80, 340] == pytest.approx(
        0.4 * colour, abs=6
    )  # mirrored, and four times as large
    assert picture[80, 300].max() < 6 and picture[80, 278].max() > 80 and picture[80, 260].max() < 6


@pytest.mark.parametrize(
    ('config', 'stages'),
    [
        ('rtmdet_tiny_mmcfm', ['First stage', 'After epoch 45']),
        ('yolox_s_mmcfm', ['First stage', 'The last 15 epochs']),
    ],
)
def test_both_stages_are_shown(config, stages, prepared, tmp_path):
    page, pictures = previewed(config, prepared, tmp_path / 'a.html')
    assert page.xpath('//h2/text()') == stages
    assert [picture.shape for picture in pictures] == [(640, 640, 3)] * 4
    assert len({picture.tobytes() for picture in pictures}) == 4


def test_a_seed_repeats_a_preview(prepared, tmp_path):
    first, again, other = (
        previewed('faster-rcnn_r18_cpu_mmcfm', prepared, tmp_path / 'a.html', '--seed', seed)[1]
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize(
    ('config', 'captions'),
    [
        ('cfm-gan_512', ['condition', 'area to paint', 'target']),
        ('cfm-gan_defects', ['condition', 'area to paint', 'silhouette', 'shading', 'target']),
        ('cfm-gan_compact', ['condition', 'area to paint', 'silhouette', 'shading', 'target']),
        ('hict_fog', ['clear', 'target']),
        ('dasr_x4', ['input', 'input', 'target']),
    ],
)
def test_a_gans_samples_keep_their_colours(config, captions, prepared, tmp_path, scene):
    flags = ['--target', prepared / 'images'] * (config == 'hict_fog')
    page, pictures = previewed(config, prepared, tmp_path / 'a.html', *flags)
    assert page.xpath('//figcaption/text()') == 2 * captions
    assert pictures[-1].mean((0, 1)) == pytest.approx(scene.mean((0, 1)), abs=70)


def test_a_preview_replaces_no_other_file(prepared, tmp_path, refusal):
    put(file := tmp_path / 'mine.html', 'mine')
    assert 'other than a preview' in refusal(
        'preview', 'dasr_x4', '--data', prepared, '--out', file
    )
    assert file.read_text() == 'mine'


def test_run_starts_a_stock_script_on_our_transforms(prepared, tmp_path):
    from mmcfm.configuration import configs

    option = f'train_dataloader.dataset.data_root={prepared}'
    config, flags = (
        configs.find('faster-rcnn_r18_cpu_mmcfm'),
        ['--not-show', '--cfg-options', option],
    )
    main(['run', 'browse_dataset', str(config), '--output-dir', str(tmp_path), *flags])
    names = [
        each['file_name'] for each in json.loads((prepared / 'train.json').read_text())['images']
    ]
    assert {path.name: Image.open(path).size for path in tmp_path.iterdir()} == dict.fromkeys(
        names, (320, 320)
    )


def test_run_loads_checkpoints_safely_and_names_what_it_cannot_tell(tmp_path, refusal):
    import torch

    torch.save(dict(meta=Trap(tmp_path / 'ran')), file := tmp_path / 'trap.pth')
    put(
        script := tmp_path / 'mine.py',
        'import sys\nfrom mmengine.runner import CheckpointLoader\n'
        'CheckpointLoader.load_checkpoint(sys.argv[1])',
    )
    assert 'trap.pth' in refusal('run', script, file) and not (tmp_path / 'ran').exists()
    assert 'mmagic::analysis_tools/get_flops.py' in refusal('run', 'get_flops')
    assert 'no such file' in refusal('run', 'absent')


def test_the_silhouette_nets_samples_show_the_photo_and_its_mask(prepared, tmp_path):
    _, (photo, mask, *_) = previewed('silhouettes', prepared, tmp_path / 'a.html')
    assert photo.mean() > 40 and mask.min() < 10 and mask.max() > 245

"""Each benchmark script runs to its table, on synthetic scenes and with the configs shrunk."""

import argparse
import importlib
import re
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from test_docs import ROOT, shrink

from mmcfm import cli
from mmcfm.configuration import config_tree, configs
from mmcfm.data import images, masks, output, source
from mmcfm.data.text import read_json
from mmcfm.evaluation import features
from mmcfm.nn.feature_discriminator import FrozenResNet

FOLDER = ROOT / 'tools' / 'benchmarks'
DETECTOR = 'faster-rcnn_r18_cpu_mmcfm'


@pytest.fixture
def script(tmp_path, monkeypatch, capsys):
    """Runs a script in this process, or a function that prints, and gives its table's rows."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setattr('commands.mmcfm', lambda *words: cli.main([*map(str, words)]))
    load = configs.load

    def shrunk(name):
        cfg = shrink(load(name))
        for node in config_tree.nodes([cfg.model, cfg.train_dataloader, cfg.test_dataloader]):
            node.update({key: 4 for key in {'samples'} & node.keys()})
            if node.get('type') == 'FeatureDiscriminator':
                node['pretrained'] = None
        cfg.train_cfg.max_epochs = 1
        return cfg

    def mean_colours(net, batch):
        return (net(batch.mean((2, 3))),) * 2

    def small_network(name, weights=None):
        return features.Network(name, torch.nn.Linear(3, 3), mean_colours, features._IMAGENET)

    monkeypatch.setattr(configs, 'load', shrunk)
    monkeypatch.setattr(features, 'load', small_network)

    def run(name, *arguments):
        capsys.readouterr()
        if callable(name):
            name(*arguments)
        else:
            monkeypatch.setattr(sys, 'argv', [name, *map(str, arguments)])
            runpy.run_path(str(FOLDER / f'{name}.py'), run_name='__main__')
        lines = re.findall(r'^\| ([^|]+) \| (.*) \|$', capsys.readouterr().out, re.MULTILINE)
        return {title: cells.split(' | ') for title, cells in lines}

    yield run
    for name in [file.stem for file in FOLDER.glob('*.py')]:
        sys.modules.pop(name, None)


def percentages(cells):
    return len(cells) > 1 and all(0 <= float(cell) <= 100 for cell in cells)


def test_detectors_and_what_needs_one(script, prepared, monkeypatch):
    recipes = importlib.import_module('recipes')
    monkeypatch.setattr(recipes, 'TABLES', dict(idd=[recipes.shipped('idd', 'mmcfm')]))

    def listed(name):
        return [each.name for each in source.read(prepared / f'{name[4:]}.json').photos]

    monkeypatch.setattr('detector_data.listed', listed)
    Path('idd').symlink_to(prepared)
    assert percentages(script('detectors', '.')['`mmcfm`'])

    folder = Path('work_dirs/detectors/idd/mmcfm_seed0').absolute()
    detector = [str(folder / 'config.py'), (folder / 'last_checkpoint').read_text()]
    monkeypatch.setattr('timing.isolated', lambda function, *arguments, **_: function(*arguments))
    output.write_bytes(Path('one/images/a.jpg'), next(prepared.glob('images/*')).read_bytes())
    args = argparse.Namespace(data=Path('one'), frames=Path('one/images'), detector=detector)
    rows = script(importlib.import_module('speed').detecting, args)
    assert float(rows['large, in tiles of 640'][2]) > 0

    def finds_all(path):
        return [box for photo in source.read(prepared).photos for box in photo.boxes]

    monkeypatch.setattr('mmcfm.jobs.detector.Detector', lambda *_: finds_all)
    assert script('repainting', prepared, *detector)['insulator'][1] == '100%'


def test_defects(script, prepared, monkeypatch):
    monkeypatch.setattr('mmcfm.jobs.augment.painting._MOST_COPIES', 1)
    rows = script('defects', prepared, '--arms', 'copy-paste', 'painted', '--seeds', 0)
    assert percentages(rows['copy-paste']) and percentages(rows['painted'])
    script('sheet', 'work_dirs/defects/prepared_all/images_painted_train_seed0', 'sheet.png')
    assert images.read_rgb(Path('sheet.png'))[:150, :150].std() > 10


def test_breakage(script, prepared, monkeypatch):
    monkeypatch.setattr('mmcfm.jobs.augment.painting._MOST_COPIES', 1)
    kind, *cells = script('breakage', prepared, 'missing', 'defect', '--steps', 10)['prepared']
    assert kind == 'missing' and percentages(cells)


def test_cfm_gan(script, prepared):
    rows = script('cfm_gan', prepared, '--rows', 'pix2pix', 'a', 'shaded', '--seconds', 0.01)
    assert rows['pix2pix'][0] == rows['A: plain GAN'][0] == '2'
    assert float(rows["shipped weights, with the photo's shading"][-1]) > 15


def test_realism(script, prepared, monkeypatch):
    for folder in ('cars/images', 'dawn/fog/images', 'weather/fog/val'):
        for path in sorted(prepared.glob('images/*'))[:6]:
            rgb = images.read_rgb(path)
            rgb = rgb if 'cars' in folder else rgb // 4 + 150
            output.write_bytes(Path(folder, path.name), images.encode_jpeg(rgb))
    Path('cplid').symlink_to(prepared)
    safetensors.torch.save_file(FrozenResNet(2).state_dict(), 'resnet.safetensors')
    monkeypatch.setattr('mmcfm.compat.hub.weights_file', lambda _: 'resnet.safetensors')
    rows = script('realism', '.', '--weathers', 'fog')
    kids = {title: float(cells[0].split()[0]) for title, cells in rows.items()}
    assert kids['fog: real, from another set'] < kids['fog: plain physics'] < kids['fog: none']
    assert float(rows['fog: compact HICT'][1]) > 0.8


def test_weather_copies_and_quick_masks(script, prepared):
    data = shutil.copytree(prepared, Path('data').absolute())
    photos = source.read(data / 'train.json').photos
    made = importlib.import_module('weather_copies').folders(data, 'physics', Path('copies'))
    copies = [photo for folder in made for photo in source.read(folder).photos]
    assert sorted(len(each.boxes) for each in copies) == sorted(len(each.boxes) for each in photos)
    masked = read_json(importlib.import_module('quick_masks').with_masks(data) / 'train.json')
    for each in masked['annotations']:
        assert 0.1 < masks.runs.area(each['segmentation']) / np.prod(each['bbox'][2:]) < 1.2


def test_dasr(script, scene):
    output.write_bytes(Path('set/a_HR.png'), images.encode_png(scene[:96, :96]))
    rows = script('dasr', 'set')
    assert float(rows['DASR'][-1]) > float(rows['bicubic'][-1]) > 15


def test_prepare_and_metrics(script, prepared):
    assert script(importlib.import_module('prepare').growth, prepared, 1)['10'][0] == '0.00%'
    ours, peer = (work() for work in importlib.import_module('metrics').pixel_pair(64, 48))
    assert ours == pytest.approx(peer, abs=1e-3)


def test_silhouettes(script, prepared, monkeypatch):
    def whole_boxes(image, boxes):
        return (np.ones(image.size[::-1], bool) for _ in boxes)

    document = read_json(prepared / 'val.json')
    for each in document['annotations']:
        x, y, width, height = each['bbox']
        outline = [x, y, x + width, y, x + width, y + height, x, y + height]
        each.update(segmentation=[outline], segmented_by='a model')
    output.write_json(Path('masks/val.json'), document)
    Path('masks/images').symlink_to(prepared / 'images')
    monkeypatch.setattr('mmcfm.paint.sam.Sam', lambda: argparse.Namespace(masks=whole_boxes))
    _, net, box, *_ = map(float, script('silhouettes', 'masks')['masks'])
    assert 0 < net < box and box > 0.8


def test_speed_of_transforms_and_scaling(script, prepared, monkeypatch):
    monkeypatch.setattr('timing.isolated', lambda function, *arguments, **_: function(*arguments))
    monkeypatch.setattr('speed_transforms.SIZES_WH', dict(small=(256, 128)))
    monkeypatch.setattr('speed_scaling.PHOTOS', 2)
    monkeypatch.setattr('speed_scaling.BOXES', 1)
    speed, args = importlib.import_module('speed'), argparse.Namespace(data=prepared)
    rows = script(speed.transforms, args) | script(speed.scaling, args)
    assert np.float32([rows['spray; small'][1], rows['`export`, 20 photos'][2]]).min() > 0

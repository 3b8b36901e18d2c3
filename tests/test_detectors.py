import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import lxml.html
import numpy as np
import pytest
import torch
from PIL import Image

from mmcfm.cli import main
from mmcfm.compat import checkpoints
from mmcfm.configuration import config_data, configs
from mmcfm.data import scenes
from mmcfm.jobs.augment import augment

TINY = 'faster-rcnn_tiny_demo'
TOOLS = Path(__file__).parents[1] / 'tools'


def logged(work_dir):
    return ''.join(path.read_text() for path in sorted(work_dir.glob('*/*.log')))


def train(config, data, work_dir, *flags, epochs=1):
    options = [f'train_cfg.max_epochs={epochs}', 'default_hooks.logger.interval=1']
    main(
        [
            'train',
            str(config),
            '--data',
            str(data),
            '--work-dir',
            str(work_dir),
            *map(str, flags),
            '--cfg-options',
            *options,
        ]
    )


@pytest.fixture(scope='module')
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp('demo')
    script = Path(sys.executable).with_name('mmcfm')
    result = subprocess.run(
        [script, 'demo', '--out', out], capture_output=True, text=True, check=True
    )
    assert 'Warning' not in result.stderr
    return out, result.stdout


@pytest.fixture(scope='module')
def checkpoint(demo):
    return (demo[0] / 'detector/last_checkpoint').read_text()


def test_the_demo_learns_and_says_that_it_is_synthetic(demo):
    out, printed = demo
    scores = json.loads((out / 'robustness.json').read_text())
    assert (
        scores['clear']['mAP'] > 25 and scores['clear']['mAP'] > scores['weather_mean']['mAP'] > 0
    )
    assert all(len(line) <= 80 or str(out) in line for line in printed.splitlines())
    assert 'synthetic' in printed and 'synthetic' in (out / 'weather/report.html').read_text()


def test_robustness_agrees_with_the_stock_test_tool(demo, checkpoint, prepared, tmp_path, capsys):
    common = [TINY, checkpoint, '--data', str(prepared)]
    subprocess.run([sys.executable, TOOLS / 'test.py', *common, '--work-dir', tmp_path], check=True)
    [metrics] = (json.loads(path.read_text()) for path in tmp_path.glob('*/*.json'))
    main(['robustness', *common, '--split', 'test', '--out', str(tmp_path / 'scores.json')])
    scores = json.loads((tmp_path / 'scores.json').read_text())
    assert scores['clear']['mAP'] == pytest.approx(100 * metrics['coco/bbox_mAP'], abs=0.1) != 0
    for weather in scores['weathers'].values():
        assert list(weather['severities']) == list('12345')
        assert weather['mAP'] == pytest.approx(
            np.mean([each['mAP'] for each in weather['severities'].values()]), abs=0.02
        )
    assert scores['weather_mean']['mAP'] == pytest.approx(
        np.mean([each['mAP'] for each in scores['weathers'].values()]), abs=0.02
    )
    assert 'simulated' in capsys.readouterr().out


def test_robustness_sets_detectors_and_further_sets_side_by_side(
    demo, checkpoint, prepared, tmp_path
):
    earlier = checkpoint.replace('epoch_7', 'epoch_6')
    shutil.copytree(prepared, own := tmp_path / '<i>storm')
    augment(prepared / 'val.json', tmp_path / 'made', weathers=['fog'], strength=1)
    flags = ['--data', prepared, '--out', tmp_path / 'a.json', '--also', TINY, checkpoint]
    flags += ['--also', TINY, earlier, '--real', own / 'val.json', own, tmp_path / 'made']
    main(['robustness', TINY, checkpoint, *map(str, flags)])
    scores = json.loads((tmp_path / 'a.json').read_text())
    same, other = scores['others']
    assert same['weather_mean'] == scores['weather_mean'] | dict(lead=[0, 0])
    assert other['checkpoint'] == 'epoch_6.pth' and other['weather_mean']['lead'] != [0, 0]
    assert scores['sets']['val.json'] == scores['clear'] | dict(photos=2, simulated=False)
    trained_on = (demo[0] / 'synthetic-data/train.json').read_text()  # on some of the same scenes
    unseen = sum(photo.name not in trained_on for photo in own.glob('images/*'))
    assert scores['sets']['made']['simulated'] and scores['sets']['<i>storm']['photos'] == unseen
    low, high = (entry := scores['sets']['<i>storm'])['interval']
    assert low < entry['mAP'] < high and entry['AP50'] > entry['mAP']
    page = lxml.html.parse(tmp_path / 'a.html')
    assert not page.xpath('//i') and page.xpath('//img')
    points = page.xpath('//polyline/@points')[0].split()
    heights = [100 - float(point.split(',')[1]) for point in points]
    fog = scores['weathers']['fog']['severities'].values()
    assert heights == pytest.approx([each['mAP'] for each in (scores['clear'], *fog)], abs=0.01)


def edited(prepared, folder, edit):
    shutil.copytree(prepared, folder)
    for split in ('train', 'val', 'test'):
        document = json.loads((folder / f'{split}.json').read_text())
        edit(document)
        (folder / f'{split}.json').write_text(json.dumps(document))
    return folder


def outline(document):
    document['images'] = document['images'][:2]
    for box in document['annotations']:
        x, y, w, h = box['bbox']
        box['segmentation'] = [[x, y, x + w, y, x + w, y + h, x, y + h]]


def test_robustness_scores_alike_on_any_number_of_cores(
    checkpoint, prepared, tmp_path, monkeypatch
):
    from mmcfm.jobs.robustness import robustness

    def scores(cores):
        monkeypatch.setattr('mmcfm.runtime.workers.core_count', lambda: cores)
        found = robustness(TINY, checkpoint, tmp_path / 'a.json', data=prepared, quick=True)
        return [found[key]['mAP'] for key in ('clear', 'weather_mean')]

    alone = scores(1)
    assert scores(3) == pytest.approx(alone, abs=0.05) and alone[0] > alone[1] > 0


def test_robustness_matches_classes_by_name(checkpoint, prepared, tmp_path):
    from mmcfm.jobs.robustness import robustness

    swapped = edited(
        prepared, tmp_path / 'swapped', lambda document: document['categories'].reverse()
    )
    first, second = (
        robustness(TINY, checkpoint, tmp_path / 'a.json', data=data, quick=True)
        for data in (prepared, swapped)
    )
    assert first == second and first['clear']['classes']['insulator'] > 0


@pytest.mark.parametrize('command', ['test', 'robustness'])
def test_a_checkpoint_that_does_not_fit_gets_no_score(
    checkpoint, prepared, tmp_path, monkeypatch, refusal, command
):
    monkeypatch.chdir(tmp_path)
    renamed = edited(
        prepared,
        tmp_path / 'renamed',
        lambda document: document['categories'][0].update(name='nest'),
    )
    assert 'trained for the classes' in refusal(command, TINY, checkpoint, '--data', renamed)
    assert 'does not fit' in refusal(
        command, 'faster-rcnn_r18_cpu_mmcfm', checkpoint, '--data', prepared
    )
    assert 'no such checkpoint' in refusal(command, TINY, 'absent.pth', '--data', prepared)
    assert not list(tmp_path.glob('work_dirs/**/*.json'))


def test_average_precision_on_a_case_worked_by_hand(scope):
    from mmcfm.evaluation.scoring import Matches

    truth = [np.array([[0, 0, 10, 10, 0, 0], [20, 20, 30, 30, 1, 0], [50, 50, 90, 90, 0, 1]])]
    # Class 0 is exact; its other hit is in a crowd. Class 1 has IoU 0.72: five thresholds of ten.
    found = [
        np.array([[0, 0, 10, 10, 0, 0.5], [55, 55, 60, 60, 0, 0.9], [20, 20, 30, 27.2, 1, 0.9]])
    ]
    np.testing.assert_allclose(Matches(truth, found, 3).precision().mean(0), [100, 50, np.nan])
    np.testing.assert_allclose(Matches(truth, [np.zeros((0, 6))], 2).precision().mean(0), [0, 0])


@pytest.mark.parametrize('size_hw', [(864, 1152), (288, 384)])
def test_sfid_fog_follows_its_formula_at_any_size(scope, size_hw):
    from mmcfm.evaluation.suite import sfid_fog

    fogged = sfid_fog(np.zeros((*size_hw, 3), np.uint8), beta=0.05, airlight=0.8)
    # Depth is sqrt(1152) = 33.94 at the centre, and 33.94 - 0.04 * 720 = 5.14 in a corner.
    assert (fogged[size_hw[0] // 2, size_hw[1] // 2, 0], fogged[0, 0, 0]) == (167, 46)


def test_resume_carries_on_and_ignores_stored_config_text(prepared, tmp_path, scope):
    from mmcfm.compat import checkpoints

    train(TINY, prepared, tmp_path)
    stored = checkpoints.load(str(tmp_path / 'epoch_1.pth'))
    stored['meta']['config'] = f'open({str(tmp_path / "ran")!r}, "w")'
    torch.save(stored, tmp_path / 'epoch_1.pth')
    train(TINY, prepared, tmp_path, '--resume', epochs=2)
    resumed = checkpoints.load(str(tmp_path / 'epoch_2.pth'))
    assert 'resumed epoch: 1, iter: 2' in logged(tmp_path) and not (tmp_path / 'ran').exists()
    assert resumed['optimizer']['state'][0]['step'] == 4


def test_extra_adds_images_and_refuses_held_out_ones(prepared, tmp_path, refusal):
    augment(prepared, tmp_path / 'train')
    train(TINY, prepared, tmp_path / 'run', '--extra', tmp_path / 'train')
    assert '[1][6/6]' in logged(tmp_path / 'run')  # 7 + 14 images, in fours

    (tmp_path / 'copies').mkdir()
    name = json.loads((prepared / 'val.json').read_text())['images'][0]['file_name']
    augment(prepared, tmp_path / 'val', split='val')
    shutil.copytree(tmp_path / 'val', tmp_path / 'renamed')
    file = tmp_path / 'renamed/annotations.json'
    file.write_text(file.read_text().replace('"source": "', '"source": "other_'))
    for extra in ('val', 'renamed'):
        assert f'made from {name}' in refusal(
            'train', TINY, '--data', prepared, '--extra', tmp_path / extra
        )
    assert 'not a finished' in refusal(
        'train', TINY, '--data', prepared, '--extra', tmp_path / 'copies'
    )


def test_scores_never_overwrite_labels(prepared, refusal):
    assert 'other than scores' in refusal(
        'robustness', TINY, 'a.pth', '--out', prepared / 'val.json'
    )


def test_bad_configs_and_folders_are_named(tmp_path, refusal):
    assert 'no such config' in refusal('train', 'absent.py')
    assert f'{tmp_path}: no train.json' in refusal('train', TINY, '--data', tmp_path)
    (tmp_path / 'broken.py').write_text('model = dict(')
    assert 'broken.py' in refusal('train', tmp_path / 'broken.py')


@pytest.mark.parametrize(
    'path', sorted(configs.SHIPPED.glob('detection/*.py')), ids=lambda path: path.stem
)
def test_every_config_builds_for_the_users_classes(path, prepared, tmp_path, scope):
    from mmdet.registry import DATASETS, MODELS

    third = dict(id=9, name="it's {{fileDirname}}")
    data = edited(
        prepared, tmp_path / 'data', lambda each: (outline(each), each['categories'].append(third))
    )
    cfg = configs.load(path.stem)
    config_data.use_detection_data(cfg, data, ['train', 'val'])
    scope('mmdet')
    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    assert dataset.metainfo['classes'] == ('defect', 'insulator', third['name'])
    assert 1 in dataset[0]['data_samples'].gt_instances.labels
    model = MODELS.build(cfg.model)
    assert getattr(model, 'roi_head', model).bbox_head.num_classes == 3


def test_the_necks_features_have_the_layout_that_compiled_ops_assume(scope):
    from mmdet.registry import MODELS

    cfg = configs.load(TINY)
    scope('mmdet')
    levels = MODELS.build(cfg.model).extract_feat(torch.rand(2, 3, 64, 64))
    assert [level.is_contiguous() for level in levels] == [True, True]


def test_bf16_changes_the_backbones_features_only_slightly(scope):
    from mmcfm.det import CpuResNet

    torch.manual_seed(0)
    backbone, images = CpuResNet(depth=18, base_channels=8, bf16=False), torch.randn(1, 3, 64, 64)
    backbone.eval()
    exact = backbone(images)[-1]
    backbone.bf16 = True
    rounded = backbone(images)[-1]
    assert rounded.dtype == torch.float32 and 0 < (rounded - exact).norm() < 0.05 * exact.norm()


@pytest.mark.parametrize(
    'stock',
    [
        'faster_rcnn/faster-rcnn_r50_fpn_1x_coco',
        'mask_rcnn/mask-rcnn_r50_fpn_1x_coco',
        'retinanet/retinanet_r50_fpn_1x_coco',
        'rtmdet/rtmdet_tiny_8xb32-300e_coco',
    ],
)
def test_the_transforms_drop_into_stock_configs(stock, prepared, tmp_path):
    (tmp_path / 'mine.py').write_text(f"""
_base_ = 'mmdet::{stock}.py'
custom_imports = dict(imports=['mmcfm.det'])
steps = _base_.train_dataloader.dataset.pipeline
steps.insert(2, dict(type='RandomWeather', prob=1))
steps.insert(3, dict(type='MMAMixUp', prob=1))
steps.insert(2, dict(type='ObjectCollage', prob=1))
steps.insert(2, dict(type='ObjectPacking'))
steps.insert(-1, dict(type='MMAResize', scales=[(96, 64), (64, 96)]))
model = dict(backbone=dict(init_cfg=None))
train_dataloader = dict(batch_size=2, num_workers=0, persistent_workers=False)
val_cfg = val_dataloader = val_evaluator = None
default_hooks = dict(checkpoint=None)
""")
    train(tmp_path / 'mine.py', edited(prepared, tmp_path / 'data', outline), tmp_path / 'run')
    losses = dict(re.findall(r' (loss\w*): (\S+)', logged(tmp_path / 'run')))
    assert 0 < float(losses['loss']) < float('inf')
    assert ('loss_mask' in losses) == stock.startswith('mask')


def detected(checkpoint, photos, out, *flags):
    main(['detect', TINY, *map(str, (checkpoint, photos, '--out', out, *flags))])
    return json.loads((out / 'detections.json').read_text())['photos']


def test_detect_finds_what_the_stock_test_tool_finds(checkpoint, prepared, tmp_path):
    option = f'test_evaluator.outfile_prefix={tmp_path}/host'
    main(
        [
            'test',
            TINY,
            checkpoint,
            '--data',
            str(prepared),
            '--work-dir',
            str(tmp_path / 'run'),
            '--cfg-options',
            option,
        ]
    )
    hosts = [
        each
        for each in json.loads((tmp_path / 'host.bbox.json').read_text())
        if each['score'] >= 0.3
    ]
    (record,) = json.loads((prepared / 'test.json').read_text())['images']
    photos = detected(checkpoint, prepared / 'images', tmp_path / 'out', '--anywhere')
    (ours,) = (each['boxes'] for each in photos if each['file_name'] == record['file_name'])
    assert len(ours) == len(hosts) > 0
    for box, theirs in zip(ours, hosts, strict=True):
        assert box['xyxy'] == pytest.approx(
            np.add(theirs['bbox'], [0, 0, *theirs['bbox'][:2]]), abs=0.5
        )
    best = [
        max((box['score'] for box in each['boxes'] if box['class'] == 'defect'), default=0)
        for each in photos
    ]
    assert best == sorted(best, reverse=True) and best[0] > best[-1]


def test_detect_takes_the_thresholds_that_robustness_chose(demo, checkpoint, prepared, out):
    scores = json.loads((file := demo[0] / 'robustness.json').read_text())
    detected(checkpoint, prepared / 'images', out, '--thresholds', file)
    used = json.loads((out / 'detections.json').read_text())['thresholds']
    assert used == dict(defect=scores['thresholds']['defect'], insulator=0.3)
    assert checkpoints.load(checkpoint)['meta']['mmcfm']['parents'] == dict(defect=['insulator'])


def test_detect_keeps_names_as_text_and_tiles_as_in_training(checkpoint, prepared, tmp_path, scene):
    stored = checkpoints.load(checkpoint)
    stored['meta']['dataset_meta'] |= dict(classes=('=SUM(A1)', '<b>insulator'), tile=320)
    stored['meta']['mmcfm'] |= dict(defects=['=SUM(A1)'], parents={})
    torch.save(stored, tiled := tmp_path / 'tiled.pth')
    large = Image.new('RGB', (1280, 320), (88, 112, 62))
    large.paste(Image.fromarray(scene), (720, 40))
    (tmp_path / 'new').mkdir()
    large.save(tmp_path / 'new' / '@cmd 塔.png')
    (tmp_path / 'new' / 'empty.jpg').touch()
    (photo,) = detected(tiled, tmp_path / 'new', out := tmp_path / 'out')
    truth = np.add(scenes.draw(np.random.default_rng(0))[1][0].xyxy, (720, 40) * 2)
    insulator = next(box for box in photo['boxes'] if box['class'] == '<b>insulator')
    assert insulator['xyxy'] == pytest.approx(truth, abs=25)
    with (out / 'detections.csv').open(encoding='utf-8-sig') as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(photo['boxes']) and {row['file_name'] for row in rows} == {
        "'@cmd 塔.png"
    }
    assert {row['class'] for row in rows} <= {"'=SUM(A1)", '<b>insulator'}
    page = (out / 'report.html').read_text('utf-8')
    assert '<b>insulator' not in page and 'empty.jpg' in page

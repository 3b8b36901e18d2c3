import json

import mmcfm.magic  # noqa: F401  # isort: skip (it patches OpenMMLab, so it comes first)
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from mmagic.registry import MODELS
from mmengine.runner import load_checkpoint
from PIL import Image
from string_photos import string_photo

from mmcfm import shipped
from mmcfm.cli import main
from mmcfm.configuration import config_data, configs
from mmcfm.data import images, source
from mmcfm.data.records import Photo
from mmcfm.errors import UserError
from mmcfm.evaluation import visibility
from mmcfm.jobs.augment.translating import Translating
from mmcfm.magic import inference
from mmcfm.weather import guided

NARROW = {
    'model.generator.base_channels': 4,
    'model.generator.num_blocks': 11,  # so that keys sort differently as text and as numbers
    'model.discriminator.base_channels': 4,
    'model.bf16': False,  # outputs are compared with their definitions
}


@pytest.fixture(autouse=True)
def in_mmagic(scope):
    scope('mmagic')
    torch.manual_seed(0)


def narrow(name='hict_snow', **options):
    cfg = configs.load(name)
    cfg.merge_from_dict(NARROW | options)
    return cfg


def junyanz_generator(blocks=11):
    """A state dict in that layout, and the function that it stands for."""
    last = 10 + blocks
    inner = [f'{at}.conv_block.{half}' for at in range(10, last) for half in (1, 5)]
    shapes = {1: (4, 3, 7, 7), 4: (8, 4, 3, 3), 7: (16, 8, 3, 3)}
    shapes |= dict.fromkeys(inner, (16, 16, 3, 3))
    shapes |= {last: (16, 8, 3, 3), last + 3: (8, 4, 3, 3), last + 7: (3, 4, 7, 7)}
    state = {'model.2.running_mean': torch.zeros(4), 'model.2.running_var': torch.ones(4)}
    for name, shape in shapes.items():
        state[f'model.{name}.weight'] = 0.1 * torch.randn(shape)
        state[f'model.{name}.bias'] = torch.randn(shape[name in (last, last + 3)]) / 4

    def weights(name):
        return state[f'model.{name}.weight'], state[f'model.{name}.bias']

    def mirrored(name, x):
        return F.conv2d(F.pad(x, [shapes[name][2] // 2] * 4, 'reflect'), *weights(name))

    def run(x):
        x = F.instance_norm(mirrored(1, x)).relu()
        for name in (4, 7):
            x = F.instance_norm(F.conv2d(x, *weights(name), 2, 1)).relu()
        for first, second in zip(inner[::2], inner[1::2], strict=True):
            x = x + F.instance_norm(mirrored(second, F.instance_norm(mirrored(first, x)).relu()))
        for name in (last, last + 3):
            x = F.instance_norm(F.conv_transpose2d(x, *weights(name), 2, 1, 1)).relu()
        return mirrored(last + 7, x).tanh()

    return state, run


def test_a_generator_of_junyanzs_loads_for_use_and_for_training(tmp_path):
    (state, run), file = junyanz_generator(), tmp_path / 'latest_net_G_A.pth'
    torch.save(state, file, _use_new_zipfile_serialization=False)
    image, to_train = torch.rand(1, 3, 32, 32) * 2 - 1, MODELS.build(narrow('cyclegan_snow').model)
    load_checkpoint(to_train, str(file))
    for model in (inference.load_hict(narrow(), file), to_train):
        torch.testing.assert_close(model.translation(image), run(image), atol=1e-3, rtol=0)
    torch.save(junyanz_generator(6)[0], file)
    with pytest.raises(UserError, match='18 layers, not 28'):
        inference.load_hict(narrow(), file)


def test_mmagics_summer_to_winter_loads_with_its_colours_in_order(tmp_path):
    cfg, seasons, file = narrow(), ['summer', 'winter'], tmp_path / 'stock.pth'
    stock = MODELS.build(
        dict(
            {key: cfg.model[key] for key in ('generator', 'discriminator', 'data_preprocessor')},
            type='CycleGAN',
            default_domain='winter',
            reachable_domains=seasons,
            related_domains=seasons,
        )
    )
    torch.save(dict(state_dict=stock.state_dict()), file)
    rgb, model = torch.rand(1, 3, 32, 32) * 2 - 1, inference.load_hict(cfg, file)
    expected = stock.translation(rgb.flip(1)).flip(1)  # its pipeline gives it BGR
    torch.testing.assert_close(model.translation(rgb), expected, atol=1e-3, rtol=0)
    load_checkpoint(model, str(file))
    for part in ('generators', 'discriminators'):
        theirs = getattr(stock, part)['summer'](rgb.flip(1)).flip(1)
        torch.testing.assert_close(getattr(model, part)['sunny'](rgb), theirs, atol=1e-3, rtol=0)
    with pytest.raises(UserError, match=r"makes \['summer', 'winter'\].*fog"):
        inference.load_hict(narrow('hict_fog'), file)


class Warm(torch.nn.Module):
    def forward(self, image):
        return image + torch.tensor([0.2, 0, 0]).view(3, 1, 1)


@pytest.mark.parametrize('size_wh', [(320, 240), (97, 611)])
def test_the_chain_keeps_size_place_and_colour(scene, size_wh):
    model = MODELS.build(narrow().model)
    model.generators['snow'] = Warm()
    photo = np.asarray(Image.fromarray(scene).resize(size_wh)) // 2
    change = model.weathered(photo).astype(float) - photo - (25.5, 0, 0)
    assert np.abs(change.mean((0, 1))).max() < 1 and np.abs(change).mean() < 2


def test_guiding_recovers_a_veil_from_a_blurred_copy(scene):
    transmission = np.linspace(0.4, 0.9, scene.shape[1])[:, None]
    veiled = (scene * transmission + (220, 200, 180) * (1 - transmission)).round().astype(np.uint8)
    blurred = np.asarray(Image.fromarray(veiled).reduce(2).resize((320, 240)))
    errors = [
        np.abs(each - veiled.astype(float)) for each in (guided.toned_like(scene, blurred), blurred)
    ]
    assert errors[0].mean() < 2 and errors[0].max() < errors[1].max() / 2


def test_an_image_is_guided_only_if_a_box_fails_and_dropped_if_it_still_does():
    rgb, boxes = string_photo(0)

    def made(rgb, translate):
        model = SimpleNamespace(domains=['sunny', 'fog'], weathered=translate)
        photo = Photo(Path('a.png'), boxes)
        ((sample, content),) = Translating(model, {}).make(Image.fromarray(rgb), photo, 'a', 0)
        return sample.notes['guided'], content is not None

    assert made(rgb, lambda rgb, seed: rgb // 2 + 100) == (False, True)
    assert made(rgb, lambda rgb, seed: np.roll(rgb, 3, 1)) == (True, True)
    assert made(rgb, lambda rgb, seed: np.full_like(rgb, 255)) == (True, False)


def test_a_stock_model_takes_dasrs_place(scene, tmp_path):
    restorer = dict(
        type='BaseEditModel',
        generator=dict(
            type='MSRResNet', in_channels=3, out_channels=3, num_blocks=1, upscale_factor=2
        ),
        pixel_loss=dict(type='L1Loss'),
        data_preprocessor=dict(type='DataPreprocessor', mean=[0, 0, 0], std=[255, 255, 255]),
    )
    state = {key: 0 * value for key, value in MODELS.build(restorer).state_dict().items()}
    state['generator.conv_last.bias'] += torch.tensor([0, 0, 0.2])  # bilinear, plus blue
    torch.save(dict(state_dict=state), file := tmp_path / 'sr.pth')
    model = MODELS.build(dict(narrow().model, restorer=restorer, restorer_weights=str(file)))
    model.generators['snow'] = Warm()
    change = model.weathered(scene // 2).astype(float) - scene // 2
    assert change.mean((0, 1)) == pytest.approx([25.5, 0, 51], abs=1)


def test_training_then_augment_gives_the_papers_detector_its_images(
    prepared, tmp_path, scope, refusal
):
    options = NARROW | {
        'model.generator.num_blocks': 1,
        'model.side': 64,
        'train_cfg.max_epochs': 1,
        'train_dataloader.dataset.samples': 2,
    }
    folders = ['--data', prepared, '--target', prepared / 'images', '--work-dir', tmp_path]
    settings = [f'{key}={value}' for key, value in options.items()]
    main(['train', 'hict_fog', *map(str, folders), '--cfg-options', *settings])
    out, model = tmp_path / 'out', ['--config', tmp_path / 'hict_fog.py', '--checkpoint']
    command = ['augment', prepared, '--out', out, *model, tmp_path / 'epoch_1.pth']
    assert 'is for CFM-GAN' in refusal(*command, '--copies', 2)
    main([*map(str, command)])

    made, train = (
        json.loads(file.read_text()) for file in (out / 'annotations.json', prepared / 'train.json')
    )
    assert made['annotations'] == train['annotations']
    for record in made['images']:
        before = images.read_rgb(prepared / 'images' / record['source'])
        after = images.read_rgb(out / 'images' / record['file_name'])
        assert record['weather'] == 'fog' and after.shape == before.shape
        # An untrained CycleGAN keeps no detail, so the photo's own is used.
        seen = visibility.measure(*map(Image.fromarray, (before, after)), (60, 60, 260, 180))
        assert record['guided'] and seen.edges > 0.8

    cfg = configs.load('faster-rcnn_r50_cmia')
    config_data.use_detection_data(cfg, prepared, ['train'], [out])
    scope('mmdet')
    from mmdet.registry import DATASETS

    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    last = dataset[len(dataset) - 1]['data_samples']
    assert len(dataset) == 14 and last.img_path.endswith('_fog.jpg') and len(last.gt_instances)


@pytest.mark.parametrize('name', ['fog', 'snow'])
def test_the_shipped_hict_makes_its_weather_and_keeps_every_box(name, prepared):
    config = f'hict_{name}_compact'
    model = inference.load_hict(configs.load(config), shipped.path_of(f'mmcfm://{config}'))
    photo = source.read(prepared / 'train.json').photos[0]
    rgb = images.read_rgb(photo.path)
    made = model.weathered(rgb)
    assert np.array_equal(made, model.weathered(rgb))
    assert not np.array_equal(made, model.weathered(rgb, seed=1))
    assert np.ptp(made, axis=2).mean() < 0.9 * np.ptp(rgb, axis=2).mean()  # colours fade
    assert np.abs(made.astype(int) - rgb).mean() > 10
    for box in photo.boxes:
        seen = visibility.measure(*map(Image.fromarray, (rgb, made)), box.xyxy)
        assert seen.edges > 0.7 and (name == 'snow' or seen.contrast < 0.7)


def test_the_guided_chain_keeps_fine_detail_and_adds_the_new_texture():
    rgb = np.random.default_rng(0).integers(60, 200, (512, 768, 3), np.uint8)
    photo = torch.from_numpy(rgb).permute(2, 0, 1)[None] / 255
    small = F.adaptive_avg_pool2d(photo, 128)
    translated = 0.5 * small + 0.3
    translated[..., 40:60, 40:60] += 0.2

    def enlarge(image):
        return F.interpolate(image, scale_factor=4, mode='bilinear')

    made = guided.with_change(rgb, small, translated, enlarge)
    added = made - (0.5 * rgb + 0.3 * 255)
    assert abs(added[350:, 500:]).mean() < 3
    assert added[180:220, 270:330].mean() == pytest.approx(0.2 * 255, abs=3)
    assert visibility.measure(*map(Image.fromarray, (rgb, made)), (280, 185, 320, 215)).edges > 0.95

import copy
import io
import json
from pathlib import Path
from types import SimpleNamespace

import mmcfm.magic  # noqa: F401  # isort: skip (it patches OpenMMLab, so it comes first)
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from mmagic.registry import DATASETS, MODELS
from mmengine.dataset import default_collate
from mmengine.optim import build_optim_wrapper
from PIL import Image
from string_photos import string_photo

from mmcfm.cli import main
from mmcfm.compat import checkpoints
from mmcfm.configuration import configs
from mmcfm.data import images
from mmcfm.data.masks import box_mask
from mmcfm.data.records import Box, Photo
from mmcfm.errors import UserError
from mmcfm.jobs.augment.repainting import Repainting
from mmcfm.magic import BlankBoxes, BlurPhoto, FreezeHook, LoadTile

SIDES = {f'{split}_dataloader.dataset.pipeline.0.side': 64 for split in ('train', 'val', 'test')}
QUICK = SIDES | {'train_dataloader.num_workers': 0, 'train_dataloader.persistent_workers': False}
NARROW = QUICK | {
    'model.generator.width': 8,
    'model.generator.halvings': 2,
    'model.generator.blocks': 1,
    'model.generator.encoder_width': 4,
    'model.generator.crop': 16,
    'model.discriminator.width': 4,
    'model.discriminator.halvings': 2,
}
NARROW_PIX2PIX = QUICK | {
    'model.generator.base_channels': 4,
    'model.generator.num_down': 5,
    'model.discriminator.base_channels': 4,
}


@pytest.fixture(autouse=True)
def in_mmagic(scope):
    scope('mmagic')
    torch.manual_seed(0)


def build(name='cfm-gan_512', **options):
    cfg = configs.load(name)
    width = min(cfg.model.generator.encoder_width, 4)
    cfg.merge_from_dict(NARROW | {'model.generator.encoder_width': width} | options)
    model = MODELS.build(cfg.model)
    model.init_weights()
    return model, build_optim_wrapper(model, cfg.optim_wrapper)


def sample(rgb, **changes):
    boxes = dict(parent_boxes=np.array([[8, 8, 50, 40]]), other_boxes=np.array([[20, 20, 30, 30]]))
    return dict(img=rgb, photo_id=0, **boxes) | changes


@pytest.fixture
def batch(scene):
    tiles = [scene[90:154, left : left + 64] for left in (80, 160)]
    return default_collate(
        [BlankBoxes()(sample(tile, photo_id=at)) for at, tile in enumerate(tiles)]
    )


def flat(module):
    return torch.cat([parameter.detach().flatten() for parameter in module.parameters()])


def test_weights_start_at_the_papers_deviation_and_the_key_encoder_as_a_copy():
    model, _ = build(**{'model.generator.width': 32})
    for name, weight in model.named_parameters():
        if weight.numel() > 2000:
            assert float(weight.detach().std()) == pytest.approx(0.02, rel=0.06), name
    assert torch.equal(flat(model.generator.moco.key), flat(model.generator.moco.query))


def test_the_ablations_add_one_part_each():
    def parts(letter):
        model = configs.load(f'cfm-gan_512_{letter}').model
        nets = model.generator
        terms = sum(map(bool, model.losses.values()))
        return nets.encoder_width, nets.generators, model.discriminator.scales, nets.rollouts, terms

    assert [parts(letter) for letter in 'abcde'] == [
        (0, 1, 1, 0, 3),
        (64, 1, 1, 0, 4),
        (64, 2, 1, 0, 5),
        (64, 2, 3, 0, 5),
        (64, 2, 3, 5, 6),
    ]


@pytest.mark.parametrize(
    ('name', 'options'),
    [
        *((f'cfm-gan_512_{letter}', {}) for letter in 'abcde'),
        ('cfm-gan_512', {'model.generator.generators': 3, 'model.discriminator.scales': 4}),
        ('cfm-gan_512', {'model.generator.generators': 1, 'model.generator.rollouts': 9}),
        ('cfm-gan_512', {'model.generator.rollouts': 1, 'model.discriminator.scales': 1}),
    ],
)
def test_each_trainable_parameter_is_in_one_optimiser_and_learns(batch, name, options):
    model, optimisers = build(name, **options)
    held = [
        id(parameter)
        for wrapper in optimisers.values()
        for group in wrapper.param_groups
        for parameter in group['params']
    ]
    before = copy.deepcopy(dict(model.named_parameters()))
    assert all(value.isfinite() for value in model.train_step(batch, optimisers).values())
    for key, parameter in model.named_parameters():
        if parameter.requires_grad:
            assert held.count(id(parameter)) == 1, key
            assert key.endswith('bias') or not torch.equal(parameter, before[key]), key


def test_the_losses_equal_their_definitions(batch):
    options = {'model.generator.rollouts': 1, 'model.init_std': 0.2, 'model.bf16': False}
    model, optimisers = build(**options)
    reference = copy.deepcopy(model)
    condition, target = batch['inputs'].values()
    torch.manual_seed(1)
    log = model.train_step(batch, optimisers)
    torch.manual_seed(1)
    made = reference.generator(condition, photo_ids=batch['photo_id'])
    half = F.avg_pool2d(target, 2)
    fake, real, small_fake, small_real = reference.discriminator(
        condition, made['image'], target, made['coarse'], half
    )
    hidden = [
        (a - b).abs().mean()
        for f, r in zip(fake, real, strict=True)
        for a, b in zip(f[:-1], r[:-1], strict=True)
    ]
    expected = dict(
        loss_adversarial=sum(F.softplus(-maps[-1]).mean() for maps in fake),
        loss_pixel=10 * (made['image'] - target).abs().mean(),
        loss_features=10 * sum(hidden) / 6,
        loss_coarse=(made['coarse'] - half).abs().mean(),
        loss_search=sum(1 - maps[-1].sigmoid().mean() for maps in small_fake) / 2,
        loss_contrast=F.cross_entropy(made['contrast'], torch.zeros(2, dtype=torch.long)),
        loss_d=sum(F.softplus(maps[-1]).mean() for maps in fake + small_fake) / 2
        + sum(F.softplus(-maps[-1]).mean() for maps in real + small_real) / 2,
    )
    assert {key: value.item() for key, value in log.items()} == pytest.approx(
        {key: value.item() for key, value in expected.items()}, rel=1e-4
    )


def test_generator_steps_come_first_as_often_as_asked_and_a_term_switches_off(batch):
    model, optimisers = build(
        **{'model.g_steps': 2, 'model.d_steps': 3, 'model.losses.pixel': None}
    )
    order = []
    for name, wrapper in optimisers.items():
        wrapper.optimizer.register_step_post_hook(lambda *_, name=name: order.append(name[0]))
    log = model.train_step(batch, optimisers)
    assert ''.join(order) == 'ggddd' and 'loss_pixel' not in log and log['spread'] > 0


@pytest.mark.parametrize('part', ['generator.global_net', 'generator', 'discriminator'])
def test_a_part_is_frozen_and_then_thaws(batch, part):
    model, optimisers = build()
    hook, runner, moved = FreezeHook([part], epochs=2), SimpleNamespace(model=model), []
    hook.before_train(runner)
    for runner.epoch in (1, 2):  # as after resuming
        hook.before_train_epoch(runner)
        before, everything = flat(model.get_submodule(part)), flat(model)
        model.train_step(batch, optimisers)
        moved.append(not torch.equal(before, flat(model.get_submodule(part))))
        assert not torch.equal(everything, flat(model))
    assert moved == [False, True]
    assert not any(each.requires_grad for each in model.generator.moco.key.parameters())
    with pytest.raises(UserError, match='no trainable part'):
        FreezeHook(['generator.global'], 1).before_train(runner)


def test_the_papers_schedule(rates_by_epoch):
    cfg = configs.load('cfm-gan_512')
    rates = rates_by_epoch(cfg, 'generator')
    assert [rates[epoch] for epoch in (0, 100, 150, 199)] == pytest.approx([2e-4, 2e-4, 1e-4, 2e-6])


def test_the_condition_hides_the_insulator_and_shows_the_defect(scene):
    rgb, changed = scene[:64, :64], scene[:64, :64].copy()
    changed[8:20, 8:50] = 255 - changed[8:20, 8:50]
    first, second = (BlankBoxes()(sample(each))['inputs'] for each in (rgb, changed))
    assert torch.equal(first['img_condition'], second['img_condition'])
    assert not torch.equal(first['img_target'], second['img_target'])
    assert first['img_condition'][3].sum() == 42 * 32 - 100
    assert torch.equal(
        first['img_condition'][:3, 20:30, 20:30], first['img_target'][:, 20:30, 20:30]
    )


def test_the_deblurring_config_differs_only_in_its_condition(scene):
    plain, deblur = (configs.load(name).to_dict() for name in ('cfm-gan_512', 'cfm-gan_512_deblur'))
    for split in ('train', 'val', 'test'):
        last = [cfg[f'{split}_dataloader']['dataset']['pipeline'].pop() for cfg in (plain, deblur)]
        assert [step['type'] for step in last] == ['BlankBoxes', 'BlurPhoto']
    assert plain == deblur
    condition, target = BlurPhoto((2, 2))(sample(scene))['inputs'].values()
    assert condition[:3].diff().abs().mean() < 0.7 * target.diff().abs().mean()


@given(st.integers(20, 150), st.integers(20, 150), st.integers(0, 999))
def test_boxes_follow_their_pixels_into_a_tile(tmp_path_factory, width, height, seed):
    np.random.seed(seed)
    x, y = np.random.randint(width - 10), np.random.randint(height - 10)
    rgb, path = np.zeros((height, width, 3), np.uint8), tmp_path_factory.mktemp('tile') / 'a.png'
    rgb[y : y + 10, x : x + 10] = 255
    Image.fromarray(rgb).save(path)
    box = np.array([[x, y, x + 10, y + 10]])
    tile = LoadTile(64, random=True)(dict(img_path=path, parent_boxes=box, other_boxes=box))
    mask, white = box_mask((64, 64), tile['parent_boxes']), tile['img'][..., 0] == 255
    assert mask.any() and np.array_equal(mask, white)


def test_training_reads_the_train_split_alone(prepared):
    def paths(split):
        dataset = DATASETS.build(dict(type='LabelledPhotos', data_root=str(prepared), split=split))
        assert dataset.metainfo['carriers'] == ['insulator']
        return {dataset[index]['img_path'] for index in range(len(dataset))}

    assert len(paths('train')) == 7 and not paths('train') & (paths('val') | paths('test'))


def flags(prepared, work_dir, options, epochs=1):
    options = {'train_dataloader.dataset.indices': 2, 'train_cfg.max_epochs': epochs} | options
    settings = [f'{key}={value}' for key, value in options.items()]
    return ['--data', str(prepared), '--work-dir', str(work_dir), '--cfg-options', *settings]


@pytest.mark.parametrize(
    ('name', 'options'), [('cfm-gan_512', NARROW), ('pix2pix_512', NARROW_PIX2PIX)]
)
def test_the_stock_tools_train_resume_and_test(prepared, tmp_path, name, options):
    main(['train', name, *flags(prepared, tmp_path, options)])
    main(['train', name, '--resume', *flags(prepared, tmp_path, options, epochs=2)])
    checkpoint, file = str(tmp_path / 'epoch_2.pth'), tmp_path / 'scores.json'
    stored = checkpoints.load(checkpoint)
    assert stored['meta']['iter'] == 4
    assert all(
        state['state'][0]['step'] == 4
        for key, state in stored['optimizer'].items()
        if 'disc' in key
    )
    main(
        ['test', name, checkpoint, '--out', str(file), *flags(prepared, tmp_path / 'test', options)]
    )
    scores = json.loads(file.read_text())
    (sheet,) = tmp_path.glob('test/*/samples_*.jpg')
    _, made, target = np.split(images.read_rgb(sheet).astype(float), 3)
    seen = 10 * np.log10(255**2 / ((made - target) ** 2).mean())
    assert scores['fidelity/PSNR'] == pytest.approx(seen, abs=1.5)
    assert all(f'fidelity/{key}_in_box' in scores for key in ('PSNR', 'SSIM', 'SD'))


def test_amp_trains_in_half_precision(prepared, tmp_path):
    seen, options = set(), NARROW | {'model.bf16': False}

    def note(module, _, output):
        if isinstance(module, torch.nn.Conv2d) and module.training:
            seen.add(output.dtype)

    with torch.nn.modules.module.register_module_forward_hook(note):
        main(['train', 'cfm-gan_512', '--amp', *flags(prepared, tmp_path, options)])
    weights = checkpoints.load(str(tmp_path / 'epoch_1.pth'))['state_dict'].values()
    assert seen in ({torch.bfloat16}, {torch.float16})
    assert all(weight.isfinite().all() for weight in weights)


def test_two_processes_end_with_equal_weights_through_a_thaw(prepared, tmp_path, two_ranks):
    options = NARROW | {'train_dataloader.dataset.indices': 4, 'model.d_steps': 2}
    freeze = dict(type='FreezeHook', modules=['generator.global_net'], epochs=1)
    assert torch.equal(*two_ranks('cfm-gan_512', flags(prepared, tmp_path, options, 2), [freeze]))
    first, second = (
        checkpoints.load(str(tmp_path / f'epoch_{epoch}.pth'))['state_dict'] for epoch in (1, 2)
    )
    assert not first['generator.global_net.head.bias'].any()
    assert second['generator.global_net.head.bias'].all() and first['generator.head.bias'].all()
    assert (second['generator.moco.queue_ids'] >= 0).sum() == 8


@pytest.fixture(scope='module')
def trained(prepared, tmp_path_factory):
    """A narrow config and its checkpoint, for each task."""
    found = {}
    for task, name in dict(repaint='cfm-gan_512', restore='cfm-gan_512_deblur').items():
        folder = tmp_path_factory.mktemp(task)
        main(['train', name, *flags(prepared, folder, NARROW)])
        found[task] = [
            '--config',
            str(folder / f'{name}.py'),
            '--checkpoint',
            str(folder / 'epoch_1.pth'),
        ]
    return found


def test_augment_writes_nothing_that_an_untrained_model_repainted(
    prepared, trained, tmp_path, refusal
):
    assert 'no other image passed' in refusal(
        'augment', prepared, '--out', tmp_path, *trained['repaint']
    )
    problems = json.loads((tmp_path / 'problems.json').read_text())
    assert [problem['action'] for problem in problems] == ['box taken back'] * 7
    assert not list(tmp_path.rglob('*.png'))


def test_a_repainted_box_without_discs_is_taken_back_and_defects_are_spared():
    (left, (string, chip)), (right, (other,)) = string_photo(0, mark='chip'), string_photo(0)
    rgb = np.hstack([left, right])
    other = Box('insulator', tuple(np.add(other.xyxy, [480, 0, 480, 0]).tolist()))
    rgb[:100, :320] = 90, 130, 70
    blank = Box('insulator', (20, 20, 300, 90))

    def remake(rgb, hole, seed):
        """Another glaze on the left, and plain background on the right."""
        drawn = np.hstack([rgb[:, :480, ::-1], np.full_like(rgb[:, 480:], 100)])
        return np.where(hole[..., None], drawn, rgb)

    generator = Repainting(SimpleNamespace(remake=remake, generator=None), {})
    generator.parents = ['insulator']
    photo = Photo(Path('a.png'), [string, chip, other, blank])
    ((sample, content),) = generator.make(Image.fromarray(rgb), photo, 'a', 0)
    changed = (np.asarray(Image.open(io.BytesIO(content))) != rgb).any(2)
    hole = box_mask(changed.shape, [string.xyxy], [chip.xyxy])
    assert not changed[~hole].any() and changed[hole].mean() > 0.9
    assert [action for _, action in sample.problems] == ['box taken back']
    assert str([*map(round, other.xyxy)]) in sample.problems[0][0]


def test_augment_restores_unlabelled_photos_of_any_size(scene, trained, tmp_path):
    (tmp_path / 'src').mkdir()
    sizes = [(1, 1), (63, 20), (301, 199)]
    for width, height in sizes:
        Image.fromarray(scene).resize((width, height)).save(tmp_path / 'src' / f'{width}.png')
    main(['augment', str(tmp_path / 'src'), '--out', str(tmp_path / 'out'), *trained['restore']])
    for width, height in sizes:
        before = images.read_rgb(tmp_path / 'src' / f'{width}.png')
        after = images.read_rgb(tmp_path / 'out' / 'images' / f'{width}_restored.jpg')
        assert after.shape == (height, width, 3)
        assert width == 1 or after.mean((0, 1)) == pytest.approx(before.mean((0, 1)), abs=4)


def test_augment_refuses_what_does_not_go_together(prepared, trained, tmp_path, refusal):
    def refused(*options, src=prepared):
        return refusal('augment', src, '--out', tmp_path / 'out', *options)

    repaint, restore = trained['repaint'], trained['restore']
    assert 'needs both' in refused(*repaint[:2])
    assert 'do not go with' in refused(*repaint, '--weather', 'fog')
    assert 'trained with BlurPhoto' in refused(*repaint[:2], *restore[2:])
    assert 'does not fit' in refused('--config', 'cfm-gan_defects', *repaint[2:])
    ablated = tmp_path / 'ablated.py'
    ablated.write_text(f'_base_ = {repaint[1]!r}\nmodel = dict(generator=dict(rollouts=0))')
    assert 'which has no global_net.noise_scale' in refused('--config', ablated, *repaint[2:])
    for steps, cause in (['LoadTile', 'Blank'], 'no transform Blank'), ([], 'must be LoadTile'):
        dataset = dict(pipeline=[dict(type=name) for name in steps])
        ablated.write_text(f'_base_ = {repaint[1]!r}\ntest_dataloader = {dict(dataset=dataset)}')
        assert cause in refused('--config', ablated, *repaint[2:])
    torch.save(torch.zeros(1), tmp_path / 'tensor.pth')
    assert 'is no checkpoint' in refused(*repaint[:3], tmp_path / 'tensor.pth')
    assert 'takes a CFM-GAN or HICT config' in refused('--config', 'field_fog', *repaint[2:])
    assert 'paint defects' in refused(*repaint, '--copies', 2)
    assert 'has no boxes' in refused(*repaint, src=prepared / 'images')
    assert not (tmp_path / 'out').exists()

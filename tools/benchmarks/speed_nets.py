"""The networks at the papers' sizes, with random weights, beside the same in eager float32."""

import argparse
import contextlib
from functools import partial
from unittest import mock

import mmcfm.magic  # noqa: F401  # isort: skip (it patches OpenMMLab, so it comes first)
import timing
import torch
from mmagic.models.editors import CycleGAN
from mmagic.registry import MODELS
from mmagic.structures import DataSample
from mmengine import MessageHub
from mmengine.optim import build_optim_wrapper
from mmengine.registry import init_default_scope

from mmcfm import shipped as weights
from mmcfm.configuration import configs
from mmcfm.machine import core_count
from mmcfm.magic import inference as trained
from mmcfm.magic.models.adversarial import StartableTranslation

CYCLEGAN, CFM_GAN, DASR = 'cyclegan_fog', 'cfm-gan_512', 'dasr_x4'
COMPACT, HICT = 'cfm-gan_compact', 'hict_fog_compact'
TURNS = 3  # each side's best counts, since a busy host can slow a whole turn


class StockCycleGAN(StartableTranslation, CycleGAN):
    """Patched only enough to start."""


def build(name: str, plain: bool) -> tuple:
    """The model and its optimisers."""
    cfg = configs.load(name)
    init_default_scope('mmagic')
    cfg.model.pop('init_cfg', None)
    if plain:
        parts = [each for each in cfg.optim_wrapper.values() if hasattr(each, 'optimizer')]
        for part in parts or [cfg.optim_wrapper]:
            part.optimizer.type = 'Adam'
    if plain and name == CYCLEGAN:
        nets, domains = (cfg.model.generator, cfg.model.discriminator), [*cfg.model.domains]
        model = StockCycleGAN(*nets, domains[1], domains, domains, cfg.model.data_preprocessor)
    else:
        with mock.patch('mmcfm.nn.speed.channels_last') if plain else contextlib.nullcontext():
            model = MODELS.build(dict(cfg.model, bf16=False) if plain else cfg.model)
    model.init_weights()
    return model, build_optim_wrapper(model, cfg.optim_wrapper)


def batch_for(name: str, plain: bool) -> dict:
    """Of the config's own size."""
    if name == CYCLEGAN:
        keys = ('img_sunny', 'img_fog') if plain else ('img_clear', 'img_target')
        inputs = {key: [255 * torch.rand(3, 256, 256)] for key in keys}
        return dict(inputs=inputs, data_samples=[DataSample()])
    if name == CFM_GAN:
        condition, target = (2 * torch.rand(1, planes, 512, 512) - 1 for planes in (4, 3))
        inputs = dict(img_condition=condition, img_target=target)
        return dict(inputs=inputs, photo_id=torch.tensor([0]))
    order = dict(img_channel_order='rgb', gt_channel_order='rgb')
    sharp = [DataSample(gt_img=each, metainfo=order) for each in 255 * torch.rand(32, 3, 192, 192)]
    return dict(inputs=[*255 * torch.rand(32, 2, 3, 48, 48)], data_samples=sharp)


def steps(name: str, plain: bool) -> list:
    model, optimisers = build(name, plain)
    MessageHub.get_current_instance().update_info('iter', 0)
    return [partial(model.train_step, batch_for(name, plain), optimisers) for _ in range(3)]


def inference(name: str, model: torch.nn.Module):
    """A call that gives grey levels."""
    noise = torch.rand(1, 4, 512, 512, generator=torch.Generator().manual_seed(0))
    small = noise[:, :3, :256, :256].contiguous()
    calls = {
        CYCLEGAN: lambda: 127.5 * model.translation(2 * small - 1),
        CFM_GAN: lambda: 127.5 * model(2 * noise - 1),
        DASR: lambda: model(255 * small, mode='tensor'),
    }
    model.eval()
    return torch.no_grad()(calls[name])


def inferences(name: str, plain: bool) -> list:
    return [inference(name, build(name, plain)[0])] * 3


def difference(name: str) -> float:
    (peer, _), (ours, _) = build(name, True), build(name, False)
    part = 'generators' if name == CYCLEGAN else 'generator'
    ours.get_submodule(part).load_state_dict(peer.get_submodule(part).state_dict())
    return float((inference(name, ours)() - inference(name, peer)()).abs().mean())


def nets(args: argparse.Namespace) -> None:
    timing.comparison('Work, on every core')
    for name in CYCLEGAN, CFM_GAN, DASR:
        for title, setup in ('a training step', steps), ('inference', inferences):
            sides = [partial(setup, name, plain) for plain in (False, True)] * TURNS
            costs = [timing.cost(side, threads=core_count()) for side in sides]
            timing.compared(f'`{name}`, {title}', min(costs[0::2]), min(costs[1::2]))
    timing.header('Inference', 'Mean difference from the peer, in grey levels')
    for name in CYCLEGAN, CFM_GAN, DASR:
        timing.row(f'`{name}`', f'{timing.isolated(difference, name):.2f}')


def paintings(size_hw: tuple[int, int], bf16: bool | None, plain: bool) -> list:
    cfg = configs.load(COMPACT)
    cfg.model.bf16 = bf16
    with mock.patch('mmcfm.nn.speed.channels_last') if plain else contextlib.nullcontext():
        model = trained.load_cfm_gan(cfg, weights.path_of(f'mmcfm://{COMPACT}'))
    return [partial(model.generate, torch.rand(1, 8, *size_hw), 0)] * 6


def translations(size_hw: tuple[int, int], bf16: bool | None, plain: bool) -> list:
    cfg = configs.load(HICT)
    cfg.model.bf16 = cfg.model.restorer.bf16 = bf16
    with mock.patch('mmcfm.nn.speed.channels_last') if plain else contextlib.nullcontext():
        model = trained.load_hict(cfg, weights.path_of(f'mmcfm://{HICT}'))
    return [partial(model.weathered, torch.randint(256, (*size_hw, 3)).byte().numpy())] * 6


def shipped(args: argparse.Namespace) -> None:
    timing.comparison('An insulator or a photo, on one thread')
    for name, calls, sizes in (
        (COMPACT, paintings, [(128, 320), (192, 1024)]),
        (HICT, translations, [(360, 640), (3000, 4000)]),
    ):
        for height, width in sizes:
            peer = timing.cost(partial(calls, (height, width), False, True))
            for title, bf16 in ("the processor's choice", None), ('float32', False):
                ours = timing.cost(partial(calls, (height, width), bf16, False))
                timing.compared(f'`{name}`, {width}x{height}, {title}', ours, peer)

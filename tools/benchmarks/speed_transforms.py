"""Each transform beside its nearest peer, on one thread. Weather goes through every interface."""

import argparse
import copy
from collections.abc import Callable
from functools import partial
from pathlib import Path

import mmcfm.det as det  # isort: skip (it patches OpenMMLab, so it comes first)
import albumentations
import cv2
import numpy as np
import timing
import torch
from mmdet.datasets.transforms import CachedMixUp

from mmcfm.data import images, layout
from mmcfm.integrations import albumentations as for_albumentations
from mmcfm.integrations import torchvision as for_torchvision

SIZES_WH = dict(small=(640, 360), usual=(1152, 864), large=(4000, 3000))
PEERS = dict(
    fog=albumentations.RandomFog,
    snow=partial(albumentations.RandomSnow, method='texture'),
    rain=albumentations.RandomRain,
    spray=partial(albumentations.Spatter, mode='rain'),
)
INTERFACES = 'MMDetection', 'albumentations', 'torchvision'


def photos_for(size: str, args: argparse.Namespace) -> list[Path]:
    paths = layout.photos_at(args.frames if size == 'large' else args.data)
    return paths[:: len(paths) // 20 or 1][:20]


def sample_of(path: Path, size: str) -> dict:
    return dict(
        img=cv2.resize(cv2.cvtColor(images.read_rgb(path), cv2.COLOR_RGB2BGR), SIZES_WH[size]),
        img_path=str(path),
        gt_bboxes=np.float32([[10, 10, 200, 100]]),
        gt_bboxes_labels=np.zeros(1, np.int64),
        gt_ignore_flags=np.zeros(1, bool),
    )


def weather_call(name: str, interface: str, sample: dict) -> Callable:
    if interface == 'MMDetection':
        transform = det.RandomWeather(name, prob=1)
        return lambda: transform(dict(sample))
    if interface == 'torchvision':
        planes = torch.from_numpy(sample['img']).permute(2, 0, 1).contiguous()
        return partial(for_torchvision.RandomWeather(p=1, weathers=name), planes)
    make = PEERS[name] if interface == 'peer' else partial(for_albumentations.RandomWeather, name)
    transform = make(p=1)
    transform.set_random_seed(np.random.randint(2**31))
    return partial(transform, image=sample['img'])


def weather_calls(name: str, interface: str, paths: list[Path], size: str) -> list:
    """The first call warms up. Ours repeat, or they would end before the clock has settled."""
    calls = [weather_call(name, interface, sample_of(path, size)) for path in paths]
    return calls[:1] + calls * (1 if interface == 'peer' and name != 'rain' else 3)


def mixing_calls(ours: bool, paths: list[Path], size: str) -> list:
    """The first call fills the cache."""
    samples = [sample_of(path, size) for path in paths]
    transform = det.MMAMixUp(prob=1) if ours else CachedMixUp(img_scale=SIZES_WH[size], prob=1.0)
    first = copy.deepcopy(samples[:5])
    calls = [lambda sample=sample: transform(dict(sample)) for sample in samples]
    return [lambda: all(transform(sample) for sample in first), *calls * (5 if ours else 1)]


def transforms(args: argparse.Namespace) -> None:
    timing.header('Weather', 'Peer, ms', *INTERFACES, 'Ours, MB', 'Peer, MB')
    for name in PEERS:
        for size in SIZES_WH:
            peer, *ours = (
                timing.cost(partial(weather_calls, name, each, photos_for(size, args), size))
                for each in ('peer', *INTERFACES)
            )
            ratios = (f'{peer.ms / each.ms:.1f}' for each in ours)
            sizes = (f'{each:.0f}' for each in (max(x.megabytes for x in ours), peer.megabytes))
            timing.row(f'{name}; {size}', f'{peer.ms:.1f}', *ratios, *sizes)
    timing.comparison('`MMAMixUp`, beside `CachedMixUp`')
    for size in SIZES_WH:
        sides = (
            partial(mixing_calls, ours, photos_for(size, args), size) for ours in (True, False)
        )
        timing.compared(size, *map(timing.cost, sides))

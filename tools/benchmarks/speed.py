"""Time our transforms and `augment` beside their peers, in one run, and print a Markdown table."""

import argparse
import copy
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import torch

import mmcfm.det as det
from mmcfm.data import images, layout
from mmcfm.jobs.augment import augment

Transform = Callable[[dict], object]


def pairs(size_wh: tuple[int, int]) -> dict[str, tuple[Transform, Transform]]:
    import albumentations
    from mmdet.datasets.transforms import CachedMixUp

    def peer(transform: Callable) -> Transform:
        return lambda sample: transform(image=sample['img'])

    return {
        '`RandomWeather` fog | `RandomFog`': (
            det.RandomWeather('fog', prob=1),
            peer(albumentations.RandomFog(p=1)),
        ),
        '`RandomWeather` snow | `RandomSnow`, texture': (
            det.RandomWeather('snow', prob=1),
            peer(albumentations.RandomSnow(method='texture', p=1)),
        ),
        '`RandomWeather` rain | `RandomRain`': (
            det.RandomWeather('rain', prob=1),
            peer(albumentations.RandomRain(p=1)),
        ),
        '`MMAMixUp` | `CachedMixUp`': (
            det.MMAMixUp(prob=1),
            CachedMixUp(img_scale=size_wh, prob=1.0),
        ),
    }


def sample_of(rgb: np.ndarray, size_wh: tuple[int, int], name: str) -> dict:
    return dict(
        img=cv2.resize(rgb[..., ::-1], size_wh),
        img_path=name,
        gt_bboxes=np.float32([[10, 10, 200, 100]]),
        gt_bboxes_labels=np.zeros(1, np.int64),
        gt_ignore_flags=np.zeros(1, bool),
    )


def milliseconds(transform: Transform, samples: list[dict]) -> float:
    """The mean for a sample, after six that fill caches."""
    times = []
    for sample in map(copy.deepcopy, samples[:6] + samples):
        start = time.perf_counter()
        transform(sample)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.mean(times[6:])


def time_transforms(paths: list[Path], sizes_wh: list[tuple[int, int]]) -> None:
    print('| Ours | Peer | Size | Ours, ms | Peer, ms | Times as fast |\n|---|---|---|--:|--:|--:|')
    for size_wh in sizes_wh:
        count = 30 if max(size_wh) < 2000 else 6
        samples = [
            sample_of(images.read_rgb(path), size_wh, str(path))
            for path in paths[:: len(paths) // count or 1][:count]
        ]
        for name, transforms in pairs(size_wh).items():
            ours, peers = (milliseconds(transform, samples) for transform in transforms)
            print(
                f'| {name} | {size_wh[0]}x{size_wh[1]} | {ours:.1f} | {peers:.1f} '
                f'| {peers / ours:.1f} |',
                flush=True,
            )


def time_augment(folder: Path) -> None:
    """Beside the floor: decoding each photo once and encoding it twice, on the same cores."""

    def recode(path: Path) -> None:
        rgb = images.read_rgb(path)
        for _ in ('fog', 'snow'):
            images.encode_jpeg(rgb)

    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        outcomes = augment(folder, Path(out)).page.images
        ours = time.perf_counter() - start
    start = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(recode, {outcome.source.path for outcome in outcomes}))
    floor = time.perf_counter() - start
    print(f'\naugment: {len(outcomes)} images in {ours:.1f} s, {ours / floor:.1f}x the floor')


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help='a prepared folder')
    data = parser.parse_args().data
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    np.random.seed(0)
    time_transforms(layout.photos_at(data), [(640, 360), (1152, 864), (4000, 3000)])
    time_augment(data)

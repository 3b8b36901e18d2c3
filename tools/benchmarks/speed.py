"""Time each interface beside its peer, with peak memory, and print Markdown tables.

Let nothing else run meanwhile.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import mmcfm.det as det  # isort: skip (it patches OpenMMLab, so it comes first)
import cv2
import speed_nets
import timing
import torch
from mmdet.registry import MODELS
from mmengine.optim import build_optim_wrapper
from mmengine.registry import init_default_scope
from mmengine.runner import Runner
from speed_detector import detecting, scoring
from speed_scaling import scaling
from speed_transforms import SIZES_WH, photos_for, sample_of, transforms

from mmcfm import weather
from mmcfm.configuration import config_data, config_fit, configs
from mmcfm.data import images, layout, output, source
from mmcfm.jobs.augment import augment
from mmcfm.machine import core_count, reuse_freed_memory


def step_times(data: Path, workers: int) -> list[float]:
    """One model takes batches from each config in turn, so that drift falls on both alike.

    A loader worker gets a core of its own, and so ends each batch within that config's step.
    """
    cv2.setNumThreads(0)  # as MMDetection's runtime does
    reuse_freed_memory()  # as `mmcfm train` does
    torch.set_num_threads(max(1, core_count() - workers))
    loaders = []
    for name in ('mmcfm', 'baseline', 'mosaic'):
        cfg = configs.load(f'faster-rcnn_r18_cpu_{name}')
        config_data.use_detection_data(cfg, data, ['train'])
        config_fit.for_training(cfg, source.read(data / 'train.json').photos, None)
        init_default_scope('mmdet')
        cfg.train_dataloader.num_workers = workers
        loaders.append(iter(Runner.build_dataloader(cfg.train_dataloader, seed=0)))
    model = MODELS.build(cfg.model)
    model.init_weights()
    hook = det.CpuSpeedHook(cfg.custom_hooks[0].layers)
    hook.before_train(SimpleNamespace(model=model))
    optimiser = build_optim_wrapper(model, cfg.optim_wrapper)
    optimiser.optimizer.param_groups[0]['lr'] /= 10  # there is no warm-up

    def step(loader) -> None:
        model.train_step(next(loader), optimiser)

    times = [[timing.seconds(partial(step, each)) for each in loaders] for _ in range(60)]
    return [1000 * statistics.fmean(column) for column in zip(*times[10:], strict=True)]


def epoch(args: argparse.Namespace) -> None:
    timing.header('A training step', 'Recipe, ms', 'Flips, ms', 'Mosaic, ms', 'Recipe over flips')
    for workers, title in enumerate(['`faster-rcnn_r18_cpu`', 'with one core for a loader worker']):
        # In a fork, the weather would take torch down to one thread.
        times = timing.isolated(step_times, args.data, workers, start='spawn')
        timing.row(title, *(f'{each:.0f}' for each in times), f'{times[0] / times[1] - 1:+.1%}')


def augmenting(photos: Path, out: Path) -> list:
    return [partial(augment, photos, out, split='all')]


def recoding(paths: list[Path], change=None) -> list:
    """Decode each photo once and encode it twice, on every core. Pillow would hold the GIL."""

    def recode(path: Path) -> None:
        image = cv2.imread(str(path))
        for _ in range(2):
            cv2.imencode('.jpg', change(image) if change else image, [cv2.IMWRITE_JPEG_QUALITY, 95])

    return [lambda: [*ThreadPoolExecutor(core_count()).map(recode, paths)]]


def by_hict(paths: list[Path], folder: Path) -> list:
    """At the paper's size, with random weights, and with our own speed-ups."""
    restorer, _ = speed_nets.build(speed_nets.DASR, plain=False)
    torch.save(restorer.state_dict(), folder / 'dasr.pth')
    cfg, large = configs.load('hict_fog').model, configs.load(speed_nets.DASR).model
    cfg.restorer.generator, cfg.restorer_weights = large.generator, str(folder / 'dasr.pth')
    return recoding(paths, speed_nets.MODELS.build(cfg).eval().weathered)


def write_copies(paths: list[Path], size: str, copies: int, folder: Path) -> None:
    for path in paths:
        jpeg = images.encode_jpeg(sample_of(path, size)['img'][..., ::-1], quality=90)
        for index in range(copies):
            output.write_bytes(folder / f'{index}_{path.stem}.jpg', jpeg)


def files(args: argparse.Namespace) -> None:
    """Unlike `--data`, the small photos and the frames have no labels to check."""
    timing.comparison('`augment`, fog and snow, for each photo')

    def each(setup, count: int) -> timing.Cost:
        whole = timing.cost(setup, warm_up=0)
        return whole._replace(ms=whole.ms / count)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for size, copies in ('small', 30), ('large', 6):
            timing.isolated(write_copies, photos_for(size, args), size, copies, folder / size)
        for size in SIZES_WH:
            photos = args.data if size == 'usual' else folder / size
            paths = layout.photos_at(photos)
            ours = each(partial(augmenting, photos, folder / f'{size}_out'), len(paths))
            floor = each(partial(recoding, paths), len(paths))
            timing.compared(f'beside decoding and encoding; {size}', ours, floor)
            if size == 'usual':
                few = paths[: 2 * core_count()]
                hict = each(partial(by_hict, few, folder), len(few))
                timing.compared(f"beside the paper's HICT; {size}", ours, hict)


def start(args: argparse.Namespace) -> None:
    timing.header('A new process', 'Seconds, median of three')
    image = "numpy.zeros((864, 1152, 3), 'uint8')"
    one = ['-c', f"import numpy, mmcfm.weather; mmcfm.weather.apply({image}, 'fog')"]

    def run(arguments: list[str], cold: bool) -> None:
        with tempfile.TemporaryDirectory() as cache:
            prefix = ['env', f'NUMBA_CACHE_DIR={cache}'] * cold
            subprocess.run([*prefix, sys.executable, *arguments], check=True, capture_output=True)

    for title, *how in (
        ('`mmcfm --help`', ['-m', 'mmcfm', '--help'], False),
        ('`import mmcfm.weather` and one image', one, False),
        ('the same, the first time after installing', one, True),
    ):
        times = [timing.seconds(partial(run, *how)) for _ in range(3)]
        timing.row(title, f'{statistics.median(times):.2f}')


def on_48_megapixels(path: Path, name: str) -> list:
    photo = cv2.resize(images.read_rgb(path), (8000, 6000))
    return [partial(weather.apply, photo, name, 1, 0)] * 2


def memory(args: argparse.Namespace) -> None:
    timing.header('Weather on 48 megapixels', 'ms', 'Added memory, in decoded photos')
    for name in ('fog', 'snow', 'frost'):
        cost = timing.cost(partial(on_48_megapixels, photos_for('large', args)[0], name))
        timing.row(name, f'{cost.ms:.0f}', f'{cost.megabytes * 2**20 / (8000 * 6000 * 3):.1f}')


if __name__ == '__main__':
    functions = transforms, epoch, files, start, memory, scaling, detecting, scoring
    tables = {each.__name__: each for each in (*functions, speed_nets.nets, speed_nets.shipped)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help='a prepared folder')
    parser.add_argument('frames', type=Path, help='a folder of five or more full-size photos')
    parser.add_argument('detector', nargs=2, help='the config in a work dir, and its checkpoint')
    parser.add_argument('--tables', nargs='+', choices=tables, default=[*tables])
    arguments = parser.parse_args()
    for table in arguments.tables:
        tables[table](arguments)

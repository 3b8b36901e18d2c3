"""Whether time grows faster than the job: each piece of work beside a tenth of itself."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import mmcfm.det as det  # isort: skip (it patches OpenMMLab, so it comes first)
import numpy as np
import timing

from mmcfm.data import scenes
from mmcfm.jobs.export import export
from mmcfm.jobs.prepare import prepare

PHOTOS, BOXES = 100, 30  # at a tenth


def collage_calls(count: int) -> list:
    rng, transform = np.random.default_rng(0), det.ObjectCollage(prob=1)

    def sample() -> dict:
        corners = rng.uniform(0, 1900, (count, 2))
        return dict(
            img=rng.integers(0, 256, (2000, 2000, 3), np.uint8),
            gt_bboxes=np.float32([*map(np.concatenate, zip(corners, corners + 40, strict=True))]),
            gt_bboxes_labels=np.zeros(count, np.int64),
        )

    return [partial(transform, sample()) for _ in range(8)]


def scaling(args: argparse.Namespace) -> None:
    timing.header('Work', 'A tenth, ms', 'All, ms', 'Times as long', 'A tenth, MB', 'All, MB')

    def row(title: str, setups: list, warm_up: int = 0) -> None:
        few, many = (timing.cost(each, warm_up=warm_up) for each in setups)
        cells = few.ms, many.ms, many.ms / few.ms, few.megabytes, many.megabytes
        timing.row(title, *(f'{each:.{int(each < 20)}f}' for each in cells))

    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name, str(count)) for count in (PHOTOS, 10 * PHOTOS)]
        for folder in folders:
            timing.isolated(scenes.write, folder / 'source', int(folder.name))
        for work, given, out in (prepare, 'source', 'data'), (export, 'data', 'yolo'):
            flags = dict(format='yolo') if work is export else {}
            calls = (partial(work, each / given, each / out, **flags) for each in folders)
            row(f'`{work.__name__}`, {10 * PHOTOS} photos', [partial(list, [x]) for x in calls])
    setups = [partial(collage_calls, count) for count in (BOXES, 10 * BOXES)]
    row(f'`ObjectCollage`, {10 * BOXES} boxes', setups, warm_up=2)

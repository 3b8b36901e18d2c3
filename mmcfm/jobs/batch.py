"""What every kind of `augment` run shares: its photos, its workers and its output folder."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from mmcfm.data import coco, images, output, source, splits
from mmcfm.data.records import Dataset, Photo, Problem
from mmcfm.errors import UserError
from mmcfm.jobs import report
from mmcfm.jobs.terminal import print_problems, print_table, progress

T = TypeVar('T')
_work: Callable[[Photo, str], Any]  # in a worker, so that a model is sent to it only once


@dataclass(frozen=True)
class Result:
    page: report.Page
    problems: list[Problem]


def read(src: Path, split: str | None) -> Dataset:
    dataset = source.read(src)
    splits.follow_source(dataset, src)
    if split is None:
        split = 'train' if len({photo.split for photo in dataset.photos}) > 1 else 'all'
    dataset.photos = [photo for photo in dataset.photos if split in ('all', photo.split)]
    if not dataset.photos:
        raise UserError(f'{src}: has no {split} split; choose another with --split')
    return source.check(dataset)


def worker_count(workers: int | None) -> int:
    if workers is None:
        if hasattr(os, 'sched_getaffinity'):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if workers < 1:
        raise UserError(f'workers must be at least 1, got {workers}')
    return workers


def claim(out: Path, src: Path, dataset: Dataset, *, seed: int, **settings: object) -> None:
    if seed < 0:
        raise UserError(f'seed must not be negative, got {seed}')
    stamp = dict(command='augment', **settings, seed=seed, dataset=output.fingerprint(dataset))
    output.claim(out, stamp, source=src, last=('annotations.json', 'report.html'))


def rng_for(seed: int, name: str) -> np.random.Generator:
    """So that an image depends on the seed and its name, not on the worker or the other photos."""
    return np.random.default_rng([seed, *hashlib.sha256(name.encode()).digest()])


def copy_of(photo: Photo, folder: Path, name: str, **notes: object) -> Photo:
    """The record of an image made from `photo`, with its labels and its origin."""
    origin = dict(source=photo.name, source_sha256=images.digest(photo.path))
    return replace(photo, path=folder / name, name=name, notes=origin | notes)


def stems(photos: list[Photo]) -> list[str]:
    """Names without their suffix, except where that is all that tells a.jpg from a.png."""
    short = [os.path.splitext(photo.name)[0] for photo in photos]
    uses = Counter(short)
    return [
        stem if uses[stem] == 1 else photo.name for stem, photo in zip(short, photos, strict=True)
    ]


def _start_worker(work: Callable[[Photo, str], Any]) -> None:
    global _work
    _work = work
    torch.set_num_threads(1)


def _do_work(photo: Photo, stem: str) -> Any:
    return _work(photo, stem)


def in_workers(
    work: Callable[[Photo, str], list[T]], photos: list[Photo], workers: int, description: str
) -> list[T]:
    """Call `work` with each photo and its stem, and join the results in order."""
    with ProcessPoolExecutor(
        min(workers, len(photos)), initializer=_start_worker, initargs=(work,)
    ) as pool:
        try:
            results = pool.map(_do_work, photos, stems(photos))
            return [
                each for result in progress(results, description, len(photos)) for each in result
            ]
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def in_turn(
    work: Callable[[Photo, str], T], net: torch.nn.Module, photos: list[Photo], threads: int
) -> list[T]:
    """For a large `net`, which runs on a GPU if there is one, and otherwise on all `threads`."""
    net.to('cuda' if torch.cuda.is_available() else 'cpu')
    with torch_threads(threads):
        return list(progress(map(work, photos, stems(photos)), 'Generating', len(photos)))


def finish(
    out: Path, src: Path, classes: list[str], page: report.Page, problems: list[Problem], cure: str
) -> Result:
    """Write problems.json, report.html and, last of all, annotations.json."""
    output.write_problems(out, problems)
    if not page.images:
        raise UserError(
            f'{problems[-1].file}: {problems[-1].cause}, and no other image passed; {cure}'
        )
    html = report.render(src.resolve().name, page, problems)
    output.write_bytes(out / 'report.html', html.encode())
    photos = [image.photo for image in page.images]
    document = coco.document(classes, photos, description=f'{page.subject}. {page.labels}')
    output.write_json(out / 'annotations.json', document)
    return Result(page, problems)


def print_summary(result: Result, out: Path) -> None:
    counts = result.page.counts
    print_table(list(counts[0]), (list(row.values()) for row in counts))
    print_problems(result.problems, out)
    print(f'{result.page.subject}. Report: {out / "report.html"}')

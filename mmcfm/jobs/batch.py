"""What every kind of `augment` run shares: its options, its photos and its output folder."""

import hashlib
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from mmcfm.data import checking, coco, images, output, source, splits, voc, yolo
from mmcfm.data.records import Dataset, Photo, Problem
from mmcfm.errors import UserError
from mmcfm.jobs import ranks, report, workers
from mmcfm.jobs.terminal import print_problems, print_table

T = TypeVar('T')
_WRITERS = dict(voc=voc.files, yolo=yolo.files)
# What marks a finished run, to us and to the tools that read each format.
_MARKS = ('annotations.json', 'report.html', yolo.INDEX, voc.INDEX)


@dataclass(frozen=True)
class Result:
    page: report.Page
    problems: list[Problem]


@dataclass(frozen=True)
class Run:
    src: Path
    out: Path
    split: str | None = None
    seed: int = 0
    workers: int | None = None
    format: str = 'coco'
    strict: bool = False

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise UserError(f'seed must not be negative, got {self.seed}')
        if self.format not in ('coco', *_WRITERS):
            raise UserError(f'format must be coco, voc or yolo, got {self.format!r}')
        workers.count(self.workers)

    @property
    def images(self) -> Path:
        return self.out / 'images'

    def read(self) -> Dataset:
        output.require_usable(self.out, self.src)
        dataset, split = source.read(self.src), self.split
        splits.follow_source(dataset, self.src)
        if split is None:
            split = 'train' if len({photo.split for photo in dataset.photos}) > 1 else 'all'
        dataset.photos = [photo for photo in dataset.photos if split in ('all', photo.split)]
        if not dataset.photos:
            raise UserError(f'{self.src}: has no {split} split; choose another with --split')
        return checking.check(dataset, strict=self.strict)

    def claim(self, dataset: Dataset, **settings: object) -> None:
        stamp = dict(command='augment', **settings, seed=self.seed)
        stamp |= dict(format=None if self.format == 'coco' else self.format)
        ranks.wait_for_all()  # until each has seen the folder as it was
        if not ranks.place()[0]:
            stamp |= dict(dataset=output.fingerprint(dataset))
            output.claim(self.out, stamp, source=self.src, last=_MARKS)
        ranks.wait_for_all()

    def map(
        self,
        work: Callable[[Photo, str], T],
        photos: list[Photo],
        net: torch.nn.Module | None = None,
    ) -> list[T]:
        return workers.run(work, photos, self.out, workers.count(self.workers), net)

    def finish(
        self, classes: list[str], page: report.Page, problems: list[Problem], cure: str = ''
    ) -> Result:
        """Write problems.json, report.html, any other labels and, last, annotations.json."""
        output.write_problems(self.out, problems)
        if not page.images:
            raise UserError(
                f'{problems[-1].file}: {problems[-1].cause}, and no other image passed; {cure}'
            )
        photos = [image.photo for image in page.images]
        if gone := next((photo for photo in photos if not photo.path.is_file()), None):
            shutil.rmtree(self.out / workers.JOURNAL)
            raise UserError(f'{gone.path}: removed during the run; the same command starts anew')
        html = report.render(self.src.resolve().name, page, problems)
        output.write_bytes(self.out / 'report.html', html.encode(errors='replace'))
        if self.format != 'coco':
            for name, content in _WRITERS[self.format](classes, photos):
                output.write_bytes(self.out / name, content)
        document = coco.document(classes, photos, description=f'{page.subject}. {page.labels}')
        output.write_json(self.out / 'annotations.json', document)
        shutil.rmtree(self.out / workers.JOURNAL)
        return Result(page, problems)


def rng_for(seed: int, name: str) -> np.random.Generator:
    """So that an image depends on the seed and its name, not on the worker or the other photos."""
    return np.random.default_rng([seed, *hashlib.sha256(os.fsencode(name)).digest()])


def copy_of(photo: Photo, folder: Path, name: str, **notes: object) -> Photo:
    """The record of an image made from `photo`, with its labels and its origin."""
    # An image of a generated image still descends from the first photo.
    digest = photo.notes.get('source_sha256') or images.digest(photo.path)
    origin = dict(source=photo.name, source_sha256=digest)
    return Photo(folder / name, photo.boxes, size_wh=photo.size_wh, name=name, notes=origin | notes)


def print_summary(result: Result, out: Path) -> None:
    counts = result.page.counts
    print_table(list(counts[0]), (list(row.values()) for row in counts))
    print_problems(result.problems, out)
    print(f'{result.page.subject}. Report: {out / "report.html"}')

"""Write weathered copies of a dataset, with its labels."""

import functools
import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch

from mmcfm import weather
from mmcfm.data import coco, output, source, splits
from mmcfm.data.records import Dataset, Photo, Problem
from mmcfm.errors import UserError, require_fraction
from mmcfm.jobs import report
from mmcfm.jobs.generate import Outcome, Settings, generate
from mmcfm.jobs.terminal import print_problems, print_table, progress


@dataclass(frozen=True)
class Result:
    outcomes: list[Outcome]
    problems: list[Problem]


def augment(
    src: Path,
    out: Path,
    *,
    weathers: Sequence[str] = ('fog', 'snow'),
    strength: float | None = None,
    split: str | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> Result:
    """Write `out`/images/, problems.json, report.html and, last of all, annotations.json."""
    settings = _settings(weathers, strength, seed, out)
    if workers is None:
        workers = (
            len(os.sched_getaffinity(0))
            if hasattr(os, 'sched_getaffinity')
            else os.cpu_count() or 1
        )
    if workers < 1:
        raise UserError(f'workers must be at least 1, got {workers}')
    dataset = source.check(_read_split(src, split))
    stamp = dict(
        command='augment',
        weather=list(weathers),
        strength=strength,
        seed=seed,
        dataset=output.fingerprint(dataset),
    )
    output.claim(out, stamp, source=src, last=('annotations.json', 'report.html'))

    photos = dataset.photos
    with ProcessPoolExecutor(
        min(workers, len(photos)), initializer=torch.set_num_threads, initargs=(1,)
    ) as pool:
        try:
            results = pool.map(functools.partial(generate, settings), photos, _stems(photos))
            outcomes = [
                each for result in progress(results, 'Weathering', len(photos)) for each in result
            ]
        finally:
            pool.shutdown(cancel_futures=True)

    problems = dataset.problems + [_dropped(outcome) for outcome in outcomes if not outcome.kept]
    output.write_problems(out, problems)
    kept = [outcome.photo for outcome in outcomes if outcome.kept]
    if not kept:
        raise UserError(
            f'{problems[-1].file}: {problems[-1].cause}, and no other image passed; '
            'try a lower --strength and a new --out'
        )
    output.write_bytes(
        out / 'report.html', report.render(src.resolve().name, outcomes, problems).encode()
    )
    description = 'Simulated weather, with the labels of the source photos'
    output.write_json(
        out / 'annotations.json', coco.document(dataset.classes, kept, description=description)
    )
    return Result(outcomes, problems)


def _settings(weathers: Sequence[str], strength: float | None, seed: int, out: Path) -> Settings:
    for model in weathers:
        weather.load(model)
    named = {Path(model).stem: model for model in weathers}
    if not named or len(named) < len(weathers):
        raise UserError(f'each weather needs a name of its own, got {list(weathers)}')
    if strength is not None:
        require_fraction('strength', strength)
    if seed < 0:
        raise UserError(f'seed must not be negative, got {seed}')
    return Settings(named, strength, seed, out / 'images')


def _read_split(src: Path, split: str | None) -> Dataset:
    dataset = source.read(src)
    splits.follow_source(dataset, src)
    if split is None:
        split = 'train' if len({photo.split for photo in dataset.photos}) > 1 else 'all'
    dataset.photos = [photo for photo in dataset.photos if split in ('all', photo.split)]
    if not dataset.photos:
        raise UserError(f'{src}: has no {split} split; choose another with --split')
    return dataset


def _stems(photos: list[Photo]) -> list[str]:
    """Names without their suffix, except where that is all that tells a.jpg from a.png."""
    stems = [os.path.splitext(photo.name)[0] for photo in photos]
    uses = Counter(stems)
    return [
        stem if uses[stem] == 1 else photo.name for stem, photo in zip(stems, photos, strict=True)
    ]


def _dropped(outcome: Outcome) -> Problem:
    box = outcome.source.boxes[outcome.margins.index(min(outcome.margins))]
    cause = (
        f'{outcome.photo.notes["weather"]} hid a {box.label} box in each of {outcome.draws} draws'
    )
    return Problem(str(outcome.source.path), cause, 'image dropped')


def print_summary(result: Result, out: Path) -> None:
    counts = report.counts(result.outcomes)
    print_table(list(counts[0]), (list(row.values()) for row in counts))
    print_problems(result.problems, out)
    print(f'The weather is simulated. Report: {out / "report.html"}')

"""Keep photos that would give each other away on one side of a split."""

import random
from collections import Counter
from collections.abc import Hashable

import numpy as np

from mmcfm.data import images, twins
from mmcfm.data.records import SPLITS, Dataset, Photo, Problem

SHARES = dict(train=0.7, val=0.2, test=0.1)
LEFT_OUT = 'left out of train'


def _kin(photos: list[Photo], by: str) -> np.ndarray:
    """A number for each photo. It is shared with its source, its source's other images, and with
    `by='folder'` its folder.
    """
    generated = any('source_sha256' in photo.notes for photo in photos)
    numbers, first = np.arange(len(photos)), dict[Hashable, int]()
    for index, photo in enumerate(photos):
        keys: list[Hashable] = [photo.name, photo.notes.get('source')]
        if generated:
            keys.append(photo.notes.get('source_sha256') or images.digest(photo.path))
        if by == 'folder':
            keys.append(photo.path.parent)
        for other in {first.setdefault(key, index) for key in keys if key}:
            if numbers[other] != numbers[index]:
                numbers[numbers == numbers[index]] = numbers[other]
    return numbers


def _prints(photos: list[Photo]) -> twins.Prints:
    return [photo.print for photo in photos]


def find(photos: list[Photo], by: str) -> list[list[Photo]]:
    """`by` is 'twins', 'folder', which adds to that, or 'none', which leaves only the sources."""
    numbers = _kin(photos, by)
    if by != 'none':
        twins.merge(_prints(photos), numbers)
    groups: dict[int, list[Photo]] = {}
    for number, photo in zip(numbers.tolist(), photos, strict=True):
        groups.setdefault(number, []).append(photo)
    return list(groups.values())


def leave_out_leaks(dataset: Dataset, by: str) -> list[Photo]:
    """Take out and return the training photos that have kin or a twin in `val` or `test`.

    A twin's twin stays, or one held-out frame would take a whole flight's video with it.
    """
    held_out = [photo for photo in dataset.photos if photo.split != 'train']
    train = [photo for photo in dataset.photos if photo.split == 'train']
    if not (held_out and train):
        return []
    numbers = _kin(held_out + train, by).tolist()
    leaks = dict(zip(numbers, held_out, strict=False))
    numbers = numbers[len(held_out) :]
    if by != 'none':
        for number, twin in zip(
            numbers, twins.twin_of_each(_prints(train), _prints(held_out)), strict=True
        ):
            if twin is not None:
                leaks.setdefault(number, held_out[twin])
    gone = {}
    for number, photo in zip(numbers, train, strict=True):
        if other := leaks.get(number):
            cause = f'it belongs with {other.name}, which is in {other.split}'
            dataset.problems.append(Problem(str(photo.path), cause, LEFT_OUT))
            gone[photo.name] = photo
    dataset.photos = [photo for photo in dataset.photos if photo.name not in gone]
    return list(gone.values())


def draw(groups: list[list[Photo]], seed: int) -> None:
    """Split 70/20/10, keeping each group on one side and each class near those shares.

    Large groups and rare classes are dealt first, so that the rest can even things out.
    """
    tallies = [
        Counter(label for photo in group for label in {None, *(box.label for box in photo.boxes)})
        for group in groups
    ]
    totals: Counter[str | None] = Counter()
    for tally in tallies:
        totals.update(tally)
    order = random.Random(seed).sample(range(len(groups)), len(groups))
    order.sort(
        key=lambda at: (-(20 * len(groups[at]) // totals[None]), min(map(totals.get, tallies[at])))  # type: ignore[type-var]
    )
    dealt = {split: Counter[str | None]() for split in SPLITS}

    def want(split: str, tally: Counter[str | None]) -> float:
        return sum(
            (
                SHARES[split] * (count + sum(each[key] for each in dealt.values()))
                - dealt[split][key]
            )
            * count
            / totals[key] ** 2
            for key, count in sorted(tally.items(), key=str)
        )

    for left, at in zip(range(len(order), 0, -1), order, strict=True):
        last_chance = left == 1 and dealt['train'] and not dealt['val']
        split = 'val' if last_chance else max(SPLITS, key=lambda each: want(each, tallies[at]))
        dealt[split].update(tallies[at])
        for photo in groups[at]:
            photo.split = split

"""Which classes are defects, and which carry them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from mmcfm.data.records import Box, Dataset
from mmcfm.errors import UserError


def share_inside(inner: Sequence[float], outer: Sequence[float]) -> float:
    """The part of one box's area that lies in another."""
    overlap = np.minimum(inner[2:], outer[2:]) - np.maximum(inner[:2], outer[:2])
    return float(overlap.clip(0).prod() / np.subtract(inner[2:], inner[:2]).prod())


def carrier_of(box: Box, candidates: Sequence[Box]) -> Box | None:
    """Of the boxes that hold most of `box`, the one that holds it best and is smallest."""
    holders = [each for each in candidates if share_inside(box.xyxy, each.xyxy) > 0.5]
    return max(
        holders,
        key=lambda each: (
            round(share_inside(box.xyxy, each.xyxy), 1),
            share_inside(each.xyxy, box.xyxy),
        ),
        default=None,
    )


def require_classes(names: Sequence[str], classes: Sequence[str], flag: str) -> list[str]:
    """`names` as a list, even if a config gave one bare name."""
    names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    if unknown := [name for name in names if name not in classes]:
        raise UserError(f'{flag} names {unknown}, but the classes are {list(classes)}')
    return names


def find_carriers(dataset: Dataset, named: Sequence[str] = ()) -> list[str]:
    """Those named, or the one class that holds another's boxes, or the one called insulator."""
    if named:
        return require_classes(named, dataset.classes, '--carrier')
    holders = [name for name in dataset.classes if _held_by(dataset, [name])]
    called = [name for name in dataset.classes if name.lower() in ('insulator', 'insulators')]
    for found in (holders, called):
        if len(found) == 1:
            return found
    raise UserError(
        f'the labels do not show which of {dataset.classes} is the insulator; '
        'name it with --carrier'
    )


def find_defects(dataset: Dataset, carriers: list[str], named: Sequence[str] = ()) -> list[str]:
    """Those named, or the classes whose boxes mostly lie in a carrier's."""
    defects = require_classes(named, dataset.classes, '--defects') or _held_by(dataset, carriers)
    if not defects:
        raise UserError(
            f'no class has most of its boxes inside those of {carriers}; '
            'name the defect classes with --defects'
        )
    if both := [name for name in defects if name in carriers]:
        raise UserError(f'{both} cannot be both a defect and its carrier')
    return defects


def _held_by(dataset: Dataset, carriers: list[str]) -> list[str]:
    votes: Counter[str] = Counter()
    for photo in dataset.photos:
        holders = [box for box in photo.boxes if box.label in carriers]
        for box in photo.boxes:
            if box.label not in carriers:
                votes[box.label] += 1 if carrier_of(box, holders) else -1
    return [name for name in dataset.classes if votes[name] > 0]

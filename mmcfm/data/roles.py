"""Which classes are defects, and which carry them."""

import math
from collections import Counter
from collections.abc import Sequence

from mmcfm.data.records import Dataset, Photo
from mmcfm.errors import UserError

Xyxy = tuple[float, ...]
INSULATOR_NAMES = ('insulator', 'insulators')


def _area(box: Xyxy) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def share_inside(inner: Xyxy, outer: Xyxy) -> float:
    """The part of one box's area that lies in another."""
    width, height = (
        min(inner[axis + 2], outer[axis + 2]) - max(inner[axis], outer[axis]) for axis in (0, 1)
    )
    return max(width, 0) * max(height, 0) / _area(inner)


def carrier_of(box: Xyxy, candidates: Sequence[Xyxy]) -> Xyxy | None:
    """Of the boxes that hold most of `box`, the one that holds it best and is smallest."""
    return max(
        (each for each in candidates if share_inside(box, each) > 0.5),
        key=lambda each: (round(share_inside(box, each), 1), -_area(each)),
        default=None,
    )


def boxes_by_role(photo: Photo, carriers: Sequence[str]) -> tuple[list[Xyxy], list[Xyxy]]:
    """The carriers to work on, and the boxes to leave alone.

    A crowd is neither. Nor is a box far larger than any carrier, such as a tower's.
    """
    own = [box.xyxy for box in photo.boxes if box.label in carriers and not box.coco.get('iscrowd')]
    limit = 2 * max(map(_area, own), default=math.inf)
    others = (box.xyxy for box in photo.boxes if box.label not in carriers)
    return own, [box for box in others if _area(box) <= limit]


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
    called = [name for name in dataset.classes if name.lower() in INSULATOR_NAMES]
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


def likely_defects(classes: Sequence[str], named: Sequence[str] = ()) -> list[str]:
    """Where only names are at hand: those named, or all but the insulator."""
    others = [name for name in classes if name.lower() not in INSULATOR_NAMES]
    return require_classes(named, classes, '--defects') or others or list(classes)


def _held_by(dataset: Dataset, carriers: list[str]) -> list[str]:
    votes: Counter[str] = Counter()
    for photo in dataset.photos:
        holders = [box.xyxy for box in photo.boxes if box.label in carriers]
        for box in photo.boxes:
            if box.label not in carriers:
                votes[box.label] += 1 if carrier_of(box.xyxy, holders) else -1
    return [name for name in dataset.classes if votes[name] > 0]

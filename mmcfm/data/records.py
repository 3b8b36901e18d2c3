"""What every label format is read into."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SPLITS = ('train', 'val', 'test')


@dataclass(frozen=True)
class Box:
    label: str
    xyxy: tuple[float, ...]  # in pixels, or in fractions of the size while `Photo.relative` is set
    coco: dict[str, Any] = field(default_factory=dict)  # further keys of its COCO record


@dataclass
class Photo:
    path: Path
    boxes: list[Box] = field(default_factory=list)
    split: str | None = None
    size_wh: tuple[int, int] | None = None  # as the labels record it, until checked
    relative: bool = False
    name: str = ''  # the `file_name` under images/
    notes: dict[str, Any] = field(default_factory=dict)  # further keys of its COCO record
    # What checking finds in its file:
    orientation: int = 1
    resave_as: str | None = None
    print: Any = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Problem:
    file: str
    cause: str
    action: str


@dataclass
class Dataset:
    classes: list[str]
    photos: list[Photo]
    root: Path | None = None  # what names are relative to, where the format says
    problems: list[Problem] = field(default_factory=list)
    split_places: dict[Path, str] = field(default_factory=dict)  # folders and lists that it names


def distinct(boxes: Iterable[Box]) -> list[Box]:
    """Without repeats, such as those of a label file that lies in two folders."""
    return list({(box.label, box.xyxy): box for box in boxes}.values())


def finite_numbers(values: Iterable[Any]) -> tuple[float, ...]:
    numbers = tuple(float(value) for value in values)
    if not all(map(math.isfinite, numbers)):
        raise ValueError(f'{numbers} is not finite')
    return numbers

"""YOLO: a text file for each photo, with coordinates in fractions of its size."""

import os
from collections.abc import Iterator
from pathlib import Path

import yaml

from mmcfm.data.layout import (
    PhotoIndex,
    parts_of,
    photos_among,
    split_named,
    split_of_folder,
    with_suffix,
)
from mmcfm.data.records import SPLITS, Box, Dataset, Photo, Problem, distinct, finite_numbers
from mmcfm.data.text import composed, read_lines, read_text
from mmcfm.errors import UserError

INDEX = 'data.yaml'
_MAX_NAMELESS = 10_000
_MAX_DEPTH = 20  # of the part of a split's path that is looked for


def read(folder: Path, files: list[Path]) -> Dataset | None:
    """None if no text file shares its name with a photo."""
    paths = photos_among(files)
    index = PhotoIndex(paths)
    pairs = {file: index.photo_of(file) for file in with_suffix(files, '.txt')}
    if not any(pairs.values()):
        return None
    index_file, settings, names = _index(files)
    names = {number: composed(name.strip()) for number, name in names.items()}
    photos = {
        path: Photo(path, split=split_of_folder(path, folder), relative=True) for path in paths
    }
    label_folders = {file.parent for file, path in pairs.items() if path}
    problems = []
    for file, path in pairs.items():
        if path:
            photos[path].boxes = distinct(photos[path].boxes + _boxes(file, names))
        elif file.parent in label_folders and file.stem != 'classes' and not split_named(file.stem):
            problems.append(Problem(str(file), 'no photo has this name', 'label skipped'))
    used = {box.label for photo in photos.values() for box in photo.boxes}
    # Unused numbers count too, so that writing YOLO again renumbers nothing.
    numbers = range(0 if names else max(map(int, used), default=-1) + 1)
    classes = list(dict.fromkeys(names.values() or map(str, numbers)))
    dataset = Dataset(classes, list(photos.values()), problems=problems)
    _find_splits(dataset, index_file, settings, folder, files)
    return dataset


def _find_splits(
    dataset: Dataset, index: Path, settings: dict, folder: Path, files: list[Path]
) -> None:
    """A path may be another machine's, so its longest tail that lies in `folder` counts."""
    folders = {up for each in {file.parent for file in files} for up in (each, *each.parents)}
    known = {composed(str(each)): each for each in (*folders, *with_suffix(files, '.txt'))}
    root = settings['path'] if isinstance(settings.get('path'), str) else ''
    places: dict[Path, str] = {}
    for split in SPLITS:
        entries = settings.get(split, [])
        for entry in entries if isinstance(entries, list) else [entries]:
            if not isinstance(entry, str) or entry in ('', '~', 'null'):
                continue
            parts = parts_of(f'./{root}/{entry}')[-_MAX_DEPTH:]
            tails = (Path(*parts[start:]) for start in range(len(parts)))
            found = (
                composed(str(base / tail)) for tail in tails for base in (index.parent, folder)
            )
            if not (place := next(filter(None, map(known.get, found)), None)):
                dataset.problems.append(Problem(str(index), f'{entry} is not here', 'not used'))
            elif split == 'train' or any(place not in each.path.parents for each in dataset.photos):
                places.setdefault(place, split)
    if {*places.values()} - {'train'}:  # `val` often just repeats `train`
        dataset.split_places = places


def _index(files: list[Path]) -> tuple[Path, dict, dict[int, str]]:
    """The file that names the classes, its other settings, and the names."""
    for file in with_suffix(files, '.yaml', '.yml'):
        try:
            # BaseLoader keeps every scalar as text: a class may be called `no` or `007`.
            settings = yaml.load(read_text(file), yaml.BaseLoader)
            names = settings.get('names') if isinstance(settings, dict) else None
            names = dict(enumerate(names)) if isinstance(names, list) else names
            if isinstance(names, dict):
                if not all(isinstance(name, str) and name.strip() for name in names.values()):
                    raise ValueError('each must be a word')
                return file, settings, dict(sorted((int(key), names[key]) for key in names))
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            raise UserError(f'{file}: cannot read the class names ({error})') from error
    for file in files:
        if file.name == 'classes.txt' or file.suffix == '.names':
            return file, {}, dict(enumerate(read_lines(file)))
    return Path(), {}, {}


def _boxes(file: Path, names: dict[int, str]) -> list[Box]:
    boxes = []
    for number, row in enumerate(read_text(file).splitlines(), 1):
        if row.strip():
            try:
                boxes.append(_box(row, names))
            except ValueError as error:
                raise UserError(f'{file}, line {number}: {error}') from error
    return boxes


def _box(row: str, names: dict[int, str]) -> Box:
    index, *values = finite_numbers(row.split())
    if not index.is_integer() or int(index) not in (names or range(_MAX_NAMELESS)):
        known = list(names) or f'0 to {_MAX_NAMELESS - 1}'
        raise ValueError(f'class {index:g} is not one of the class numbers {known}')
    if len(values) == 4:
        x, y, width, height = values
        xyxy = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    elif len(values) >= 6 and len(values) % 2 == 0:
        xs, ys = values[::2], values[1::2]
        xyxy = (min(xs), min(ys), max(xs), max(ys))
    else:
        raise ValueError(
            f'expected a class and then a box or a polygon, got {len(values) + 1} numbers'
        )
    if max(values) > 2:
        raise ValueError(f'coordinates must be fractions of the size, got {max(values):g}')
    return Box(names.get(int(index), str(int(index))), xyxy)


def files(classes: list[str], photos: list[Photo]) -> Iterator[tuple[str, bytes]]:
    """The names and contents of the label files. `val` is left empty: these are training images."""
    numbers = {name: number for number, name in enumerate(classes)}
    for photo in photos:
        width, height = photo.size_wh or (1, 1)
        rows = [
            f'{numbers[box.label]} {(x1 + x2) / 2 / width:.8f} {(y1 + y2) / 2 / height:.8f} '
            f'{(x2 - x1) / width:.8f} {(y2 - y1) / height:.8f}\n'
            for box in photo.boxes
            for x1, y1, x2, y2 in [box.xyxy]
        ]
        yield f'labels/{os.path.splitext(photo.name)[0]}.txt', ''.join(rows).encode()
    settings = dict(train='images', val=None, nc=len(classes), names=classes)
    yield INDEX, yaml.safe_dump(settings, allow_unicode=True, sort_keys=False).encode()

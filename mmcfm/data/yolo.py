"""YOLO: a text file for each photo, with coordinates in fractions of its size."""

from pathlib import Path

import yaml

from mmcfm.data.layout import PhotoIndex, photos_among, split_named, split_of_folder, with_suffix
from mmcfm.data.records import Box, Dataset, Photo, Problem, finite_numbers
from mmcfm.data.text import read_text
from mmcfm.errors import UserError


def read(folder: Path, files: list[Path]) -> Dataset | None:
    """None if no text file shares its name with a photo."""
    paths = photos_among(files)
    index = PhotoIndex(paths)
    pairs = {file: index.photo_of(file) for file in with_suffix(files, '.txt')}
    if not any(pairs.values()):
        return None
    names = _class_names(files)
    photos = {
        path: Photo(path, split=split_of_folder(path, folder), relative=True) for path in paths
    }
    label_folders = {file.parent for file, path in pairs.items() if path}
    problems = []
    for file, path in pairs.items():
        if path:
            photos[path].boxes += [
                box for box in _boxes(file, names) if box not in photos[path].boxes
            ]
        elif file.parent in label_folders and file.stem != 'classes' and not split_named(file.stem):
            problems.append(Problem(str(file), 'no photo has this name', 'label skipped'))
    used = {box.label for photo in photos.values() for box in photo.boxes}
    classes = list(dict.fromkeys(names.values())) or sorted(used, key=int)
    return Dataset(classes, list(photos.values()), problems=problems)


def _class_names(files: list[Path]) -> dict[int, str]:
    for file in with_suffix(files, '.yaml', '.yml'):
        try:
            # BaseLoader keeps every scalar as text: a class may be called `no` or `007`.
            settings = yaml.load(read_text(file), yaml.BaseLoader)
            names = settings.get('names') if isinstance(settings, dict) else None
            if isinstance(names, dict):
                return dict(sorted((int(number), str(name)) for number, name in names.items()))
        except (yaml.YAMLError, ValueError) as error:
            raise UserError(f'{file}: cannot read the class names ({error})') from error
        if isinstance(names, list):
            return dict(enumerate(map(str, names)))
    for file in files:
        if file.name == 'classes.txt' or file.suffix == '.names':
            return dict(enumerate(filter(None, map(str.strip, read_text(file).splitlines()))))
    return {}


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
    if index < 0 or not index.is_integer() or (names and index not in names):
        raise ValueError(
            f'class {index:g} is not one of the class numbers {list(names) or "0, 1, ..."}'
        )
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

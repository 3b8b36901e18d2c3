"""COCO, read and written."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from mmcfm.data.images import SUFFIXES
from mmcfm.data.layout import list_files, photos_among, split_named, split_of_folder
from mmcfm.data.records import SPLITS, Box, Dataset, Photo, Problem, distinct, finite_numbers
from mmcfm.data.text import composed, read_json
from mmcfm.errors import UserError


def read(folder: Path, files: list[Path]) -> Dataset | None:
    """None if no file is COCO. Where some files are named after a split, only those are read."""
    documents = {file: read_json(file) for file in files}
    splits = {
        file: _split_of(file, folder)
        for file, document in documents.items()
        if isinstance(document, dict) and 'images' in document
    }
    if not splits:
        return None
    dataset, roots, categories = Dataset([], []), [], []
    for file, split in splits.items():
        if split is None and any(splits.values()):
            dataset.problems.append(Problem(str(file), 'named after no split', 'file skipped'))
            continue
        if len(splits) > 1 and info(documents[file], 'copy_of'):
            continue
        try:
            roots.append(_image_folder(file, documents[file]['images']))
            _add(dataset, file, documents[file], roots[-1], split)
            categories += documents[file]['categories']
        except KeyError as error:
            raise UserError(f'{file}: not valid COCO: a record has no {error}') from error
        except (AttributeError, TypeError, ValueError) as error:
            raise UserError(f'{file}: not valid COCO: {error}') from error
    dataset.root = Path(os.path.commonpath(roots))
    _drop_repeats(dataset)
    _drop_non_classes(dataset, categories)
    return dataset


def _drop_non_classes(dataset: Dataset, categories: list[dict]) -> None:
    """An exporter's root category or background is no class, unless a box has it."""
    parents = {
        str(each.get('supercategory'))
        for each in categories
        if each.get('supercategory') != each['name']
    }
    if used := {box.label for photo in dataset.photos for box in photo.boxes}:
        unused = {*parents, '_background_', '__background__'} - used
        dataset.classes = [name for name in dataset.classes if name not in unused]


def info(document: dict, key: str) -> Any:
    """What `prepare` noted. `copy_of` is the split repeated for want of photos of its own."""
    notes = document.get('info')
    return notes.get(key) if isinstance(notes, dict) else None


def _split_of(file: Path, folder: Path) -> str | None:
    words = map(split_named, reversed(re.split(r'[_.\- ]', file.stem)))
    return next(filter(None, words), None) or split_of_folder(file, folder)


def _class_name(category: dict) -> str:
    name = '' if category['name'] is None else composed(str(category['name']).strip())
    if not name:
        raise ValueError(f'category {category["id"]} has an empty name')
    return name


def _id(value: Any) -> str:
    """1, 1.0, "1" and [1] are one id."""
    if isinstance(value, list):
        if len(value) != 1:
            raise ValueError(f'an id has to be a single one, got {value}')
        value = value[0]
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _file_name(record: dict) -> str:
    return record['file_name'].replace('\\', '/')


def _image_folder(file: Path, records: list[dict]) -> Path:
    """Of the places where exports put the photos, the one that holds the most."""
    subset = file.stem.rpartition('_')[2]  # instances_train2017.json -> train2017
    inside = ('images', f'images/{subset}', subset, f'{subset}/images', 'JPEGImages', 'data', '')
    places = [base / folder for base in (file.parent, file.parent.parent) for folder in inside]
    sample = records[:: len(records) // 200 + 1]
    names = [_file_name(record) for record in sample]

    def held(place: Path) -> tuple[int, int, bool]:
        found = (
            sum((place / name).is_file() for name in each)
            for each in (names, map(os.path.basename, names))
        )
        return next(found), next(found), place.is_dir()

    return max(places, key=held)


def _add(dataset: Dataset, file: Path, document: dict, root: Path, split: str | None) -> None:
    labels = {_id(category['id']): _class_name(category) for category in document['categories']}
    dataset.classes = list(dict.fromkeys([*dataset.classes, *labels.values()]))
    photos = {}
    for record in document['images']:
        if _id(record['id']) in photos:
            raise ValueError(f'two images have the id {record["id"]}')
        width, height = (
            round(side)
            for side in finite_numbers(record.get(key) or 0 for key in ('width', 'height'))
        )
        photos[_id(record['id'])] = Photo(
            Path(os.path.normpath(root / _file_name(record))),
            split=split,
            size_wh=(width, height) if width and height else None,
            notes=_origin(record),
        )
    for record in document.get('annotations') or []:
        image, category = _id(record['image_id']), _id(record['category_id'])
        if category not in labels:
            raise ValueError(f'an annotation has category_id {category}, which is not listed')
        if image not in photos:
            dataset.problems.append(
                Problem(str(file), f'no image has the id {image}', 'box skipped')
            )
            continue
        photos[image].boxes.append(_box(labels[category], record))
    dataset.problems += _find_moved(list(photos.values()), root)
    dataset.photos += photos.values()


def _origin(record: dict) -> dict[str, str]:
    """Of a generated image. Other programs use `source` for such things as a camera's name."""
    origin = {key: str(record[key]) for key in ('source', 'source_sha256') if record.get(key)}
    named = os.path.splitext(origin.get('source', ''))[1].lower() in SUFFIXES
    return origin if named or 'source_sha256' in origin else {}


def _box(label: str, record: dict) -> Box:
    mask = record.get('segmentation') or None
    if isinstance(mask, list) and not isinstance(mask[0], list):
        mask = [mask]
    mask = [each for each in mask if each] if isinstance(mask, list) else mask
    extras = dict(segmentation=mask, area=mask and float(record.get('area') or 0))
    extras |= {key: int(record.get(key) or 0) for key in ('iscrowd', 'ignore')}
    extras = {
        key: value for key, value in (extras | dict(painted=record.get('painted'))).items() if value
    }
    if not record.get('bbox') and mask and isinstance(mask, list):
        points = finite_numbers(value for polygon in mask for value in polygon)
        xs, ys = points[::2], points[1::2]
        return Box(label, (min(xs), min(ys), max(xs), max(ys)), extras)
    if len(record['bbox']) != 4:
        raise ValueError(f'a bbox needs four numbers, got {record["bbox"]}')
    x, y, w, h = finite_numbers(record['bbox'])
    return Box(label, (x, y, x + w, y + h), extras)


def _find_moved(photos: list[Photo], root: Path) -> list[Problem]:
    """Follow a path with another machine's folders in front, or in another spelling.

    The photo must lie in `root` under the rest of that path, and no other record may claim it.
    """
    lost = [photo for photo in photos if not photo.path.is_file()]
    if not lost:
        return []
    unclaimed = {*photos_among(list_files(root))} - {photo.path for photo in photos}
    known = {Path(composed(str(path.relative_to(root)))).parts: path for path in unclaimed}
    matches = []
    for photo in lost:
        parts = Path(composed(str(photo.path))).parts
        tails = (parts[start:] for start in range(len(parts)))
        matches.append(next((known[tail] for tail in tails if tail in known), None))
    claims, problems = Counter(matches), []
    for photo, path in zip(lost, matches, strict=True):
        if path and claims[path] == 1:
            if composed(str(path)) != composed(str(photo.path)):
                problems.append(
                    Problem(str(path), 'its record gives another path', 'found by its name')
                )
            photo.path = path
    return problems


def _drop_repeats(dataset: Dataset) -> None:
    """Keep one record of each photo: a held-out one over a training one, with all their boxes."""
    kept: dict[Path, Photo] = {}
    for photo in sorted(dataset.photos, key=lambda photo: photo.split not in SPLITS[1:]):
        first = kept.setdefault(photo.path, photo)
        if first is not photo:
            first.boxes = distinct(first.boxes + photo.boxes)
            action = (
                f'kept in {first.split} only' if first.split != photo.split else 'records merged'
            )
            dataset.problems.append(Problem(str(photo.path), 'listed twice', action))
    dataset.photos = list(kept.values())


def bbox(xyxy: tuple[float, ...]) -> list[float]:
    x1, y1, x2, y2 = xyxy
    return [round(value, 3) for value in (x1, y1, x2 - x1, y2 - y1)]


def document(classes: list[str], photos: list[Photo], **notes: Any) -> dict:
    """Checked photos as a COCO document. Ids count from 1, since COCOeval takes 0 for no match."""
    ids = {name: number for number, name in enumerate(classes, 1)}
    images, annotations = [], []  # type: list[dict], list[dict]
    for image_id, photo in enumerate(photos, 1):
        width, height = photo.size_wh or (0, 0)
        images.append(
            dict(id=image_id, file_name=photo.name, width=width, height=height, **photo.notes)
        )
        for box in photo.boxes:
            xywh = bbox(box.xyxy)
            record = dict(
                id=len(annotations) + 1, image_id=image_id, category_id=ids[box.label], bbox=xywh
            )
            annotations.append(
                record | dict(area=round(xywh[2] * xywh[3], 3), iscrowd=0) | box.coco
            )
    categories = [dict(id=number, name=name) for name, number in ids.items()]
    return dict(info=notes, categories=categories, images=images, annotations=annotations)

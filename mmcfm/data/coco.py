"""COCO, read and written."""

import os
import re
from pathlib import Path
from typing import Any

from mmcfm.data.layout import split_named, split_of_folder
from mmcfm.data.records import SPLITS, Box, Dataset, Photo, Problem, finite_numbers
from mmcfm.data.text import read_json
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
    dataset, roots = Dataset([], []), []
    for file, split in splits.items():
        if split is None and any(splits.values()):
            dataset.problems.append(Problem(str(file), 'named after no split', 'file skipped'))
            continue
        if len(splits) > 1 and copy_of(documents[file]):
            continue
        try:
            roots.append(_image_folder(file, documents[file]['images']))
            _add(dataset, file, documents[file], roots[-1], split)
        except KeyError as error:
            raise UserError(f'{file}: not valid COCO: a record has no {error}') from error
        except (AttributeError, TypeError, ValueError) as error:
            raise UserError(f'{file}: not valid COCO: {error}') from error
    dataset.root = Path(os.path.commonpath(roots))
    _drop_repeats(dataset)
    return dataset


def copy_of(document: dict) -> str | None:
    """The split that this one repeats, if `prepare` wrote it for want of photos of its own."""
    info = document.get('info')
    return info.get('copy_of') if isinstance(info, dict) else None


def _split_of(file: Path, folder: Path) -> str | None:
    words = map(split_named, reversed(re.split(r'[_.\- ]', file.stem)))
    return next(filter(None, words), None) or split_of_folder(file, folder)


def _class_name(category: dict) -> str:
    name = '' if category['name'] is None else str(category['name']).strip()
    if not name:
        raise ValueError(f'category {category["id"]} has an empty name')
    return name


def _file_name(record: dict) -> str:
    return record['file_name'].replace('\\', '/')


def _image_folder(file: Path, records: list[dict]) -> Path:
    """Of the places where exports put the photos, the one that holds the most."""
    subset = file.stem.rpartition('_')[2]  # instances_train2017.json -> train2017
    inside = ('images', f'images/{subset}', subset, f'{subset}/images', 'JPEGImages', 'data', '')
    places = [base / folder for base in (file.parent, file.parent.parent) for folder in inside]
    sample = records[:: len(records) // 200 + 1]
    return max(
        places, key=lambda place: sum((place / _file_name(record)).is_file() for record in sample)
    )


def _add(dataset: Dataset, file: Path, document: dict, root: Path, split: str | None) -> None:
    labels = {str(category['id']): _class_name(category) for category in document['categories']}
    dataset.classes = list(dict.fromkeys([*dataset.classes, *labels.values()]))
    photos = {}
    for record in document['images']:
        if str(record['id']) in photos:
            raise ValueError(f'two images have the id {record["id"]}')
        width, height = int(record.get('width') or 0), int(record.get('height') or 0)
        photos[str(record['id'])] = Photo(
            Path(os.path.normpath(root / _file_name(record))),
            split=split,
            size_wh=(width, height) if width and height else None,
            notes={key: record[key] for key in ('source', 'source_sha256') if key in record},
        )
    for record in document.get('annotations', []):
        image, category = str(record['image_id']), str(record['category_id'])
        if category not in labels:
            raise ValueError(f'an annotation has category_id {category}, which is not listed')
        if image not in photos:
            dataset.problems.append(
                Problem(str(file), f'no image has the id {image}', 'box skipped')
            )
            continue
        if len(record['bbox']) != 4:
            raise ValueError(f'a bbox needs four numbers, got {record["bbox"]}')
        x, y, w, h = finite_numbers(record['bbox'])
        kept = ('segmentation', 'area', 'iscrowd') if record.get('segmentation') else ('iscrowd',)
        extras = {key: record[key] for key in (*kept, 'painted') if record.get(key)}
        photos[image].boxes.append(Box(labels[category], (x, y, x + w, y + h), extras))
    dataset.photos += photos.values()


def _drop_repeats(dataset: Dataset) -> None:
    """Keep one record of each photo: a held-out one over a training one, with all their boxes."""
    kept: dict[Path, Photo] = {}
    for photo in sorted(dataset.photos, key=lambda photo: photo.split not in SPLITS[1:]):
        first = kept.setdefault(photo.path, photo)
        if first is not photo:
            first.boxes += [box for box in photo.boxes if box not in first.boxes]
            action = (
                f'kept in {first.split} only' if first.split != photo.split else 'records merged'
            )
            dataset.problems.append(Problem(str(photo.path), 'listed twice', action))
    dataset.photos = list(kept.values())


def bbox(xyxy: tuple[float, ...]) -> list[float]:
    x1, y1, x2, y2 = xyxy
    return [round(value, 3) for value in (x1, y1, x2 - x1, y2 - y1)]


def document(classes: list[str], photos: list[Photo], **info: Any) -> dict:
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
    return dict(info=info, categories=categories, images=images, annotations=annotations)

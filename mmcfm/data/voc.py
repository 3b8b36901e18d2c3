"""Pascal VOC. Several XML files may describe one photo, as in CPLID."""

import os
from collections.abc import Iterator
from pathlib import Path

from lxml import etree
from lxml.builder import E

from mmcfm.data.layout import PhotoIndex, photos_among, split_of_folder, with_suffix
from mmcfm.data.records import Box, Dataset, Photo, Problem, distinct, finite_numbers
from mmcfm.data.text import composed, read_bytes
from mmcfm.errors import UserError

INDEX = 'ImageSets/Main/train.txt'
_CORNERS = ('xmin', 'ymin', 'xmax', 'ymax')


def read(folder: Path, files: list[Path]) -> Dataset | None:
    """None if no file is a VOC annotation."""
    paths = photos_among(files)
    index = PhotoIndex(paths)
    photos: dict[Path, Photo] = {}
    problems = []
    for file in with_suffix(files, '.xml'):
        annotation = _parse(file)
        if annotation.tag != 'annotation':
            continue
        path = index.photo_of(file)
        if path is None:
            problems.append(Problem(str(file), 'no photo has this name', 'label skipped'))
            continue
        photo = photos.setdefault(path, Photo(path, split=split_of_folder(path, folder)))
        boxes, size_wh = _contents(annotation, file)
        photo.size_wh = photo.size_wh or size_wh
        photo.boxes = distinct(photo.boxes + boxes)
    if not photos and not problems:
        return None
    # An XML file without objects marks a background. No file at all means not yet labelled.
    problems += [
        Problem(str(path), 'no XML file has this name', 'photo skipped')
        for path in paths
        if path not in photos
    ]
    classes = sorted({box.label for photo in photos.values() for box in photo.boxes})
    return Dataset(classes, list(photos.values()), problems=problems)


def _parse(file: Path) -> etree._Element:
    try:
        return etree.fromstring(
            read_bytes(file).lstrip(), etree.XMLParser(resolve_entities=False, remove_comments=True)
        )
    except etree.XMLSyntaxError as error:
        raise UserError(f'{file}: not valid XML ({error.msg})') from error


def _contents(annotation: etree._Element, file: Path) -> tuple[list[Box], tuple[int, int] | None]:
    boxes = []
    for item in annotation.iterfind('object'):
        where = f'{file}, line {item.sourceline}'
        if next(item.iter(etree.Entity), None) is not None:
            raise UserError(f'{where}: an object uses an XML entity, and those are not expanded')
        label = composed(item.findtext('name', '').strip())
        if not label:
            raise UserError(f'{where}: an object has no <name>')
        corners = [item.findtext(f'bndbox/{tag}') for tag in _CORNERS]
        try:
            boxes.append(Box(label, finite_numbers(corners)))
        except (TypeError, ValueError) as error:
            raise UserError(f'{where}: <bndbox> needs four numbers, got {corners}') from error
    try:
        width, height = finite_numbers(
            annotation.findtext(f'size/{tag}') for tag in ('width', 'height')
        )
    except (TypeError, ValueError):
        return boxes, None  # the size is optional: the photo has it
    return boxes, (round(width), round(height)) if width and height else None


def files(classes: list[str], photos: list[Photo]) -> Iterator[tuple[str, bytes]]:
    """The names and contents of the label files. A crowd is marked `difficult`."""
    stems = [os.path.splitext(photo.name)[0] for photo in photos]
    for stem, photo in zip(stems, photos, strict=True):
        width, height = photo.size_wh or (0, 0)
        try:
            annotation = E.annotation(
                E.folder('images'),
                E.filename(photo.name),
                E.size(E.width(str(width)), E.height(str(height)), E.depth('3')),
                *map(_object, photo.boxes),
            )
        except ValueError as error:
            raise UserError(f'{photo.name}: XML cannot hold this name or its classes') from error
        yield (
            f'Annotations/{stem}.xml',
            etree.tostring(annotation, encoding='utf-8', pretty_print=True),
        )
    yield INDEX, ''.join(f'{stem}\n' for stem in stems).encode()


def _object(box: Box) -> etree._Element:
    """In whole pixels, which many readers insist on, unless that would leave no box."""
    x1, y1, x2, y2 = whole = [round(value) for value in box.xyxy]
    corners = whole if x1 < x2 and y1 < y2 else [round(value, 3) for value in box.xyxy]
    return E.object(
        E.name(box.label),
        E.difficult(str(box.coco.get('iscrowd', 0))),
        E.bndbox(*(E(tag, str(value)) for tag, value in zip(_CORNERS, corners, strict=True))),
    )

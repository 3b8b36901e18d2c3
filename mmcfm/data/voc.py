"""Pascal VOC. Several XML files may describe one photo, as in CPLID."""

from pathlib import Path

from lxml import etree

from mmcfm.data.layout import PhotoIndex, photos_among, split_of_folder, with_suffix
from mmcfm.data.records import Box, Dataset, Photo, Problem, finite_numbers
from mmcfm.errors import UserError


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
        photo.boxes += [box for box in boxes if box not in photo.boxes]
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
        return etree.fromstring(file.read_bytes().lstrip(), etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError as error:
        raise UserError(f'{file}: not valid XML ({error.msg})') from error


def _contents(annotation: etree._Element, file: Path) -> tuple[list[Box], tuple[int, int] | None]:
    boxes = []
    for item in annotation.iterfind('object'):
        where = f'{file}, line {item.sourceline}'
        label = item.findtext('name', '').strip()
        if not label:
            raise UserError(f'{where}: an object has no <name>')
        corners = [item.findtext(f'bndbox/{tag}') for tag in ('xmin', 'ymin', 'xmax', 'ymax')]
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

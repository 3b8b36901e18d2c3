"""A prepared folder: COCO split files beside images/, which the hosts' loaders read directly."""

import logging
from dataclasses import dataclass
from pathlib import Path

from mmcfm.data import coco, images
from mmcfm.data.text import read_json
from mmcfm.errors import UserError

FALLBACK = dict(val='test', test='val')
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Split:
    file: Path
    classes: tuple[str, ...]  # in the file's order, which is how MMDetection numbers them
    records: list[dict]
    copy_of: str | None
    not_for_training: list[str] | None  # digests of source photos that are not here as they were
    tile: int | None

    @property
    def images(self) -> Path:
        return self.file.parent / 'images'


def _open(file: Path) -> Split:
    document = read_json(file)
    try:
        classes = tuple(category['name'] for category in document['categories'])
        notes = (coco.info(document, key) for key in ('copy_of', 'not_for_training', 'tile'))
        split = Split(file.absolute(), classes, document['images'], *notes)
        paths = [split.images / record['file_name'] for record in split.records]
    except (KeyError, TypeError) as error:
        raise UserError(f'{file}: not valid COCO; make the folder with `mmcfm prepare`') from error
    if not paths:
        raise UserError(f'{file}: lists no images')
    if absent := next((path for path in paths if not path.is_file()), None):
        raise UserError(f'{file}: lists {absent}, which does not exist')
    return split


def open_split(folder: Path, name: str) -> Split:
    """A missing val or test falls back to the other, and says so."""
    present = [each for each in (name, FALLBACK.get(name)) if (folder / f'{each}.json').is_file()]
    if not present:
        raise UserError(f'{folder}: no {name}.json here; make the folder with `mmcfm prepare`')
    split = _open(folder / f'{present[0]}.json')
    if (actual := split.copy_of or present[0]) != name:
        log.warning('%s has no %s photos of its own: using %s', folder, name, actual)
    return split


def require_same_classes(split: Split, other: Split) -> None:
    if split.classes != other.classes:
        raise UserError(
            f'{other.file}: its classes {list(other.classes)} differ, in names or in order, '
            f'from {list(split.classes)} in {split.file}'
        )


def open_extra(folder: Path, data: Path) -> Split:
    """An `augment` output, unless made from a photo that `data` holds out, under any name."""
    if not (folder / 'annotations.json').is_file():
        raise UserError(
            f'{folder}: no annotations.json here, so it is not a finished `mmcfm augment` output'
        )
    extra = _open(folder / 'annotations.json')
    sources = {record.get(key) for record in extra.records for key in ('source', 'source_sha256')}
    held_out = (data / f'{name}.json' for name in FALLBACK)
    for split in map(_open, filter(Path.is_file, held_out)):
        require_same_classes(split, extra)
        for name in (record['file_name'] for record in split.records):
            if name in sources or images.digest(split.images / name) in sources:
                raise UserError(
                    f'{folder}: made from {name}, which {split.file} holds out; '
                    'augment the train split only'
                )
    barred = set(open_split(data, 'train').not_for_training or ())
    if record := next(
        (each for each in extra.records if each.get('source_sha256') in barred), None
    ):
        raise UserError(
            f'{folder}: made from {record.get("source")}, which {data} keeps out of training; '
            'augment the prepared folder, not its source'
        )
    return extra

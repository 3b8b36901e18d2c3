"""VOC, COCO or YOLO in; a prepared folder out."""

import logging
from collections import Counter
from pathlib import Path

from mmcfm.data import coco, output, source, splits
from mmcfm.data.prepared import FALLBACK
from mmcfm.data.records import SPLITS, Dataset
from mmcfm.errors import UserError
from mmcfm.jobs.terminal import print_problems, print_table, progress

log = logging.getLogger(__name__)


def prepare(src: Path, out: Path, *, lists: Path | None = None, seed: int = 0) -> Dataset:
    """Write `out`/{train,val,test}.json, images/ and problems.json, and return what they hold."""
    dataset = source.read(src)
    if not any(photo.boxes for photo in dataset.photos):
        raise UserError(f'{src}: no VOC, COCO or YOLO boxes found')
    splits.follow_source(dataset, src, lists)
    dataset = source.check(dataset)
    _complete_splits(dataset, src, seed)

    settings = dict(command='prepare', dataset=output.fingerprint(dataset))
    output.claim(out, settings, source=src, last=tuple(f'{split}.json' for split in SPLITS))
    for photo in progress(dataset.photos, 'Copying', len(dataset.photos)):
        output.write_bytes(out / 'images' / photo.name, photo.path.read_bytes())
    output.write_problems(out, dataset.problems)
    photos = {
        split: [photo for photo in dataset.photos if photo.split == split] for split in SPLITS
    }
    for split in reversed(SPLITS):  # train.json comes last: nothing trains on an unfinished folder
        if photos[split]:
            document = coco.document(dataset.classes, photos[split])
        else:
            other = FALLBACK[split]
            log.warning('No %s photos: %s.json repeats %s', split, split, other)
            document = coco.document(dataset.classes, photos[other], copy_of=other)
        output.write_json(out / f'{split}.json', document)
    return dataset


def _complete_splits(dataset: Dataset, src: Path, seed: int) -> None:
    """Draw the splits if the source has a single one or none."""
    if len({photo.split for photo in dataset.photos}) == 1:
        if dataset.photos[0].split:
            log.warning('Every photo is in %s: splitting them 70/20/10', dataset.photos[0].split)
        groups: dict[str, list] = {}
        for photo in dataset.photos:  # generated images stay with the others from their source
            groups.setdefault(str(photo.notes.get('source', photo.name)), []).append(photo)
        splits.draw(list(groups.values()), seed)
    present = {photo.split for photo in dataset.photos}
    if 'train' not in present:
        raise UserError(f'{src}: no photo is in the train split')
    if present == {'train'}:
        raise UserError(f'{src}: too few photos to hold any out')


def print_summary(dataset: Dataset, out: Path) -> None:
    rows = []
    for split in SPLITS:
        photos = [photo for photo in dataset.photos if photo.split == split]
        counts = Counter(box.label for photo in photos for box in photo.boxes)
        rows.append([split, len(photos), *(counts[name] for name in dataset.classes)])
    print_table(['split', 'photos', *dataset.classes], rows)
    print_problems(dataset.problems, out)
    print(f'Prepared {out}')

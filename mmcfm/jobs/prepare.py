"""VOC, COCO or YOLO in; a prepared folder out."""

import filecmp
import logging
from collections import Counter
from pathlib import Path

from mmcfm.data import checking, coco, groups, images, output, source, splits
from mmcfm.data.prepared import FALLBACK
from mmcfm.data.records import SPLITS, Dataset, Photo
from mmcfm.errors import UserError
from mmcfm.jobs.terminal import print_problems, print_table, progress

log = logging.getLogger(__name__)


def prepare(
    src: Path,
    out: Path,
    *,
    lists: Path | None = None,
    seed: int = 0,
    group_by: str = 'twins',
    strict: bool = False,
) -> Dataset:
    """Write `out`/{train,val,test}.json, images/ and problems.json, and return what they hold."""
    output.require_usable(out, src)
    dataset = source.read(src)
    if not any(photo.boxes for photo in dataset.photos):
        raise UserError(f'{src}: no VOC, COCO or YOLO boxes found')
    splits.follow_source(dataset, src, lists)
    dataset = checking.check(dataset, strict=strict, prints=group_by != 'none')
    left_out = _complete_splits(dataset, src, seed, group_by)

    settings = dict(command='prepare', dataset=output.fingerprint(dataset))
    output.claim(out, settings, source=src, last=tuple(f'{split}.json' for split in SPLITS))
    for photo in progress(dataset.photos, 'Copying', len(dataset.photos)):
        _copy(photo, out / 'images' / photo.name)
    output.write_problems(out, dataset.problems)
    photos = {
        split: [photo for photo in dataset.photos if photo.split == split] for split in SPLITS
    }
    # So that `--extra` can refuse images made from the source's own copies of these.
    unseen = [*left_out, *(each for each in photos['val'] + photos['test'] if each.resave_as)]
    info = dict(not_for_training=[images.digest(photo.path) for photo in unseen]) if unseen else {}
    for split in reversed(SPLITS):  # train.json comes last: nothing trains on an unfinished folder
        if photos[split]:
            document = coco.document(
                dataset.classes, photos[split], **info if split == 'train' else {}
            )
        else:
            other = FALLBACK[split]
            log.warning('No %s photos: %s.json repeats %s', split, split, other)
            document = coco.document(dataset.classes, photos[other], copy_of=other)
        output.write_json(out / f'{split}.json', document)
    return dataset


def _copy(photo: Photo, target: Path) -> None:
    if photo.resave_as:
        rgb, kind = images.read_rgb(photo.path), photo.resave_as.replace('GIF', 'PNG')
        output.write_bytes(target, images.encode(rgb, kind, lossless=True, compress_level=1))
    elif not (target.is_file() and filecmp.cmp(photo.path, target, shallow=False)):
        output.write_bytes(target, photo.path.read_bytes())


def _complete_splits(dataset: Dataset, src: Path, seed: int, group_by: str) -> list[Photo]:
    """Draw the splits if the source has a single one or none. Gives the photos left out."""
    left_out = []
    cure = 'To split such photos anyway, give --group-by none'
    if len({photo.split for photo in dataset.photos}) == 1:
        if dataset.photos[0].split:
            log.warning('Every photo is in %s: splitting them 70/20/10', dataset.photos[0].split)
        found = groups.find(dataset.photos, group_by)
        if len(found) == 1 and len(dataset.photos) > 1 and group_by != 'none':
            raise UserError(f'{src}: by --group-by {group_by}, its photos are one group. {cure}')
        if together := [len(group) for group in found if len(group) > 1]:
            counts = sum(together), len(together), max(together)
            log.warning('Kept together: %d photos in %d groups, of up to %d', *counts)
        groups.draw(found, seed)
    else:
        left_out = groups.leave_out_leaks(dataset, group_by)
    present = {photo.split for photo in dataset.photos}
    if 'train' not in present and left_out:
        raise UserError(f'{src}: every training photo belongs with a held-out one. {cure}')
    if 'train' not in present:
        raise UserError(f'{src}: no photo is in the train split')
    if present == {'train'}:
        raise UserError(f'{src}: too few photos to hold any out')
    return left_out


def print_summary(dataset: Dataset, out: Path) -> None:
    rows = []
    for split in SPLITS:
        photos = [photo for photo in dataset.photos if photo.split == split]
        counts = Counter(box.label for photo in photos for box in photo.boxes)
        rows.append([split, len(photos), *(counts[name] for name in dataset.classes)])
    print_table(['split', 'photos', *dataset.classes], rows)
    print_problems(dataset.problems, out)
    print(f'Prepared {out}')

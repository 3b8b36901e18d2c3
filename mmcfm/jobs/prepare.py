"""VOC, COCO or YOLO in; a prepared folder out."""

import filecmp
import functools
import logging
import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from mmcfm.data import checking, coco, groups, images, output, source, splits, tiling
from mmcfm.data.prepared import FALLBACK
from mmcfm.data.records import SPLITS, Dataset, Photo
from mmcfm.errors import UserError, require_count
from mmcfm.jobs.terminal import print_problems, print_table, progress
from mmcfm.machine import core_count

log = logging.getLogger(__name__)
_DETECTOR_SIDE, _SMALL = 1333, 20  # pixels


def prepare(
    src: Path,
    out: Path,
    *,
    lists: Path | None = None,
    seed: int = 0,
    group_by: str = 'twins',
    strict: bool = False,
    tile: int | None = None,
) -> Dataset:
    """Write `out`/{train,val,test}.json, images/ and problems.json, and return what they hold."""
    if tile is not None:
        require_count('tile', tile, *tiling.TILE_RANGE)
    output.require_usable(out, src)
    dataset = source.read(src)
    if not any(photo.boxes for photo in dataset.photos):
        raise UserError(f'{src}: no VOC, COCO or YOLO boxes found')
    splits.follow_source(dataset, src, lists)
    dataset = checking.check(dataset, strict=strict, prints=group_by != 'none')
    left_out = _complete_splits(dataset, src, seed, group_by)
    if not tile:
        _warn_of_small_boxes(dataset)

    settings = dict(command='prepare', tile=tile, dataset=output.fingerprint(dataset))
    output.claim(out, settings, source=src, last=tuple(f'{split}.json' for split in SPLITS))
    # So that `--extra` can refuse images made from the source's own copies of these.
    changed = [
        each for each in dataset.photos if each.split != 'train' and (each.resave_as or tile)
    ]
    barred = [images.digest(photo.path) for photo in left_out + changed]
    with ThreadPoolExecutor(min(core_count(), 4)) as pool:
        copied = pool.map(functools.partial(_copy, out / 'images', tile), dataset.photos)
        dataset.photos = [
            each for made in progress(copied, 'Copying', len(dataset.photos)) for each in made
        ]
    output.write_problems(out, dataset.problems)
    _write_splits(
        dataset,
        out,
        {key: value for key, value in dict(not_for_training=barred, tile=tile).items() if value},
    )
    return dataset


def _write_splits(dataset: Dataset, out: Path, notes: dict) -> None:
    photos = {
        split: [photo for photo in dataset.photos if photo.split == split] for split in SPLITS
    }
    for split in reversed(SPLITS):  # train.json comes last: nothing trains on an unfinished folder
        if photos[split]:
            document = coco.document(
                dataset.classes, photos[split], **notes if split == 'train' else {}
            )
        else:
            other = FALLBACK[split]
            log.warning('No %s photos: %s.json repeats %s', split, split, other)
            document = coco.document(dataset.classes, photos[other], copy_of=other)
        output.write_json(out / f'{split}.json', document)


def _copy(folder: Path, tile: int | None, photo: Photo) -> list[Photo]:
    """Gives the photo, or the tiles that it was cut into."""
    target, windows = folder / photo.name, tiling.windows(photo.size_wh or (1, 1), tile)
    if tile and len(windows) > 1:
        image, tiles = images.decode(photo.path).image, []
        origin = dict(source=photo.name, source_sha256=images.digest(photo.path))
        for window in windows:
            name, view = (
                '{}/{}_{}_{}_{}.jpg'.format(photo.name, *window),
                tiling.view(image, window, tile),
            )
            output.write_bytes(folder / name, images.encode_jpeg(np.asarray(view)))
            boxes = tiling.boxes_in(photo.boxes, window, tile)
            tiles.append(
                Photo(folder / name, boxes, photo.split, view.size, name=name, notes=origin)
            )
        return tiles
    if photo.resave_as:
        rgb, kind = images.read_rgb(photo.path), photo.resave_as.replace('GIF', 'PNG')
        output.write_bytes(target, images.encode(rgb, kind, lossless=True, compress_level=1))
    elif not (target.is_file() and filecmp.cmp(photo.path, target, shallow=False)):
        output.write_bytes(target, photo.path.read_bytes())
    return [photo]


def _warn_of_small_boxes(dataset: Dataset) -> None:
    sides: dict[str, list[float]] = {name: [] for name in dataset.classes}
    for photo in dataset.photos:
        zoom = min(1, _DETECTOR_SIDE / max(photo.size_wh or (1,)))
        for box in photo.boxes:
            x1, y1, x2, y2 = box.xyxy
            sides[box.label].append(max(x2 - x1, y2 - y1) * zoom if zoom < 1 else math.inf)
    for name, lengths in sides.items():
        if 10 * (small := sum(length < _SMALL for length in lengths)) > len(lengths):
            log.warning(
                f'{small} of {len(lengths)} {name} boxes will be under {_SMALL} px once a detector '
                f'shrinks the photos to {_DETECTOR_SIDE}. Cure: --tile 1024'
            )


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

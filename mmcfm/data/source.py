"""Read a dataset in any format, and check it against its photos."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from mmcfm.data import coco, images, voc, yolo
from mmcfm.data.layout import list_files, photos_among, split_of_folder, with_suffix
from mmcfm.data.records import Dataset, Photo, Problem
from mmcfm.errors import UserError


def read(source: Path) -> Dataset:
    """Read the labels of a dataset folder or of one COCO file, and name its photos.

    A folder without labels gives its photos and no classes.
    """
    source = Path(os.path.abspath(source))
    if not source.exists():
        raise UserError(f'{source}: no such file or folder')
    if source.is_file():
        dataset = coco.read(source.parent, [source])
        if dataset is None:
            raise UserError(f'{source}: not a COCO file: it has no "images"')
    else:
        files = list_files(source)
        dataset = (
            coco.read(source, with_suffix(files, '.json'))
            or voc.read(source, files)
            or yolo.read(source, files)
            or Dataset(
                [],
                [Photo(path, split=split_of_folder(path, source)) for path in photos_among(files)],
            )
        )
    if not dataset.photos:
        raise UserError(f'{source}: no photos found{_first(dataset.problems)}')
    folders = {photo.path.parent for photo in dataset.photos}
    root = os.path.commonpath(folders | {dataset.root} if dataset.root else folders)
    for photo in dataset.photos:
        photo.name = photo.path.relative_to(root).as_posix()
    dataset.photos.sort(key=lambda photo: photo.name)
    return dataset


def check(dataset: Dataset) -> Dataset:
    """Decode every photo. Leave out the unusable, and bring boxes to pixels inside the frame."""
    with ThreadPoolExecutor() as pool:
        checked = list(pool.map(_check_photo, dataset.photos))
    photos = [photo for photo, _ in checked if photo]
    found = [problem for _, problems in checked for problem in problems]
    if not photos:
        raise UserError(f'no usable photo{_first(found)}')
    return replace(dataset, photos=photos, problems=dataset.problems + found)


def _first(problems: list[Problem]) -> str:
    return f': {problems[0].file}: {problems[0].cause}' if problems else ''


def _check_photo(photo: Photo) -> tuple[Photo | None, list[Problem]]:
    file = str(photo.path)
    if not photo.path.is_file():
        return None, [Problem(file, 'no such photo', 'photo skipped')]
    try:
        width, height = images.checked_size(photo.path)
    except UserError as error:
        return None, [Problem(file, str(error).removeprefix(f'{file}: '), 'photo skipped')]
    if photo.size_wh not in (None, (width, height)):
        cause = 'its labels are for {}x{} pixels, but upright it is {}x{}'.format(
            *photo.size_wh or (), width, height
        )
        return None, [Problem(file, cause, 'photo skipped')]
    boxes, problems = [], []
    limits = (width, height) * 2
    for box in photo.boxes:
        xyxy = [
            value * (limit if photo.relative else 1)
            for value, limit in zip(box.xyxy, limits, strict=True)
        ]
        inside = tuple(min(max(value, 0), limit) for value, limit in zip(xyxy, limits, strict=True))
        named = f'the {box.label} box at {[round(value) for value in xyxy]}'
        if inside[2] <= inside[0] or inside[3] <= inside[1]:
            problems.append(Problem(file, f'{named} has no area inside the photo', 'box skipped'))
            continue
        if any(abs(a - b) > 0.5 for a, b in zip(xyxy, inside, strict=True)):
            problems.append(Problem(file, f'{named} reaches outside the photo', 'box clipped'))
        boxes.append(replace(box, xyxy=inside))
    return replace(photo, boxes=boxes, size_wh=(width, height), relative=False), problems

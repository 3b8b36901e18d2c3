"""Read a dataset in any format."""

import os
from pathlib import Path

from mmcfm.data import coco, voc, yolo
from mmcfm.data.layout import list_files, photos_among, split_of_folder, with_suffix
from mmcfm.data.records import Dataset, Photo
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
        why = [f': {problem.file}: {problem.cause}' for problem in dataset.problems[:1]]
        raise UserError(f'{source}: no photos found{"".join(why)}')
    folders = {photo.path.parent for photo in dataset.photos}
    root = os.path.commonpath(folders | {dataset.root} if dataset.root else folders)
    for photo in dataset.photos:
        photo.name = photo.path.relative_to(root).as_posix()
    dataset.photos.sort(key=lambda photo: photo.name)
    return dataset

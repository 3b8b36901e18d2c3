"""Find a dataset's files, and tell from their paths which belong together."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from mmcfm.data.images import SUFFIXES
from mmcfm.data.text import composed
from mmcfm.errors import UserError

_SPLIT_WORDS = {
    'train': 'train', 'training': 'train', 'trainval': 'train',
    'val': 'val', 'valid': 'val', 'validation': 'val',
    'test': 'test', 'testing': 'test',
}  # fmt: skip
_NOT_DATA = ('.', '__MACOSX', 'SegmentationClass', 'SegmentationObject')


def list_files(folder: Path) -> list[Path]:
    """Every file below `folder`, sorted, through links, without hidden files and VOC's masks."""
    files, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = sorted(
            name for name in folders if real not in seen and not name.startswith(_NOT_DATA)
        )
        if real not in seen:
            files += [Path(parent, name) for name in names if not name.startswith('.')]
        seen.add(real)
    return sorted(files)


def with_suffix(files: Iterable[Path], *suffixes: str) -> list[Path]:
    return [path for path in files if path.suffix.lower() in suffixes]


def photos_among(files: Iterable[Path]) -> list[Path]:
    return with_suffix(files, *SUFFIXES)


def photos_at(path: Path) -> list[Path]:
    """The photos below a folder, or the one file given. Refuses to find none."""
    if not path.exists():
        raise UserError(f'{path}: no such file or folder')
    if not (found := [path] if path.is_file() else photos_among(list_files(path))):
        raise UserError(f'{path}: no photos found')
    return found


def split_named(name: str) -> str | None:
    """The split that a whole name such as `valid` or `train2017` stands for."""
    return _SPLIT_WORDS.get(re.sub(r'[\d_-]*(set)?$', '', name.lower(), count=1))


def split_of_folder(path: Path, root: Path) -> str | None:
    splits = (split_named(part) for part in reversed(path.relative_to(root).parent.parts))
    return next(filter(None, splits), None)


def parts_of(text: str) -> tuple[str, ...]:
    """Of a path that any system wrote."""
    return PurePosixPath(composed(text).replace('\\', '/')).parts


class Endings:
    """Finds photos by paths from another machine: the longest tail that is known here counts."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_stem = defaultdict(list)
        for path in paths:
            for name in (path.stem, path.name):
                self._by_stem[composed(name)].append(path)

    def matching(self, text: str) -> list[Path]:
        *folders, name = parts_of(text) or ('',)
        found = self._by_stem.get(name, [])
        for depth, folder in enumerate(reversed(folders), 2):
            nearer = [path for path in found if composed(path.parts[-depth:][0]) == folder]
            if not nearer:
                break
            found = nearer
        return found


class PhotoIndex:
    """Pairs a label file with the photo of the same stem that lies nearest to it."""

    def __init__(self, photos: list[Path]) -> None:
        self._endings = Endings(photos)
        self._folders = {
            folder
            for parent in {photo.parent for photo in photos}
            for folder in (parent, *parent.parents)
        }
        self._folder_names = {photo.parent.name for photo in photos}

    def photo_of(self, label: Path) -> Path | None:
        # Look no further than the nearest folder with photos in it, or a label whose photo is
        # gone would land on a namesake from another flight.
        scope = next((folder for folder in label.parents if folder in self._folders), None)
        found = [photo for photo in self._endings.matching(label.stem) if scope in photo.parents]
        if label.parent.name in self._folder_names:  # labels/val/1.txt goes with images/val/1.jpg
            found = [photo for photo in found if photo.parent.name == label.parent.name]
        shared = [len(set(photo.parent.parts) & set(label.parent.parts)) for photo in found]
        found = [photo for photo, count in zip(found, shared, strict=True) if count == max(shared)]
        if len(found) > 1:
            raise UserError(f'{label}: it could describe either {found[0]} or {found[1]}')
        return found[0] if found else None

"""Follow the splits that a dataset comes with."""

import os
from collections.abc import Iterable
from pathlib import Path

from mmcfm.data.layout import Endings, split_named
from mmcfm.data.records import SPLITS, Dataset, Problem
from mmcfm.data.text import read_lines
from mmcfm.errors import UserError


def _lists_in(folder: Path, dataset: Dataset) -> dict[Path, str]:
    """The split lists in a folder. VOC's trainval.txt counts only where train.txt is absent."""
    stems = {photo.path.stem for photo in dataset.photos}  # test_01.txt may label test_01.jpg
    files = sorted(file for file in folder.glob('*.txt') if file.stem not in stems)
    if folder / 'train.txt' in files:
        files = [file for file in files if file.stem != 'trainval']
    return {file: split for file in files if (split := split_named(file.stem))}


def follow_source(dataset: Dataset, source: Path, lists: Path | None = None) -> None:
    """Apply the lists in `lists`, or else the source's own, and put unlisted photos in train."""
    if lists is not None:
        files = _lists_in(lists, dataset)
        if not files:
            raise UserError(f'{lists}: no train.txt, val.txt or test.txt here')
        _follow_lists(dataset, files)
    elif source.is_dir():
        _follow_own(dataset, Path(os.path.abspath(source)))
    if any(photo.split for photo in dataset.photos):
        for photo in dataset.photos:
            if photo.split is None:
                photo.split = 'train'
                dataset.problems.append(Problem(str(photo.path), 'in no split', 'added to train'))


def _follow_own(dataset: Dataset, source: Path) -> None:
    """Lists found by name count only where the labels gave no split. Held out stays held out."""
    given = [(photo, photo.split) for photo in dataset.photos if photo.split]
    files = dict(dataset.split_places)
    if not given:
        for folder in source, source / 'ImageSets', *sorted(source.glob('**/ImageSets/Main')):
            files |= _lists_in(folder, dataset)
    if files:
        _follow_lists(dataset, files)
    for photo, split in given:
        if split != 'train' or not photo.split:
            photo.split = split


def _lines(place: Path, photos: Iterable[Path]) -> Iterable[str]:
    if place.is_dir():
        return (str(photo) for photo in photos if place in photo.parents)
    return read_lines(place)


def _follow_lists(dataset: Dataset, files: dict[Path, str]) -> None:
    """A folder among `files` lists all that lies below it."""
    photos = {photo.path: photo for photo in dataset.photos}
    endings = Endings(photos)
    for photo in dataset.photos:
        photo.split = None
    # Training lists come first, so a photo that is also held out ends up held out.
    for file, split in sorted(files.items(), key=lambda item: SPLITS.index(item[1])):
        for line in _lines(file, photos):
            found = [photos[path] for path in endings.matching(line)]
            if len(found) > 1:
                raise UserError(
                    f'{file}: {line!r} could be {found[0].name} or {found[1].name}; '
                    'give its folder too'
                )
            if not found:
                dataset.problems.append(
                    Problem(str(file), f'no labelled photo is called {line}', 'line skipped')
                )
                continue
            if found[0].split not in (None, split) and not any(
                other.stem == 'trainval' for other in files
            ):
                dataset.problems.append(
                    Problem(str(found[0].path), 'listed twice', f'kept in {split} only')
                )
            found[0].split = split
    if files and not any(photo.split for photo in dataset.photos):
        raise UserError(f'{next(iter(files))}: no line names a photo of this dataset')

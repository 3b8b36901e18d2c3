"""The datasets of the detector benchmarks, cut to the file names listed in splits/."""

import json
from collections.abc import Iterable
from pathlib import Path

from mmcfm.data import output

WEATHERS = ('fog', 'snow', 'rain', 'sand')


def listed(name: str) -> list[str]:
    return (Path(__file__).with_name('splits') / f'{name}.txt').read_text().split()


def write_subset(source: Path, names: Iterable[str], file: Path) -> None:
    """The records of `names` in a COCO file, beside a link to its images."""
    document, wanted = json.loads(source.read_text()), set(names)
    images = [image for image in document['images'] if image['file_name'] in wanted]
    if missing := wanted - {image['file_name'] for image in images}:
        raise SystemExit(f'{source}: lacks {len(missing)} listed photos, such as {min(missing)}')
    ids = {image['id'] for image in images}
    boxes = [box for box in document['annotations'] if box['image_id'] in ids]
    output.write_json(file, document | dict(info={}, images=images, annotations=boxes))
    link_images(source.parent, file.parent)


def link_images(source: Path, folder: Path) -> None:
    if not (link := folder / 'images').exists():
        link.symlink_to((source / 'images').resolve())


def dataset(root: Path, name: str, out: Path) -> Path:
    """`name` is a set, such as `idd`, or one of its variants.

    In `idd-design`, a part of `train` takes the place of `val`. In `idd-half`, every second
    training photo has lost its labels, and lies in unlabelled/.
    """
    base, _, variant = name.partition('-')
    folder, train = out / name, listed(f'{base}-train')
    if not (folder / 'train.json').exists():
        val = listed(f'{base}-design-val' if variant == 'design' else f'{base}-val')
        source = root / base / ('train.json' if variant == 'design' else 'val.json')
        write_subset(source, val, folder / 'val.json')
        if variant == 'half':
            _copy(root / base / 'images', train[1::2], folder / 'unlabelled')
        kept = set(train[::2] if variant == 'half' else train) - set(val)
        write_subset(root / base / 'train.json', kept, folder / 'train.json')
    return folder


def dawn(root: Path, out: Path, *, half: bool) -> list[Path]:
    """One labelled set for each weather. Designs are chosen on every second photo."""
    folders = [out / ('dawn-design' if half else 'dawn') / weather for weather in WEATHERS]
    for weather, folder in zip(WEATHERS, folders, strict=True):
        if not (folder / 'val.json').exists():
            names = listed(f'dawn-{weather}-val')[:: 1 + half]
            write_subset(root / 'dawn' / weather / 'val.json', names, folder / 'val.json')
    return [folder / 'val.json' for folder in folders]


def dawn_unlabelled(root: Path, out: Path) -> Path:
    if not (folder := out / 'dawn-unlabelled').exists():
        _copy(root / 'dawn' / 'unlabelled', listed('dawn-unlabelled'), folder)
    return folder


def _copy(source: Path, names: Iterable[str], folder: Path) -> None:
    for name in names:
        output.write_bytes(folder / name, (source / name).read_bytes())

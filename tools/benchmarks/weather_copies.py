"""Copies of a training set for `--extra`: every second photo in fog, and the others in snow."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import peers
from commands import mmcfm
from few_defects import read

from mmcfm.data import images, output
from mmcfm.data.formats import coco


def folders(data: Path, maker: str, out: Path) -> list[Path]:
    """`maker` is 'hict' or 'physics'."""
    train, made = read(data / 'train.json'), []
    for start, weather in enumerate(('fog', 'snow')):
        made.append(folder := out / maker / weather)
        if (folder / 'annotations.json').exists():
            continue
        photos, rng = train.photos[start::2], np.random.default_rng(0)
        if maker == 'hict':
            output.write_json(half := out / f'{weather}.json', coco.document(train.classes, photos))
            if not (link := out / 'images').exists():
                link.symlink_to((data / 'images').resolve())
            name = f'hict_{weather}_compact'
            model = '--config', name, '--checkpoint', f'mmcfm://{name}'
            mmcfm('augment', half, '--out', folder, *model)
        else:
            copies = [replace(photo, name=f'{weather}_{photo.name}') for photo in photos]
            for photo in copies:
                rgb = peers.physics(images.read_rgb(photo.path), weather, rng)
                output.write_bytes(folder / 'images' / photo.name, images.encode_jpeg(rgb))
            output.write_json(folder / 'annotations.json', coco.document(train.classes, copies))
    return made

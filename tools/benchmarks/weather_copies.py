"""Copies of a training set for `--extra`: every second photo in fog, and the others in snow."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import peers
from commands import mmcfm
from detector_data import write_subset
from few_defects import read

from mmcfm.data import images, output
from mmcfm.data.formats import coco
from mmcfm.data.text import read_json


def by_hict(half: Path, weather: str, folder: Path) -> None:
    name = f'hict_{weather}_compact'
    mmcfm('augment', half, '--out', folder, '--config', name, '--checkpoint', f'mmcfm://{name}')


def by_physics(half: Path, weather: str, folder: Path) -> None:
    clear, rng = read(half), np.random.default_rng(0)
    copies = [replace(photo, name=f'{weather}_{photo.name}') for photo in clear.photos]
    for photo in copies:
        rgb = peers.physics(images.read_rgb(photo.path), weather, rng)
        output.write_bytes(folder / 'images' / photo.name, images.encode_jpeg(rgb))
    output.write_json(folder / 'annotations.json', coco.document(clear.classes, copies))


MAKERS, WEATHERS = dict(hict=by_hict, physics=by_physics), ('fog', 'snow')


def folders(data: Path, maker: str, out: Path) -> list[Path]:
    names = [image['file_name'] for image in read_json(data / 'train.json')['images']]
    for start, weather in enumerate(WEATHERS):
        if not (out / maker / weather / 'annotations.json').exists():
            write_subset(data / 'train.json', names[start::2], half := out / f'{weather}.json')
            MAKERS[maker](half, weather, out / maker / weather)
    return [out / maker / weather for weather in WEATHERS]

"""Realism and detail kept, for each way to make weather.

KID is taken on early features, which tell weather and say little about the scenery. Each table
starts with real photos of that weather from another set, which must come out far nearer than the
clear ones.
"""

import argparse
import io
from collections.abc import Iterable
from pathlib import Path
from statistics import median

import numpy as np
import peers
import torch
from PIL import Image

from mmcfm import shipped, weather
from mmcfm.compat import hub
from mmcfm.configuration import configs
from mmcfm.data import images, layout, source
from mmcfm.evaluation import realism, visibility
from mmcfm.magic import inference
from mmcfm.magic.datasets.conditions import signed
from mmcfm.nn.feature_discriminator import FrozenResNet

# Clear photos, real weather in like scenes, and real weather from another set.
FOLDERS = dict(
    fog=('cars/images', 'dawn/fog/images', 'weather/fog/val'),
    snow=('weather/summer/val', 'weather/winter/val', 'weather/winter/train'),
)
MOST_PHOTOS, SIDE = 90, 224


def read_some(folder: Path) -> list[np.ndarray]:
    paths = layout.photos_at(folder)
    return [
        images.read_rgb(path) for path in paths[:: len(paths) // MOST_PHOTOS or 1][:MOST_PHOTOS]
    ]


@torch.no_grad()
def embed(net: FrozenResNet, photos: Iterable[np.ndarray]) -> torch.Tensor:
    """The mean and the deviation of each channel, after a ResNet-18's first stage."""
    squares = (np.asarray(Image.fromarray(rgb).resize((SIDE, SIDE))) for rgb in photos)
    maps = (net(signed(each)[None])[-1][0].flatten(1) for each in squares)
    return torch.stack([torch.cat([each.mean(1), each.std(1)]) for each in maps])


def detail(make, name: str, photos: list) -> str:
    rng, edges = np.random.default_rng(0), []
    for photo in photos:
        rgb = images.read_rgb(photo.path)
        saved = Image.open(io.BytesIO(images.encode_jpeg(make(rgb, name, rng))))
        boxes = [box.xyxy for box in photo.boxes if box.label == 'defect']
        edges += [visibility.measure(Image.fromarray(rgb), saved, box).edges for box in boxes]
    return f'{median(edges):.2f}'


def table(net: FrozenResNet, name: str, root: Path, damaged: list) -> None:
    clear, *others = (read_some(root / folder) for folder in FOLDERS[name])
    untouched, real, control = (embed(net, each) for each in (clear, *others))
    spread, mean = torch.std_mean(torch.cat([untouched, real]), 0)

    def row(title: str, features: torch.Tensor, kept: str) -> None:
        kid, margin = realism.kid(*((each - mean) / (spread + 1e-3) for each in (features, real)))
        print(f'| {name}: {title} | {kid:.2f} ± {margin:.2f} | {kept} |', flush=True)

    config = f'hict_{name}_compact'
    hict = inference.load_hict(configs.load(config), shipped.path_of(f'mmcfm://{config}'))
    ways = {
        'mmcfm': lambda rgb, name, rng: weather.apply(rgb, name, seed=rng),
        'compact HICT': lambda rgb, _, rng: hict.weathered(rgb, int(rng.integers(2**31))),
        'albumentations': peers.albu,
        'plain physics': peers.physics,
    }
    row('real, from another set', control, '-')
    row('none', untouched, detail(lambda rgb, *_: rgb, name, damaged))
    for title, make in ways.items():
        rng = np.random.default_rng(0)
        row(title, embed(net, (make(rgb, name, rng) for rgb in clear)), detail(make, name, damaged))


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__.split('\n')[0])
    parser.add_argument('root', type=Path, help='holds cplid/, cars/, dawn/ and weather/')
    parser.add_argument('--weathers', nargs='+', choices=FOLDERS, default=[*FOLDERS])
    args = parser.parse_args()
    resnet = FrozenResNet(levels=2)
    resnet.load(hub.weights_file('timm/resnet18.a1_in1k'))
    labelled = source.read(args.root / 'cplid' / 'val.json').photos
    damaged = [photo for photo in labelled if any(box.label == 'defect' for box in photo.boxes)]
    for each in args.weathers:
        table(resnet, each, args.root, damaged)

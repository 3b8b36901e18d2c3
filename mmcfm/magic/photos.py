"""Unpaired clear and weather photos, from any folders."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from mmagic.registry import DATASETS, TRANSFORMS
from mmcv.transforms import BaseTransform
from mmengine.dataset import BaseDataset
from PIL import Image

from mmcfm.data import images, layout, prepared
from mmcfm.errors import UserError


def photos_in(folder: Path, held_out: bool) -> list[str]:
    """The wanted side of a prepared folder or of one with train/ and val/, or else all photos."""
    if (folder / 'train.json').is_file():
        split = prepared.open_split(folder, 'val' if held_out else 'train')
        return [str(split.images / record['file_name']) for record in split.records]
    paths = layout.photos_among(layout.list_files(folder))
    wanted = [
        path
        for path in paths
        if (layout.split_of_folder(path, folder) in ('val', 'test')) == held_out
    ]
    if held_out and not wanted:
        wanted = paths
    if not wanted:
        raise UserError(
            f'{folder}: no photos to train on; give the folders with --data and --target'
        )
    return [str(path) for path in wanted]


@DATASETS.register_module()
class UnpairedPhotos(BaseDataset):
    """Gives `img_clear_path` and, in training with a `target`, a random `img_target_path`.

    An epoch passes once over the photos in the `clear` folders, or over `samples` of them, evenly
    spaced and repeated if need be. `test_mode` takes held-out ones.
    """

    def __init__(
        self,
        clear: Sequence[str],
        target: Sequence[str] = (),
        samples: int | None = None,
        **kwargs: object,
    ) -> None:
        self.clear, self.samples = clear, samples
        super().__init__(**kwargs)
        folders = () if self.test_mode else target
        self.targets = [path for folder in folders for path in photos_in(Path(folder), False)]

    def load_data_list(self) -> list[dict]:
        paths = [path for folder in self.clear for path in photos_in(Path(folder), self.test_mode)]
        count = self.samples or len(paths)
        return [dict(img_clear_path=paths[at * len(paths) // count]) for at in range(count)]

    def get_data_info(self, idx: int) -> dict:
        info = super().get_data_info(idx)
        if self.targets:
            info['img_target_path'] = self.targets[np.random.randint(len(self.targets))]
        return info


@functools.lru_cache(maxsize=2048)
def _square(path: str, side: int) -> np.ndarray:
    photo = Image.fromarray(images.read_rgb(Path(path), at_least_wh=(side, side)))
    return np.asarray(photo.resize((side, side), Image.Resampling.BICUBIC))


@TRANSFORMS.register_module()
class LoadPhotoCrops(BaseTransform):
    """Load `img_clear` and `img_target` as RGB: stretched to `side`, cut to `crop`, maybe mirrored.

    Without `crop` there is neither cut nor mirror. Each photo is decoded once for each worker.
    """

    def __init__(self, side: int, crop: int | None = None) -> None:
        self.side = side
        self.crop = crop

    def transform(self, results: dict) -> dict:
        for key in ('img_clear', 'img_target'):
            if f'{key}_path' in results:
                image = _square(results[f'{key}_path'], self.side)
                if self.crop:
                    top, left = np.random.randint(self.side - self.crop + 1, size=2)
                    image = image[top : top + self.crop, left : left + self.crop]
                    image = image[:, :: np.random.choice([1, -1])]
                results[key] = image.copy()
        return results

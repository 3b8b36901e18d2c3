"""What the painter learns from: real defects and healthy spots, badly pasted onto themselves."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np
import torch
from mmagic.registry import DATASETS, TRANSFORMS
from mmcv.transforms import BaseTransform
from mmengine.dataset import BaseDataset
from torch import Tensor

from mmcfm.data import images, roles
from mmcfm.data.records import Photo
from mmcfm.errors import UserError, require_count
from mmcfm.magic.conditions import pack
from mmcfm.magic.labelled import read_split
from mmcfm.paint import canvas, colours, donors, sites
from mmcfm.paint.donors import Donor, Patch
from mmcfm.paint.sampling import grid, view

_PHOTOS = 120  # searched for healthy spots
_SPOTS = 480


@DATASETS.register_module()
class DefectCrops(BaseDataset):
    """Gives a `patch`, its `class_number` (0 for healthy), a `photo_id` and an `rng`.

    An epoch is `samples` random draws, however large the dataset, of which `defect_share` are
    defects, with the classes equally likely. Held-out splits always draw the same. By default the
    training labels tell which classes are `defects` and which is their `carrier`. The metainfo,
    which goes into checkpoints, holds those names and the training split's donors.
    """

    def __init__(
        self,
        data_root: str,
        split: str = 'train',
        samples: int = 1024,
        defect_share: float = 0.4,
        defects: Sequence[str] = (),
        carrier: Sequence[str] = (),
        **kwargs: object,
    ) -> None:
        self.split, self.samples, self.defect_share = split, samples, defect_share
        self.defects, self.carrier = defects, carrier
        self.by_class: list[list[tuple[int, Patch]]] = []
        super().__init__(data_root=data_root, test_mode=split != 'train', **kwargs)

    def load_data_list(self) -> list[dict]:
        train = read_split(self.data_root, 'train')
        carriers = roles.find_carriers(train, self.carrier)
        defects = roles.find_defects(train, carriers, self.defects)
        require_count('the number of defect classes', len(defects), 1, 2**canvas.CLASS_BITS - 1)
        bank = donors.collect(train.photos, carriers, defects)
        self._metainfo.update(carriers=carriers, defects=defects, donors=[*map(asdict, bank)])
        photos = read_split(self.data_root, self.split).photos if self.test_mode else train.photos
        spots = min(_SPOTS, self.samples)
        patches = [*_real(photos, defects), *_healthy(photos, carriers, bank, spots)]
        self.by_class = [
            [each for each in patches if each[1].label == label] for label in (None, *defects)
        ]
        if not patches:
            raise UserError(f'{self.data_root}: {self.split} has no defect and no usable insulator')
        return [{} for _ in range(self.samples)]

    def get_data_info(self, idx: int) -> dict:
        rng = np.random.default_rng([idx, 0 if self.test_mode else int(torch.randint(2**31, ()))])
        odds = np.array([bool(patches) for patches in self.by_class], float)
        odds[0] *= (1 - self.defect_share) * max(odds[1:].sum(), 1)
        odds[1:] *= self.defect_share
        number = int(rng.choice(len(odds), p=odds / odds.sum()))
        photo_id, patch = self.by_class[number][rng.integers(len(self.by_class[number]))]
        return dict(patch=patch, class_number=number, photo_id=photo_id, rng=rng)


def _real(photos: list[Photo], defects: list[str]) -> Iterator[tuple[int, Patch]]:
    room = dict.fromkeys(defects, _SPOTS)
    for photo_id, photo in donors.shuffled(photos):
        if boxes := [box for box in photo.boxes if room.get(box.label, 0) > 0]:
            rgb = images.read_rgb(photo.path)
            for box in boxes:
                room[box.label] -= 1
                yield photo_id, donors.cut(rgb, box.xyxy, box.label)


def _healthy(
    photos: list[Photo], carriers: list[str], bank: list[Donor], count: int
) -> Iterator[tuple[int, Patch]]:
    """Places where a defect could be painted, as they are."""
    rng, chosen = np.random.default_rng(0), donors.shuffled(photos)[: min(_PHOTOS, count // 4 + 1)]
    real = [donor for donor in bank if donor.label]
    for photo_id, photo in chosen:
        rgb, (own, others) = images.read_rgb(photo.path), roles.boxes_by_role(photo, carriers)
        places = sites.find_sites(rgb, own, real, rng)
        for _ in range(-(-count // len(chosen))):
            label = real[rng.integers(len(real))].label
            if site := sites.draw(places, label, others, rng):
                yield photo_id, donors.cut(rgb, site.xyxy, None)


@TRANSFORMS.register_module()
class PasteOntoItself(BaseTransform):
    """Restore a patch whose box was recoloured, bent at its rim and pasted back, as a guest from
    another photo would be. Reads what `DefectCrops` gives.
    """

    def __init__(self, side: int = 64) -> None:
        self.side = side

    def transform(self, results: dict) -> dict:
        patch, rng, size_wh = results['patch'], results['rng'], (self.side, self.side)
        reach = canvas.WINDOW_REACH * patch.half_size * rng.uniform(0.9, 1.1, 2)
        axes = np.diag(reach * rng.choice([-1, 1], 2))[:, rng.permutation(2)]
        target = view(patch.rgb, patch.centre, axes, size_wh)
        rim = (canvas.reach_of(target)[..., None] - 0.7).clamp(0, 1)
        bent = grid(size_wh) + rim * canvas.wobble(size_wh, rng.uniform(0, 0.5), rng)
        guest = view(patch.rgb, patch.centre, axes, size_wh, points=bent)

        # New light for both, or the net would know the few real defects' colours by heart.
        light = torch.tensor(rng.uniform(0.75, 1.2) * rng.normal(1, 0.06, (3, 1, 1))).float()
        target, guest = (light * target).clamp(0, 255), (light * guest).clamp(0, 255)
        # A second drift, in the box alone, stands for what matching by the rim cannot mend.
        guest = _recoloured(guest, rng)
        guest = guest.lerp(
            _recoloured(guest, rng), 0.6 * (1.2 - canvas.reach_of(guest)).mul(5).clamp(0, 1)
        )
        pasted = canvas.paste(target, guest)
        return pack(
            canvas.condition(pasted, results['class_number']),
            target / 127.5 - 1,
            canvas.reach_of(target) <= 1,
            results['photo_id'],
        )


def _recoloured(image: Tensor, rng: np.random.Generator) -> Tensor:
    """Glaze, metal and background each drift their own way."""
    anchors = image.flatten(1).T[rng.integers(image[0].numel(), size=3)]
    shifts = rng.uniform(0.3, 1.3) * (rng.normal(0, 35, (3, 1)) + rng.normal(0, 16, (3, 3)))
    return colours.shift(image, anchors, torch.tensor(shifts).float(), radius=0.25, doubt=0.01)

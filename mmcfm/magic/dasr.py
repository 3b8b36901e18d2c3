"""DASR as a model for MMagic's runner, and the transform that makes its samples."""

import functools
import math
from pathlib import Path

import numpy as np
import torch
from mmagic.models import BaseEditModel
from mmagic.registry import MODELS, TRANSFORMS
from mmagic.structures import DataSample
from mmcv.transforms import BaseTransform
from PIL import Image
from torch import Tensor

from mmcfm.data import images
from mmcfm.magic import layouts
from mmcfm.nn import degradation, speed


@MODELS.register_module()
class DASR(layouts.LoadsOtherLayouts, BaseEditModel):
    """Trains on pairs of crops with one degradation, and otherwise is a stock restoration model.

    With `encoder_only`, the first stage, nothing but the contrastive loss is computed. `bf16`
    forces that precision on or off; by default the hardware decides.
    """

    def __init__(
        self,
        *,
        encoder_only: bool = False,
        contrast_weight: float = 1.0,
        bf16: bool | None = None,
        **kwargs: object,
    ) -> None:
        super().__init__(**kwargs)
        self.encoder_only, self.contrast_weight, self.bf16 = encoder_only, contrast_weight, bf16
        speed.channels_last(self)
        if encoder_only:
            self.generator.requires_grad_(False).moco.query.requires_grad_(True)

    def in_own_layout(self, state: dict) -> dict:
        return layouts.dasr(state)

    def forward(self, *args: object, **kwargs: object) -> object:
        with speed.precision(self, self.bf16):
            return super().forward(*args, **kwargs)

    def forward_train(self, inputs: Tensor, data_samples: DataSample) -> dict[str, Tensor]:
        query, key = inputs.unbind(1)
        code = self.generator.moco.query(query)
        losses = dict(loss_contrast=self.contrast_weight * self.generator.contrast(code, key))
        if not self.encoder_only:
            losses['loss_pixel'] = self.pixel_loss(self.generator(query, code), data_samples.gt_img)
        return losses


@functools.lru_cache(maxsize=1200)
def _shrunk(path: str, longest: int) -> np.ndarray:
    photo = Image.fromarray(images.read_rgb(Path(path), at_least_wh=(2 * longest,) * 2))
    photo.thumbnail((longest, longest), Image.Resampling.LANCZOS, reducing_gap=None)
    return np.asarray(photo)


@TRANSFORMS.register_module()
class LoadDegraded(BaseTransform):
    """Read `img_clear_path`, blur and reduce it, add noise, and pack the sample. Ends a pipeline.

    With `patch`, for training, the input is two random crops that are `patch` wide once reduced.
    Otherwise it is the middle of the photo, up to `side` wide, always degraded the same way.
    `sigma` and `noise` are ranges of deviations, in pixels and grey levels. `longest` first shrinks
    larger photos, which sharpens them and lets them be kept in memory.
    """

    def __init__(
        self,
        *,
        scale: int = 4,
        sigma: tuple[float, float] = (0.2, 4.0),
        anisotropic: bool = False,
        noise: tuple[float, float] = (0.0, 0.0),
        patch: int | None = None,
        side: int = 512,
        longest: int | None = None,
    ) -> None:
        self.scale, self.sigma, self.anisotropic, self.noise = scale, sigma, anisotropic, noise
        self.patch, self.side, self.longest = patch, side, longest

    def transform(self, results: dict) -> dict:
        path = results['img_clear_path']
        rgb = _shrunk(path, self.longest) if self.longest else images.read_rgb(Path(path))
        least = self.scale * (self.patch or 16)
        if min(rgb.shape[:2]) < least:
            room = [(0, max(least - side, 0)) for side in rgb.shape[:2]]
            rgb = np.pad(rgb, [*room, (0, 0)], 'symmetric')
        seed = np.random.randint(2**31) if self.patch else results['sample_idx']
        rng = np.random.default_rng(seed)
        crops = self._two_crops(rgb, least, rng) if self.patch else self._middle(rgb)[None]
        sharp = torch.from_numpy(crops.transpose(0, 3, 1, 2).astype(np.float32, order='C'))

        first, second = rng.uniform(*self.sigma, 2)
        kernel = degradation.gaussian(
            first, second if self.anisotropic else first, rng.uniform(0, math.pi)
        )
        shape = *sharp.shape[:2], *(side // self.scale for side in sharp.shape[2:])
        noise = rng.uniform(*self.noise) * torch.from_numpy(rng.standard_normal(shape, np.float32))
        small = degradation.degrade(sharp, kernel, self.scale, noise)
        order = dict(img_channel_order='rgb', gt_channel_order='rgb')
        return dict(
            inputs=small if self.patch else small[0],
            data_samples=DataSample(gt_img=sharp[0], metainfo=order),
        )

    @staticmethod
    def _two_crops(rgb: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
        corners = rng.integers(np.subtract(rgb.shape[:2], side - 1), size=(2, 2))
        crops = np.stack([rgb[y : y + side, x : x + side] for y, x in corners])
        return np.rot90(crops[:, :: rng.choice([1, -1])], int(rng.integers(4)), (1, 2))

    def _middle(self, rgb: np.ndarray) -> np.ndarray:
        size = np.minimum(rgb.shape[:2], self.side) // self.scale * self.scale
        top, left = (rgb.shape[:2] - size) // 2
        return rgb[top : top + size[0], left : left + size[1]]

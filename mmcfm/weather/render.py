"""Apply a field model to a photo of any size."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from mmcfm.errors import UserError, require_fraction
from mmcfm.weather import kernel, weights
from mmcfm.weather.field_generator import THUMBNAIL_SIDE
from mmcfm.weather.formula import NOISE_SHAPE, Draw
from mmcfm.weather.objects import Silhouette, set_at_depth, with_deposit

STRENGTH_RANGE = (0.3, 1.0)  # where an unstated strength is drawn from
_BLANK = torch.zeros(1, 3, 12, 12)
_IMPORTED_IN = os.getpid()


@torch.inference_mode()
def apply(
    image: np.ndarray,
    weather: str,
    strength: float | None = None,
    seed: Any = None,
    *,
    bgr: bool = False,
    objects: Sequence[Silhouette] | None = None,
    defects: Sequence[Sequence[float]] = (),
) -> np.ndarray:
    """Return a weathered copy of an RGB `uint8` array of shape (height, width, 3).

    `weather` is a name from `shipped()`, or the path of a field model. `strength` runs from
    0, which changes nothing, to 1. `seed`, anything that `numpy.random.default_rng` takes, fixes
    the scene at every strength. With `bgr`, both arrays are in OpenCV's channel order.

    Snow and ice settle on `objects`, but not in the boxes of `defects`. Fog gives them a depth.
    """
    _check(image)
    model = weights.load(weather)
    formula, rng = model.formula, np.random.default_rng(seed)
    if formula.needs_objects and objects is None:
        raise UserError(f'{weather} forms on objects, so it needs their masks')
    objects = [each for each in objects or () if _fits(each, image)]
    drawn = rng.uniform(*STRENGTH_RANGE)
    strength = drawn if strength is None else require_fraction('strength', strength)
    if strength == 0:
        return image.copy()
    if os.getpid() != _IMPORTED_IN and torch.get_num_threads() > 1:
        torch.set_num_threads(1)  # a forked child hangs on the thread pool that it inherits

    height, width, _ = image.shape
    noise = torch.from_numpy(rng.standard_normal((1, *NOISE_SHAPE), np.float32))
    if formula.reads_photo:
        small = _thinned(image, bgr)
        fields = model.fields(small, noise, strength)
    else:
        small, fields = _BLANK, formula.fields(_BLANK, _BLANK, noise, strength)
    draw = Draw((height, width), strength, rng)
    overlay = formula.overlay(small, fields, draw)
    if objects and formula.deposit:
        order = np.s_[..., :: -1 if bgr else 1]
        image = with_deposit(image[order], formula.deposit, objects, defects, strength, rng)[order]
    made = kernel.paint(formula.pixel, image, fields, overlay, bgr)
    if objects and formula.has_depth:
        set_at_depth(image, made, objects, rng)
    formula.refract(made, draw)
    return made


def _thinned(image: np.ndarray, bgr: bool) -> torch.Tensor:
    """Every few pixels, as RGB in 0..1. Channels stay last, where pooling is fastest."""
    rows, columns = (max(1, side // (2 * THUMBNAIL_SIDE)) for side in image.shape[:2])
    sparse = image[::rows, ::columns]
    planes = [sparse[..., channel] for channel in ((2, 1, 0) if bgr else (0, 1, 2))]
    return torch.from_numpy(np.stack(planes, -1)[None]).permute(0, 3, 1, 2).float().mul_(1 / 255)


def _fits(each: Silhouette, image: np.ndarray) -> bool:
    """False for a mask that is too small to matter."""
    (height, width), corner = each.mask.shape, (each.top, each.left)
    if min(corner) < 0 or each.top + height > len(image) or each.left + width > image.shape[1]:
        raise UserError(f'a silhouette of {width}x{height} at {corner[::-1]} leaves the image')
    return each.mask.sum() >= 25


def _check(image: np.ndarray) -> None:
    if not isinstance(image, np.ndarray):
        raise UserError(f'image must be a numpy array, got {type(image).__name__}')
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise UserError(
            f'image must be uint8 of shape (height, width, 3), got {image.dtype} {image.shape}'
        )

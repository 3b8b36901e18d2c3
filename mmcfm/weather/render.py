"""Apply a field model to a photo of any size, a strip of rows at a time."""

import os
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmcfm.errors import UserError, require_fraction
from mmcfm.nn.field_generator import THUMBNAIL_SIDE, enlarge
from mmcfm.nn.formulas import NOISE_SHAPE, luma
from mmcfm.weather import lens, particles, weights

STRENGTH_RANGE = (0.3, 1.0)  # where an unstated strength is drawn from
_STRIP_PIXELS = 2**16  # small enough to stay in the cache
_IMPORTED_IN = os.getpid()


@torch.no_grad()
def apply(
    image: np.ndarray,
    weather: str,
    strength: float | None = None,
    seed: Any = None,
    *,
    bgr: bool = False,
) -> np.ndarray:
    """Return a weathered copy of an RGB `uint8` array of shape (height, width, 3).

    `weather` is a name from `shipped()`, or the path of a field model. `strength` runs from
    0, which changes nothing, to 1. `seed`, anything that `numpy.random.default_rng` takes, fixes
    the scene at every strength. With `bgr`, both arrays are in OpenCV's channel order.
    """
    _check(image)
    model = weights.load(weather)
    rng = np.random.default_rng(seed)
    drawn = rng.uniform(*STRENGTH_RANGE)
    strength = drawn if strength is None else require_fraction('strength', strength)
    if strength == 0:
        return image.copy()
    if os.getpid() != _IMPORTED_IN and torch.get_num_threads() > 1:
        torch.set_num_threads(1)  # a forked child hangs on the thread pool that it inherits

    result = np.empty(image.shape, np.uint8)
    image, target = (image[..., ::-1], result[..., ::-1]) if bgr else (image, result)
    height, width, _ = image.shape
    small = _planes(
        image[:: max(1, height // (2 * THUMBNAIL_SIDE)), :: max(1, width // (2 * THUMBNAIL_SIDE))]
    )
    noise = torch.from_numpy(rng.standard_normal((1, *NOISE_SHAPE), np.float32))
    fields = model.fields(small, noise, strength)
    enlarged = _Enlarged(fields, (height, width))
    layer, transmission, grey = None, 1.0, 0.0
    if overlay := model.formula.overlay:
        opacity, colour = _overlay(overlay, (height, width), strength, rng)
        layer = _Enlarged(opacity, (height, width))
    if overlay == 'snow':
        sparse = small[:, :, ::2, ::2].contiguous()
        covered = model.formula.paint(sparse, enlarge(fields, sparse.shape[2:]))
        transmission, grey = particles.haze(luma(sparse), luma(covered), opacity, strength, rng)

    veil = torch.tensor(255 * grey * (1 - transmission) + 0.5)  # the half makes the cast round
    step = max(1, _STRIP_PIXELS // width)
    for top in range(0, height, step):
        rows = slice(top, top + step)
        painted = model.formula.paint(_planes(image[rows]), enlarged[rows])
        levels = torch.add(veil, painted, alpha=255 * transmission, out=painted)
        if layer is not None:
            levels.addcmul_(colour - levels, layer[rows])
        for channel, plane in enumerate(levels[0].clamp_(0, 255).numpy()):
            target[rows, :, channel] = plane
    return result


def _overlay(
    kind: str, size_hw: tuple[int, int], strength: float, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """An opacity map, and the colour that it lays on, in levels plus a half."""
    if kind in lens.FILMS:
        opacity, rgb = lens.FILMS[kind](lens.size_for(size_hw), strength, rng)
    else:
        opacity, rgb = particles.draw(kind, size_hw, strength, rng), np.ones(3)
    return opacity, torch.tensor(255 * rgb + 0.5, dtype=torch.float32).view(3, 1, 1)


def _check(image: np.ndarray) -> None:
    if not isinstance(image, np.ndarray):
        raise UserError(f'image must be a numpy array, got {type(image).__name__}')
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise UserError(
            f'image must be uint8 of shape (height, width, 3), got {image.dtype} {image.shape}'
        )


def _planes(pixels: np.ndarray) -> Tensor:
    return torch.from_numpy(pixels.transpose(2, 0, 1).astype(np.float32, order='C'))[None].mul_(
        1 / 255
    )


class _Enlarged:
    """Rows of `enlarge(maps, size_hw)`, made on demand so that the whole never is."""

    def __init__(self, maps: Tensor, size_hw: tuple[int, int]) -> None:
        height, width = size_hw
        rows = maps.shape[2]
        self.wide = maps if maps.shape[3] == width else enlarge(maps, (rows, width))
        self.whole = rows == height
        self.positions = ((np.arange(height) + 0.5) * (rows / height) - 0.5).clip(0, rows - 1)

    def __getitem__(self, rows: slice) -> Tensor:
        if self.whole:
            return self.wide[:, :, rows]
        positions = self.positions[rows, None]
        first, last = int(positions[0, 0]), int(np.ceil(positions[-1, 0]))
        shares = (1 - abs(positions - np.arange(first, last + 1))).clip(0).astype(np.float32)
        return torch.from_numpy(shares) @ self.wide[:, :, first : last + 1]

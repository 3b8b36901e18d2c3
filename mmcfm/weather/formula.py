"""What a weather defines: a per-pixel formula, and what lies over it. `kinds/` has each one.

A formula turns the network's raw output into *fields*: smooth maps of its coefficients. `paint`
then gives each output pixel from the same input pixel and the fields there, so no edge can move.

Shapes: N images; RGB in 0..1 as (N, 3, H, W); raw output and fields as (N, channels, h, w).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmcfm.weather import pixels
from mmcfm.weather.objects import Deposit

NOISE_SHAPE = (3, 8, 8)


def enlarge(maps: Tensor, size_hw: tuple[int, ...]) -> Tensor:
    return F.interpolate(maps, size_hw, mode='bilinear', align_corners=False)


def luma(rgb: Tensor) -> Tensor:
    return pixels.luma(*rgb.chunk(3, dim=1))


def unpack_noise(noise: Tensor, size_hw: torch.Size) -> tuple[Tensor, Tensor, tuple[Tensor, ...]]:
    """Standard normal noise as a broad map, a patchy map and eight numbers for each image."""
    noise = noise.clamp(-2, 2)
    broad, patchy = (
        F.interpolate(part, size_hw, mode='bicubic', align_corners=True)
        for part in (noise[:, :1, :2, :3], noise[:, 1:2])
    )
    return broad, patchy, noise[:, 2, 0, :, None, None].split(1, dim=1)


def constant_rgb(like: Tensor, *rgb: float) -> Tensor:
    return like.new_tensor(rgb).view(1, 3, 1, 1)


class Overlay(NamedTuple):
    """What lies over the painted scene: an even veil, and then particles or a film."""

    clear: Tensor = torch.ones(1, 1, 1, 1)  # the share of each pixel that those leave, at any size
    colour: tuple[float, ...] = (1, 1, 1)
    transmission: float = 1
    grey: float = 0


class Draw(NamedTuple):
    """One draw of a weather, for a photo of `size_hw`."""

    size_hw: tuple[int, int]
    strength: float
    rng: np.random.Generator


class Formula(ABC):
    raw_channels: int
    pixel: Callable[..., pixels.RGB]
    # The shipped weights that drive it. Most weathers read the distance that fog's net predicts.
    network: str | None = 'fog'
    reads_photo = True  # if not, the network is not run, and `fields` gets zeros
    # The correlation of fine detail that a box must keep. Particles and cover add their own.
    min_edges = 0.85
    # Where the silhouettes of objects are given:
    deposit: Deposit | None = None  # what settles on them
    has_depth = False  # whether they get a veil of their own
    needs_objects = False

    @property
    def knows_objects(self) -> bool:
        return bool(self.deposit or self.has_depth)

    @abstractmethod
    def fields(self, raw: Tensor, local_rgb: Tensor, noise: Tensor, strength: float) -> Tensor:
        """`local_rgb` is the photo averaged to the fields' size. Strength 0 paints nothing.

        Noise acts here, after the network, which would learn to ignore it as an input.
        """

    def overlay(self, thumbnail: Tensor, fields: Tensor, draw: Draw) -> Overlay:
        """Falling particles, or a film on the lens. Training leaves it out."""
        return Overlay()

    def refract(self, image: np.ndarray, draw: Draw) -> None:  # noqa: B027
        """Change the finished image in place, for what bends light. Training leaves it out."""

    def paint(self, rgb: Tensor, fields: Tensor) -> Tensor:
        """Apply fields that have been enlarged to the size of `rgb`."""
        return torch.stack(self.pixel(*rgb.unbind(1), fields.unbind(1)), dim=1)


class Light(Formula):
    """Other light and air: a gain for each channel, a steeper tone curve, lost colour, a veil."""

    pixel = staticmethod(pixels.lit)
    MIN_GAIN = 0.2  # the share of its contrast that every object keeps

    def _pack(self, gain: Tensor, curve: Tensor, grey: Tensor, veil: Tensor) -> Tensor:
        """`curve` moves gain from the shadows to the highlights, and `grey` from colour to luma."""
        shadows = gain * (1 - curve)
        shadows = shadows * (self.MIN_GAIN / luma(shadows)).clamp(min=1)
        parts = shadows * (1 - grey), shadows * grey, 1.5 * curve * luma(gain), veil
        return torch.cat([part.expand(-1, -1, *gain.shape[2:]) for part in parts], dim=1)

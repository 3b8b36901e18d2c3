"""Frost on the lens: feathers of ice that grow in from its edges, on a film of rime."""

import math

import numpy as np
import torch
from torch import Tensor

from mmcfm.weather import lens, particles
from mmcfm.weather.formula import Draw, Overlay, enlarge
from mmcfm.weather.kinds.fog import ThinFog

_BARBS = 40  # on each feather
_TWIGS = 4  # on each barb
_MOST_OPAQUE = 0.8


class Frost(ThinFog):
    share = 0.1

    def overlay(self, thumbnail: Tensor, fields: Tensor, draw: Draw) -> Overlay:
        size, strength, rng = lens.size_for(draw.size_hw), draw.strength, draw.rng
        film, ice, grain = rng.uniform((0.15, 0.9, 0.25), (0.6, 1.8, 0.5))
        cold = _cold(rng)
        rime = torch.from_numpy(rng.random(size, np.float32)).mul_(2 * grain).add_(1 - grain)
        depth = torch.zeros(size)
        _grow_feathers(depth.numpy(), cold, rng)
        depth.mul_(ice).add_(enlarge(cold**3 + 0.08, size)[0, 0], alpha=3.5 * film).mul_(rime)
        clear = depth.mul_(-strength / math.log(2)).exp2_().mul_(_MOST_OPAQUE)
        colour = rng.uniform(0.93, 1) - rng.random() * np.array([0.13, 0.05, 0])
        # Iced glass dulls the scene. Without that, white crystals are lost on a bright photo.
        clear = clear.add_(1 - _MOST_OPAQUE)[None, None]
        return Overlay(clear, tuple(colour), transmission=1 - 0.22 * strength)


def _cold(rng: np.random.Generator) -> Tensor:
    """How thick the frost is, from 0 to 1: most at the edges, and in some patches."""
    places = torch.linspace(-1, 1, 32)
    x, y = places + rng.uniform(-0.3, 0.3), places[:, None] + rng.uniform(-0.3, 0.3)
    level = 3.5 * (torch.hypot(x, y) - rng.uniform(0.3, 0.9)) + lens.clouds((32, 32), 4, rng)
    return level.sigmoid()


def _grow_feathers(depth: np.ndarray, cold: Tensor, rng: np.random.Generator) -> None:
    """Curved stems that lean towards the middle, with barbs and twigs. Places are complex."""
    height, width = depth.shape
    side, zoom = math.sqrt(depth.size), math.exp(rng.uniform(-2.2, -1.3))
    tried = rng.random((round(7 / zoom**2), 3))
    cells = (tried[:, :2] * 32).astype(int)
    x, y, _ = tried[tried[:, 2] < cold[0, 0].numpy()[cells[:, 1], cells[:, 0]]].T[..., None]
    roots, count = x * width + 1j * y * height, len(x)
    length = side * zoom * rng.lognormal(-0.25, 0.4, (count, 1))
    along = (np.arange(_BARBS) + rng.random((count, _BARBS))) / _BARBS
    inwards = np.angle((width + 1j * height) / 2 - roots) + rng.normal(0, 0.7, (count, 1))
    heading = np.exp(1j * (inwards + rng.normal(0, 0.8, (count, 1)) * along))
    steps = length / _BARBS * heading
    joints = roots + steps.cumsum(1)
    weight = rng.uniform(0.3, 1, (count, 1)) * (1.1 - 0.5 * along)
    thickness = side * zoom / 130
    _stamp(depth, joints - 2 * steps, 4 * steps, 1.3 * thickness, 0.6 * weight)

    turns = np.exp(1j * rng.uniform(0.6, 1.05, (count, 1)) * np.resize([1, -1], _BARBS))
    taper = np.sqrt(along) * (1.05 - along) * rng.uniform(0.4, 1.1, along.shape)
    barbs = 0.7 * length * taper * heading * turns
    _stamp(depth, joints - 0.3 * barbs, 1.5 * barbs, thickness, weight)
    if side * zoom > 90:  # on a smaller image they would be under a pixel long
        at = (np.arange(_TWIGS) + 0.5) / _TWIGS
        twigs = barbs[..., None] * (0.55 - 0.35 * at) * np.exp(0.9j * np.resize([1, -1], _TWIGS))
        starts = joints[..., None] + barbs[..., None] * at - 0.3 * twigs
        _stamp(depth, starts, 1.3 * twigs, 0.7 * thickness, 0.8 * weight[..., None])


def _stamp(
    depth: np.ndarray, starts: np.ndarray, needles: np.ndarray, radius: float, weight: np.ndarray
) -> None:
    """A needle finer than a pixel becomes as wide as one, and fainter to match."""
    middles, length = (starts + needles / 2).ravel(), np.abs(needles).ravel() + 1e-6
    unit, wide = needles.ravel() / length, math.hypot(radius, 1)
    peak = np.broadcast_to(weight, needles.shape).ravel() * (1.5 * radius / wide)
    shape = np.hypot(length / 2, 1), np.full_like(length, wide), unit.real, unit.imag
    ellipses = np.stack([middles.imag, middles.real, *shape, peak], dtype=np.float32)
    particles.stamp(depth.ravel(), depth.shape[1], ellipses)


FORMULA = Frost()

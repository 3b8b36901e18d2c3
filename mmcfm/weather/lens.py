"""What settles on the lens: ice, and drops of water or mud."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_MAX_SIDE = 512  # what lies on the lens is never quite in focus
_POINTS = 12  # along each needle of ice
_Film = tuple[Tensor, np.ndarray]  # opacity as (1, 1, h, w) and its RGB colour, both in 0..1


def _clouds(size_hw: tuple[int, int], cells: float, rng: np.random.Generator) -> Tensor:
    """Smooth noise of about unit spread, with `cells` blobs along the photo's mean side."""
    grid = [2 + round(cells * side / math.sqrt(math.prod(size_hw))) for side in size_hw]
    coarse = torch.from_numpy(rng.standard_normal((1, 1, *grid), np.float32))
    return F.interpolate(coarse, size_hw, mode='bilinear').mul_(1.5)


def size_for(size_hw: tuple[int, int]) -> tuple[int, int]:
    shrink = min(1.0, _MAX_SIDE / max(size_hw))
    return max(1, round(size_hw[0] * shrink)), max(1, round(size_hw[1] * shrink))


def _ferns(size_hw: tuple[int, int], rng: np.random.Generator) -> Tensor:
    """Curved stems with needles at 60 degrees, as ice grows on glass. Places are complex."""
    height, width = size_hw
    length = math.sqrt(height * width) * math.exp(rng.uniform(-3.2, -1.4))
    stems = min(500, math.ceil(rng.uniform(0.3, 1.6) * height * width / length**2))
    along = np.linspace(0, 1, _POINTS)
    roots = rng.random((stems, 1)) * width + 1j * rng.random((stems, 1)) * height
    heading = np.exp(1j * (rng.uniform(0, 7, (stems, 1)) + rng.normal(0, 0.5, (stems, 1)) * along))
    reach = length * rng.uniform(0.4, 1.6, (stems, 1))
    joints = roots + reach * heading * along
    turns = np.exp(1j * math.pi / 3 * rng.choice([-1, 0, 1, -1, 1], joints.shape))
    needles = reach * heading * turns * (0.45 - 0.3 * along) * rng.uniform(0.4, 1.2, joints.shape)
    points = joints[..., None] + needles[..., None] * along
    pixels = points.imag.astype(int) % height * width + points.real.astype(int) % width
    weights = np.repeat(np.abs(needles) / _POINTS * rng.uniform(0.2, 1.2, (stems, 1)), _POINTS)
    ink = np.bincount(pixels.ravel(), weights, height * width).astype(np.float32)
    plane = F.pad(torch.from_numpy(ink).view(1, 1, height, width), (0, 1, 0, 1))
    pairs = plane[:, :, :-1] + plane[:, :, 1:]  # `avg_pool2d` takes ten times as long
    return (pairs[..., :-1] + pairs[..., 1:]).mul_(0.25)


def _ice(size: tuple[int, int], strength: float, rng: np.random.Generator) -> _Film:
    """A grainy film, cracked into cells, under ferns."""
    film, cracks, ferns, grain = rng.uniform((0.1, 0, 0, 0.05), (0.8, 0.9, 1.6, 0.5))
    cells = math.exp(rng.uniform(1.5, 3.6))
    rough = _clouds(size, 5 * cells, rng)
    veins = _clouds(size, cells, rng).add_(rough, alpha=0.3)
    depth = (1 - 4 * veins.abs()).clamp_(min=0).mul_(cracks).add_(film)
    depth.add_(_ferns(size, rng), alpha=ferns).add_(veins, alpha=0.15 * film)
    texture = _clouds(size, 3, rng).mul_(0.4).add_(rough, alpha=grain).exp_()
    opacity = 0.85 * (1 - depth.clamp_(min=0).mul_(texture).mul_(-strength).exp_())
    return opacity, rng.uniform(0.88, 1) - rng.random() * np.array([0.2, 0.08, 0])


def _drops(size: tuple[int, int], strength: float, rng: np.random.Generator) -> _Film:
    """Blots of two sizes, which spread as strength rises."""
    cells = math.exp(rng.uniform(2.6, 4.2))
    level = _clouds(size, cells, rng).add_(_clouds(size, 2.3 * cells, rng), alpha=0.5)
    level.add_(_clouds(size, 3, rng), alpha=0.35).sub_(rng.uniform(1.4, 2) - 0.9 * strength)
    opacity = rng.uniform(0.4, 0.7) * min(1.0, 3 * strength)
    mud, water = np.array([0.25, 0.2, 0.14]), np.array([0.8, 0.85, 0.9])
    colour = mud + (water - mud) * rng.beta(0.5, 0.5)
    return level.mul_(rng.uniform(0.8, 2.2)).clamp_(0, 1).mul_(opacity), colour


FILMS = dict(ice=_ice, drops=_drops)

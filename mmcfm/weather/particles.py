"""Falling snow and rain at several distances, and the haze of flakes too far off to make out."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

_MAX_SIDE = 1280  # flakes are drawn no larger than this, and enlarged with the fields
_MIN_TRANSMISSION = 0.3
_REACH = 2.2  # where a flake fades out, in radii


class _Fall(NamedTuple):
    # From far to near: flakes in a photo at full strength, their radius in thousandths of its side,
    # and their opacity. The nearest are out of focus, hence large and faint.
    layers: tuple[tuple[int, float, float], ...]
    streak: tuple[float, float]  # length over width: 1 is still air and a fast shutter
    wind: float  # at most, in radians from the vertical
    scatter: float  # of single flakes about the wind


_FALLS = dict(
    snow=_Fall(
        ((2600, 1.0, 0.75), (900, 1.9, 0.95), (170, 3.4, 0.9), (14, 8.0, 0.45)), (1, 8), 0.9, 0.4
    ),
    blizzard=_Fall(((5000, 1.6, 0.5), (1500, 3.0, 0.6), (160, 6.0, 0.5)), (1.5, 10), 1.1, 0.2),
    rain=_Fall(((14000, 0.45, 0.11), (3600, 0.75, 0.15), (300, 1.5, 0.12)), (16, 40), 0.45, 0.07),
)


def draw(kind: str, size_hw: tuple[int, int], strength: float, rng: np.random.Generator) -> Tensor:
    """Opacity in 0..1, as (1, 1, h, w). A higher strength adds flakes and moves none."""
    shrink = min(1.0, _MAX_SIDE / max(size_hw))
    height, width = (max(1, round(side * shrink)) for side in size_hw)
    fall = _FALLS[kind]
    density = rng.lognormal(0.2, 0.35)
    zoom = math.exp(rng.uniform(0, 0.8))
    wind = rng.uniform(-fall.wind, fall.wind)
    streak = fall.streak[0] + (fall.streak[1] - fall.streak[0]) * rng.random() ** 2
    unit = zoom * math.sqrt(height * width) / 1000

    depth = torch.zeros(height, width)
    for count, radius, opacity in fall.layers:
        draws = rng.random((round(count * density / (zoom * math.sqrt(streak))), 5), np.float32)
        y, x, size, turn, shade = draws[: round(len(draws) * strength)].T
        across = radius * unit * (0.5 + 0.5 * size)
        along = across * streak
        # A flake finer than a pixel becomes as wide as one, and fainter to match.
        wide, long = np.sqrt(across**2 + 0.2), np.sqrt(along**2 + 0.2)
        peak = opacity * (1.2 + 1.6 * shade) * across * along / (wide * long)
        if len(y):
            _stamp(
                depth,
                y * height,
                x * width,
                _REACH * long,
                _REACH * wide,
                wind + fall.scatter * (turn - 0.5),
                peak,
            )
    return depth.neg_().exp_().neg_().add_(1)[None, None]


def _stamp(
    depth: Tensor, y: np.ndarray, x: np.ndarray,
    long: np.ndarray, wide: np.ndarray, angle: np.ndarray, peak: np.ndarray,
) -> None:  # fmt: skip
    """Add `peak * (1 - r^2)^3` over an ellipse for each flake, wrapping at the borders.

    Each row of an ellipse is a chord about a centre that slides with the streak, so the window is
    sheared to follow it. Arrays are (column, row, flake): the long axis is the contiguous one.
    """
    width = depth.shape[1]
    sin, cos = np.sin(angle), np.cos(angle)
    half_height = np.hypot(long * cos, wide * sin)
    half_chord = long * wide / half_height
    slope = sin * cos * (long**2 - wide**2) / half_height**2

    rows = (
        np.ceil(y - 0.5 - half_height) + np.arange(2 * half_height.max(), dtype=np.float32)[:, None]
    )
    dy = rows + 0.5 - y
    centres = x + slope * dy - 0.5
    starts = np.ceil(centres - half_chord)
    steps = np.arange(math.ceil(2 * half_chord.max()))[:, None, None]
    dx = torch.from_numpy((starts - centres) / half_chord + steps.astype(np.float32) / half_chord)
    values = torch.addcmul(torch.from_numpy(1 - (dy / half_height) ** 2), dx, dx, value=-1)
    values.clamp_(min=0).pow_(3).mul_(torch.from_numpy(peak))
    pixels = (rows.astype(int) * width + starts.astype(int)) % depth.numel() + steps
    depth.view(-1).index_add_(
        0, torch.from_numpy(pixels).clamp_(max=depth.numel() - 1).view(-1), values.view(-1)
    )


def haze(
    before: Tensor, covered: Tensor, opacity: Tensor, strength: float, rng: np.random.Generator
) -> tuple[float, float]:
    """The veil's transmission and grey level, from a thumbnail's luma with and without cover.

    Patches and flakes add contrast. The veil is the thinnest that takes that away again, and
    more as strength rises.
    """
    grey = rng.uniform(0.6, 0.8)
    (spread, mean), (flake_spread, flake_mean), (original, _) = (
        (float(values.std()), float(values.mean()))
        for values in (covered.numpy(), opacity.numpy()[..., ::3, ::3], before.numpy())
    )
    veils = np.linspace(1 - 0.2 * strength, 1 - (1 - _MIN_TRANSMISSION) * strength**0.5, 200)
    background = veils * mean + (1 - veils) * grey
    variance = (veils * spread) ** 2 * ((1 - flake_mean) ** 2 + flake_spread**2)
    variance += (flake_spread * (1 - background)) ** 2
    wanted = ((1 - 0.3 * strength) * original) ** 2
    return float(veils[np.maximum(variance, wanted).argmin()]), grey

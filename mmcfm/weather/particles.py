"""Falling snow and rain at several distances, and the haze of flakes too far off to make out."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mmcfm.weather.jit import compiled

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
    """The share of each pixel left clear, as (1, 1, h, w).

    A higher strength adds flakes and moves none.
    """
    shrink = min(1.0, _MAX_SIDE / max(size_hw))
    height, width = (max(1, round(side * shrink)) for side in size_hw)
    fall = _FALLS[kind]
    density = rng.lognormal(0.2, 0.35)
    zoom = math.exp(rng.uniform(0, 0.8))
    wind = rng.uniform(-fall.wind, fall.wind)
    streak = fall.streak[0] + (fall.streak[1] - fall.streak[0]) * rng.random() ** 2
    unit = zoom * math.sqrt(height * width) / 1000

    log_clear = torch.zeros(height, width)  # to base 2, whose powers are the fastest
    for count, radius, opacity in fall.layers:
        draws = rng.random((round(count * density / (zoom * math.sqrt(streak))), 5), np.float32)
        y, x, size, turn, shade = draws[: round(len(draws) * strength)].T
        across = radius * unit * (0.5 + 0.5 * size)
        along = across * streak
        # A flake finer than a pixel becomes as wide as one, and fainter to match.
        wide, long = np.sqrt(across**2 + 0.2), np.sqrt(along**2 + 0.2)
        peak = opacity * (1.2 + 1.6 * shade) * across * along / (wide * long)
        angle = wind + fall.scatter * (turn - 0.5)
        shapes = _REACH * long, _REACH * wide, np.sin(angle), np.cos(angle)
        _stamp(log_clear.numpy(), np.stack([y * height, x * width, *shapes, peak / -math.log(2)]))
    return log_clear.exp2_()[None, None]


@compiled
def _stamp(canvas: np.ndarray, ellipses: np.ndarray) -> None:
    """Add `peak * (1 - r^2)^3` over each ellipse, wrapping at the borders.

    Each row of an ellipse is a chord about a centre that slides with the streak.
    """
    width, pixels = canvas.shape[1], canvas.ravel()
    for index in range(ellipses.shape[1]):
        y, x, long, wide, sin, cos, peak = ellipses[:, index]
        half_height = math.sqrt((long * cos) ** 2 + (wide * sin) ** 2)
        half_chord = long * wide / half_height
        slope = sin * cos * (long * long - wide * wide) / half_height**2
        for row in range(math.ceil(y - 0.5 - half_height), math.ceil(y - 0.5 + half_height)):
            dy = row + 0.5 - y
            centre, room = x + slope * dy - 0.5, 1 - (dy / half_height) ** 2
            start = math.ceil(centre - half_chord)
            for column in range(start, start + math.ceil(2 * half_chord)):
                place = row * width + column
                place = place if 0 <= place < len(pixels) else place % len(pixels)
                pixels[place] += peak * max(room - ((column - centre) / half_chord) ** 2, 0) ** 3


def haze(
    before: Tensor, covered: Tensor, clear: Tensor, strength: float, rng: np.random.Generator
) -> tuple[float, float]:
    """The veil's transmission and grey level, from a thumbnail's luma with and without cover.

    Patches and flakes add contrast. The veil is the thinnest that takes that away again, and
    more as strength rises.
    """
    grey = rng.uniform(0.6, 0.8)
    (spread, mean), (flake_spread, clear_mean), (original, _) = (
        (float(values.std()), float(values.mean()))
        for values in (covered.numpy(), clear.numpy()[..., ::3, ::3].copy(), before.numpy())
    )
    veils = np.linspace(1 - 0.2 * strength, 1 - (1 - _MIN_TRANSMISSION) * strength**0.5, 200)
    background = veils * mean + (1 - veils) * grey
    variance = (veils * spread) ** 2 * (clear_mean**2 + flake_spread**2)
    variance += (flake_spread * (1 - background)) ** 2
    wanted = ((1 - 0.3 * strength) * original) ** 2
    return float(veils[np.maximum(variance, wanted).argmin()]), grey

"""Falling snow and rain at several distances."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mmcfm.weather.formula import Draw
from mmcfm.weather.jit import compiled

_MAX_SIDE = 1280  # flakes are drawn no larger than this, and enlarged with the fields
_REACH = 2.2  # where a flake fades out, in radii
_GOLDEN = 0.618  # of a row, so that no repeat lies straight under another


class Fall(NamedTuple):
    # From far to near: flakes in a photo at full strength, their radius in thousandths of its side,
    # and their opacity. The nearest are out of focus, hence large and faint.
    layers: tuple[tuple[int, float, float], ...]
    streak: tuple[float, float]  # length over width: 1 is still air and a fast shutter
    wind: float  # at most, in radians from the vertical
    scatter: float  # of single flakes about the wind
    # Streaks all look alike, so a part of the photo can be drawn and repeated. It starts at another
    # column each time.
    repeats: int = 1


def draw(fall: Fall, how: Draw) -> Tensor:
    """The share of each pixel left clear, as (1, 1, h, w).

    A higher strength adds flakes and moves none.
    """
    size_hw, strength, rng = how
    shrink = min(1.0, _MAX_SIDE / max(size_hw))
    height, width = (max(1, round(side * shrink)) for side in size_hw)
    density = rng.lognormal(0.2, 0.35)
    zoom = math.exp(rng.uniform(0, 0.8))
    wind = rng.uniform(-fall.wind, fall.wind)
    streak = fall.streak[0] + (fall.streak[1] - fall.streak[0]) * rng.random() ** 2
    unit = zoom * math.sqrt(height * width) / 1000

    rows = height if fall.repeats == 1 else height // fall.repeats + _GOLDEN
    log_clear = torch.zeros(math.ceil(rows * width))  # to base 2, whose powers are the fastest
    density *= rows / height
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
        ellipses = np.stack([y * rows, x * width, *shapes, peak / -math.log(2)])
        stamp(log_clear.numpy(), width, ellipses)
    clear = log_clear.exp2_()
    clear = clear if rows == height else torch.from_numpy(np.resize(clear.numpy(), height * width))
    return clear.view(1, 1, height, width)


@compiled
def stamp(pixels: np.ndarray, width: int, ellipses: np.ndarray) -> None:
    """Add `peak * (1 - r^2)^3` over each ellipse, to a flattened canvas. It wraps at the borders.

    Each row of an ellipse is a chord about a centre that slides with the streak.
    """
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

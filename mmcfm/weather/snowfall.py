"""Falling snow: flakes at several distances, and the haze of those too far away to make out."""

import math

import numpy as np
import torch
from torch import Tensor

_MAX_SIDE = 1280  # flakes are drawn no larger than this, and enlarged with the fields
_MIN_TRANSMISSION = 0.3
# From far to near: flakes in a photo at full strength, their radius in thousandths of its side,
# and their opacity. The nearest are out of focus, hence large and faint.
_LAYERS = ((2600, 1.0, 0.75), (900, 1.9, 0.95), (170, 3.4, 0.9), (14, 8.0, 0.45))


def flakes(size_hw: tuple[int, int], strength: float, rng: np.random.Generator) -> Tensor:
    """Opacity in 0..1, as (1, 1, h, w). A higher strength adds flakes and moves none."""
    shrink = min(1.0, _MAX_SIDE / max(size_hw))
    height, width = (max(1, round(side * shrink)) for side in size_hw)
    density = rng.lognormal(0.2, 0.35)
    zoom = math.exp(rng.uniform(0, 0.8))
    wind = rng.uniform(-0.9, 0.9)  # radians from the vertical
    streak = 1 + 7 * rng.random() ** 2  # length over width: 1 is still air and a fast shutter
    unit = zoom * math.sqrt(height * width) / 1000

    depth = torch.zeros(height * width)
    for count, radius, opacity in _LAYERS:
        draws = rng.random((round(count * density / (zoom * math.sqrt(streak))), 5), np.float32)
        y, x, size, turn, shade = torch.from_numpy(draws[: round(len(draws) * strength)]).T[
            ..., None, None
        ]
        across = radius * unit * (0.5 + 0.5 * size)
        along = across * streak
        angle = wind + 0.4 * (turn - 0.5)
        # A flake finer than a pixel becomes as wide as one, and fainter to match.
        blurred_across, blurred_along = (across**2 + 0.2).sqrt(), (along**2 + 0.2).sqrt()
        peak = opacity * (1.2 + 1.6 * shade) * across * along / (blurred_across * blurred_along)
        reach = 2.2 * math.hypot(radius * unit * streak, 0.45)
        _stamp(
            depth,
            (height, width),
            y * height,
            x * width,
            blurred_along,
            blurred_across,
            angle,
            peak,
            reach,
        )
    return (1 - depth.neg_().exp_()).view(1, 1, height, width)


def _stamp(
    depth: Tensor, size_hw: tuple[int, int], y: Tensor, x: Tensor,
    along: Tensor, across: Tensor, angle: Tensor, peak: Tensor, reach: float,
) -> None:  # fmt: skip
    """Add a soft ellipse for each flake. The window is sheared to follow the streak."""
    if not len(y):
        return
    height, width = size_hw
    sin, cos = angle.sin(), angle.cos()
    half_height = math.ceil(max(reach * float(cos.max()), 2.2 * float(across.max())))
    half_width = math.ceil(2.2 * float((across / cos).max()))
    rows = y.floor() + torch.arange(-half_height, half_height + 1)[:, None]
    dy = rows + 0.5 - y
    slope = sin * cos * (along**2 - across**2) / ((along * cos) ** 2 + (across * sin) ** 2)
    columns = (x + slope * dy).floor() + torch.arange(-half_width, half_width + 1)
    dx = columns + 0.5 - x
    distance = ((dy * cos + dx * sin) / along) ** 2 + ((dx * cos - dy * sin) / across) ** 2
    values = peak * (1 - distance / 2.2**2).clamp_(min=0).pow_(3)
    pixels = (
        rows.long() % height * width + columns.long() % width
    )  # wrapped, so edges get their share
    depth.index_add_(0, pixels.flatten(), values.flatten())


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

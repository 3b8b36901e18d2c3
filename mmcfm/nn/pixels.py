"""What each formula does to one pixel, given its red, green and blue in 0..1 and the fields there.

This is plain arithmetic, so training runs it on whole planes and `mmcfm.weather` compiles it for
single numbers. Constants are float32, since one double would double the width of all that follows.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

Value = Any  # a plane or a number
RGB = tuple[Value, Value, Value]

RELIEF = np.float32(0.5)  # the share of the photo's local contrast that shows in lying snow
_FADING = np.float32(0.35)  # the share of its colour that bare ground loses beside snow
_SNOW = tuple(map(np.float32, (0.97, 0.99, 1.03)))
_LUMA = tuple(map(np.float32, (0.299, 0.587, 0.114)))


def mix(start: Value, end: Value, share: Value) -> Value:
    return start + (end - start) * share


def luma(red: Value, green: Value, blue: Value) -> Value:
    return red * _LUMA[0] + green * _LUMA[1] + blue * _LUMA[2]


def veiled(red: Value, green: Value, blue: Value, fields: Sequence[Value]) -> RGB:
    """Fields: the gain of colour, the gain of grey, and a veil of three channels."""
    gain, grey = fields[0], luma(red, green, blue) * fields[1]
    return (
        red * gain + grey + fields[2],
        green * gain + grey + fields[3],
        blue * gain + grey + fields[4],
    )


def covered(red: Value, green: Value, blue: Value, fields: Sequence[Value]) -> RGB:
    """Fields: three weights and a bias that decide the cover, its white, and its onset."""
    grey, onset = luma(red, green, blue), fields[5]
    level = red * fields[0] + green * fields[1] + blue * fields[2] + fields[3]
    cover, faded, snow = torch.sigmoid(level) * onset, onset * _FADING, grey * RELIEF + fields[4]
    return (
        mix(mix(red, grey, faded), snow * _SNOW[0], cover),
        mix(mix(green, grey, faded), snow * _SNOW[1], cover),
        mix(mix(blue, grey, faded), snow * _SNOW[2], cover),
    )


def lit(red: Value, green: Value, blue: Value, fields: Sequence[Value]) -> RGB:
    """The last ten fields: three gains of colour, three of grey, a tone curve, and a veil."""
    grey = luma(red, green, blue)
    curve = grey * fields[-4]
    return (
        red * (fields[-10] + curve) + grey * fields[-7] + fields[-3],
        green * (fields[-9] + curve) + grey * fields[-6] + fields[-2],
        blue * (fields[-8] + curve) + grey * fields[-5] + fields[-1],
    )


def covered_and_lit(red: Value, green: Value, blue: Value, fields: Sequence[Value]) -> RGB:
    red, green, blue = covered(red, green, blue, fields)
    return lit(red, green, blue, fields)


def mapped(red: Value, green: Value, blue: Value, fields: Sequence[Value]) -> RGB:
    """Fields: a matrix of changes, row by row, and a shift of three channels."""
    return (
        red + red * fields[0] + green * fields[1] + blue * fields[2] + fields[9],
        green + red * fields[3] + green * fields[4] + blue * fields[5] + fields[10],
        blue + red * fields[6] + green * fields[7] + blue * fields[8] + fields[11],
    )

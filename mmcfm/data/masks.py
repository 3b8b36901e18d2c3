"""Boxes as pixels."""

from collections.abc import Iterable

import numpy as np


def box_mask(shape: tuple[int, ...], boxes: Iterable, spared: Iterable = ()) -> np.ndarray:
    """True for the pixels that lie wholly in one of `boxes`, and touch none of `spared`."""
    mask = np.zeros(shape, bool)
    for group, value, low, high in (
        (boxes, True, np.ceil, np.floor),
        (spared, False, np.floor, np.ceil),
    ):
        for box in group:
            (left, top), (right, bottom) = (
                corner.clip(0).astype(int) for corner in (low(box[:2]), high(box[2:]))
            )
            mask[top:bottom, left:right] = value
    return mask

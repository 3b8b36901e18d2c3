"""Whether a labelled object is still there, and in place, in a generated image."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

MIN_CONTRAST = 0.15
_MARGIN = 2  # pixels around the box, so that an outline on its border counts
_MIN_DETAIL = 2.0  # grey levels; below this, JPEG's own noise would decide the result
_ENOUGH_SIDE = 128  # larger boxes are judged at a reduced scale


@dataclass(frozen=True)
class Visibility:
    contrast: float  # the share of the original's fine detail that is left, in place
    edges: float  # the correlation of fine detail, which collapses if edges move or are hidden

    def margin(self, min_edges: float) -> float:
        """Negative for a failed box; otherwise how far it is from failing, up to 1."""
        return min(
            (self.contrast - MIN_CONTRAST) / (1 - MIN_CONTRAST),
            (self.edges - min_edges) / (1 - min_edges),
        )


def summary(boxes: list[Visibility]) -> dict[str, object]:
    """Columns for a report."""
    edges = [box.edges for box in boxes]
    return {
        'boxes checked': len(edges),
        'edges, median': f'{np.median(edges):.2f}' if edges else '-',
        'edges, worst': f'{min(edges):.2f}' if edges else '-',
    }


def _detail(grey: Image.Image, factor: int) -> np.ndarray:
    """Each pixel's difference from the mean of its 3x3 neighbourhood."""
    pixels = np.asarray(grey.reduce(factor))
    padded = np.pad(pixels, 1, mode='edge')
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return pixels - (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]) / 9


def measure(before: Image.Image, after: Image.Image, xyxy: tuple[float, ...]) -> Visibility:
    """Compare at the finest scale where the original has detail. A blank box cannot fail."""
    x1, y1 = (max(0, math.floor(value) - _MARGIN) for value in xyxy[:2])
    x2, y2 = (
        min(limit, math.ceil(value) + _MARGIN)
        for value, limit in zip(xyxy[2:], before.size, strict=True)
    )
    crops = [image.crop((x1, y1, x2, y2)).convert('F') for image in (before, after)]
    side = min(x2 - x1, y2 - y1)
    factor = max(1, side // _ENOUGH_SIDE)
    while side >= 3 * factor:
        original = _detail(crops[0], factor)
        power = float(np.mean(original**2))
        if power >= _MIN_DETAIL**2:
            generated = _detail(crops[1], factor)
            shared = float(np.mean(original * generated))
            return Visibility(
                shared / power, shared / math.sqrt(power * float(np.mean(generated**2)) + 1e-12)
            )
        factor *= 2
    return Visibility(1.0, 1.0)

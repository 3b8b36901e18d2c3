"""Run a generator over a photo of any size, in overlapping tiles."""

import math
from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmcfm.data.tiling import spans
from mmcfm.nn.filters import box_mean

Region = tuple[slice, slice]


def feathered(
    make: Callable[[Region], np.ndarray], shape: tuple[int, ...], side: int
) -> np.ndarray:
    """Assemble what `make` gives for regions of at most `side`, each fading in over the last.

    Beside the result, only one row of tiles is held, as bytes.
    """
    result = np.empty(shape, np.uint8)
    for rows, above in spans(shape[0], side):
        strip = np.empty_like(result[rows])
        for columns, before in spans(shape[1], side):
            _fade_in(strip[:, columns].swapaxes(0, 1), make((rows, columns)).swapaxes(0, 1), before)
        _fade_in(result[rows], strip, above)
    return result


def _fade_in(old: np.ndarray, new: np.ndarray, overlap: int) -> None:
    for line in range(overlap):
        share = np.float32(math.sin(math.pi / 2 * (line + 0.5) / overlap) ** 2)
        old[line] = (1 - share) * old[line] + share * new[line] + 0.5
    old[overlap:] = new[overlap:]


def toned_like(made: Tensor, given: Tensor, known: Tensor) -> Tensor:
    """Give a tile the broad tones of its `known` pixels. All are channels first.

    Instance norm makes a tile's tones depend on what else is in it, so neighbours would differ.
    """
    sums = F.adaptive_avg_pool2d(torch.cat([(given - made) * known, known])[None], 8)
    sums = sums + 0.1 * sums.mean((2, 3), keepdim=True)  # reaches into holes
    drift = sums[:, :3] / sums[:, 3:].clamp(min=1e-6)
    return made + F.interpolate(drift, made.shape[1:], mode='bilinear')[0]


def set_into(made: Tensor, given: Tensor, hole: Tensor) -> Tensor:
    """`made` inside the hole, fading in over its outermost pixels, and `given` elsewhere."""
    nearby = box_mean(hole, 3)
    return given.lerp(made, hole * (2 * nearby - 1).clamp(min=0.1))

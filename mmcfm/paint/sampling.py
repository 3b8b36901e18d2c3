"""Slanted, stretched views of a photo.

A view is a `centre` (x, y) and a 2x2 matrix of `axes`, whose columns lead from the centre to the
middle of the view's right edge and of its bottom edge. Pixel (0, 0) covers 0..1 both ways.
"""

import functools
import math

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor


@functools.lru_cache(maxsize=8)
def grid(size_wh: tuple[int, int]) -> Tensor:
    """The pixel centres of a view, from -1 to 1: height x width x 2. Do not change it."""
    xs, ys = ((2 * torch.arange(side) + 1) / side - 1 for side in size_wh)
    return torch.stack(torch.meshgrid(xs, ys, indexing='xy'), -1)


def look_up(pixels: Tensor, points: Tensor, *, mode: str = 'bilinear') -> Tensor:
    """`pixels` (channels first) at `points`, which run from -1 to 1. The border repeats."""
    return F.grid_sample(pixels[None], points[None], mode, 'border', align_corners=False)[0]


def view(rgb: np.ndarray, centre: np.ndarray, axes: np.ndarray, size_wh: tuple[int, int]) -> Tensor:
    """Channels x height x width, in grey levels.

    Only the part in view is read, and it is first shrunk as far as the view shrinks it.
    """
    reach = 1.2 * np.abs(axes).sum(1) + 2
    limit = np.array(rgb.shape[1::-1])
    low = np.clip(np.floor(centre - reach), 0, limit - 1).astype(int)
    high = np.clip(np.ceil(centre + reach), low + 1, limit).astype(int)
    part = rgb[low[1] : high[1], low[0] : high[0]]
    step = (2 * np.linalg.norm(axes, axis=0) / size_wh).min()
    if step > 1.5:
        size = tuple(math.ceil(side / step) for side in high - low)
        planes = part.shape[2]
        shrunk = Image.fromarray(part if planes > 1 else part[..., 0]).resize(
            size, Image.Resampling.BOX
        )
        part = np.asarray(shrunk).reshape(*size[::-1], planes)
    scale = 2 / (high - low)
    matrix = torch.tensor(axes * scale[:, None], dtype=torch.float32)
    offset = torch.tensor((centre - low) * scale - 1, dtype=torch.float32)
    points = grid(size_wh) @ matrix.T + offset
    pixels = torch.from_numpy(part.astype(np.float32)).permute(2, 0, 1)
    return look_up(pixels, points, mode='bicubic' if step < 1.2 else 'bilinear')

"""For the weathers that settle on the lens."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_MAX_SIDE = 1600  # what lies on the lens is never quite in focus


def clouds(size_hw: tuple[int, int], cells: float, rng: np.random.Generator) -> Tensor:
    """Smooth noise of about unit spread, with `cells` blobs along the photo's mean side."""
    grid = [2 + round(cells * side / math.sqrt(math.prod(size_hw))) for side in size_hw]
    coarse = torch.from_numpy(rng.standard_normal((1, 1, *grid), np.float32))
    return F.interpolate(coarse, size_hw, mode='bilinear').mul_(1.5)


def size_for(size_hw: tuple[int, int]) -> tuple[int, int]:
    shrink = min(1.0, _MAX_SIDE / max(size_hw))
    return max(1, round(size_hw[0] * shrink)), max(1, round(size_hw[1] * shrink))

"""Fixed filters for images and maps, with channels before height and width."""

import torch.nn.functional as F
from torch import Tensor


def box_mean(maps: Tensor, radius: int) -> Tensor:
    """The mean over a square around each pixel. At a border, over the part that is inside."""
    return F.avg_pool2d(maps, 2 * radius + 1, 1, radius, count_include_pad=False)

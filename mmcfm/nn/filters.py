"""Fixed filters for images and maps, with channels before height and width."""

import torch.nn.functional as F
from torch import Tensor


def box_mean(maps: Tensor, radius: int) -> Tensor:
    """The mean over a square around each pixel. At a border, over the part that is inside."""
    side = 2 * radius + 1
    rows = F.avg_pool2d(maps, (1, side), 1, (0, radius), count_include_pad=False)
    return F.avg_pool2d(rows, (side, 1), 1, (radius, 0), count_include_pad=False)

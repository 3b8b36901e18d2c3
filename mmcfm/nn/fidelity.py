"""How close an image is to its reference. Images are 3 x height x width, in grey levels.

With a `mask` (height x width, boolean), only its pixels count.
"""

import math

import torch
from torch import Tensor

_CEILING_DB = 100.0  # for equal images, whose infinite score would swallow a mean


def psnr(image: Tensor, reference: Tensor, mask: Tensor | None = None) -> float:
    return _decibels(_mean((image.double() - reference) ** 2, mask))


def ssim(image: Tensor, reference: Tensor, mask: Tensor | None = None) -> float:
    """With an 11 px Gaussian window, channel by channel, at the pixels where the window fits."""
    taps = torch.softmax(-((torch.arange(11.0, dtype=torch.float64) - 5) ** 2) / (2 * 1.5**2), 0)
    x, y = image.double(), reference.double()
    moments = torch.stack([x, y, x * x + y * y, x * y])
    for axis in (2, 3):
        moments = moments.unfold(axis, 11, 1) @ taps
    mean_x, mean_y, squares, product = moments
    means, c1, c2 = mean_x**2 + mean_y**2, (0.01 * 255) ** 2, (0.03 * 255) ** 2
    luminance = (2 * mean_x * mean_y + c1) / (means + c1)
    structure = (2 * (product - mean_x * mean_y) + c2) / (squares - means + c2)
    return _mean(luminance * structure, None if mask is None else mask[5:-5, 5:-5])


def sharpness_difference(image: Tensor, reference: Tensor, mask: Tensor | None = None) -> float:
    """The CFM-GAN paper's Eq. 17 and 18, in decibels: higher is closer."""
    both = torch.stack([image, reference]).double()
    gradients = both.diff(dim=2)[..., 1:].abs() + both.diff(dim=3)[..., 1:, :].abs()
    return _decibels(_mean(gradients.diff(dim=0).abs(), None if mask is None else mask[1:, 1:]))


def _mean(values: Tensor, mask: Tensor | None) -> float:
    return float((values if mask is None else values[..., mask]).mean())


def _decibels(error: float) -> float:
    return min(10 * math.log10(255**2 / error), _CEILING_DB) if error else _CEILING_DB

"""DASR's degradation: blur, MATLAB's bicubic reduction, noise. Images are ... x height x width."""

import functools
import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

KERNEL_SIDE = 21


def gaussian(sigma_x: float, sigma_y: float, angle: float = 0.0) -> Tensor:
    """A kernel whose first axis is turned by `angle` radians. Sigmas of zero do not blur."""
    offsets = torch.arange(KERNEL_SIDE) - KERNEL_SIDE // 2
    x, y, cos, sin = offsets, offsets[:, None], math.cos(angle), math.sin(angle)
    along, across = (x * cos + y * sin) / (sigma_x + 1e-6), (y * cos - x * sin) / (sigma_y + 1e-6)
    kernel = torch.exp(-(along**2 + across**2) / 2)
    return kernel / kernel.sum()


def blur(images: Tensor, kernel: Tensor) -> Tensor:
    """With reflected borders, and by FFT, in place of 441 taps a pixel."""
    padded = F.pad(images, [KERNEL_SIDE // 2] * 4, 'reflect')
    size = [-(-side // 32) * 32 for side in padded.shape[-2:]]  # a large prime factor is slow
    whole = torch.fft.irfft2(torch.fft.rfft2(padded, size) * torch.fft.rfft2(kernel, size), size)
    return whole[..., KERNEL_SIDE - 1 : padded.shape[-2], KERNEL_SIDE - 1 : padded.shape[-1]]


def bicubic(images: Tensor, size_hw: tuple[int, ...]) -> Tensor:
    """Keys' kernel with a = -0.5, widened when it shrinks. torch's own has a = -0.75."""
    rows, columns = (
        _resampling(old, new).to(images.device)
        for old, new in zip(images.shape[-2:], size_hw, strict=True)
    )
    with torch.autocast(images.device.type, enabled=False):  # bfloat16 holds no half grey levels
        return rows @ (images @ columns.T)


@functools.lru_cache(maxsize=16)
@torch.inference_mode(False)  # training may need what validation cached
def _resampling(old: int, new: int) -> Tensor:
    """new x old. Taps beyond the image fall on its edge."""
    width = max(old / new, 1)
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres - 2 * width).astype(int) + np.arange(math.ceil(4 * width) + 2)
    x = np.abs(taps - centres) / width
    weights = np.where(x <= 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)
    weights *= x < 2
    matrix = np.zeros((new, old), np.float32)
    rows = np.arange(new)[:, None]
    np.add.at(matrix, (rows, taps.clip(0, old - 1)), weights / weights.sum(1, keepdims=True))
    return torch.from_numpy(matrix)


def degrade(images: Tensor, kernel: Tensor, scale: int, noise: Tensor | float = 0.0) -> Tensor:
    """From grey levels to whole grey levels. `noise` is added at the small size."""
    small = bicubic(blur(images, kernel), tuple(side // scale for side in images.shape[-2:]))
    return (small + noise).round().clamp(0, 255)

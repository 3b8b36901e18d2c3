"""Lay a small translated copy on its full-size photo, and keep the photo's own detail.

Around each place, the copy is fitted as `gain * photo + offset`, as in a guided filter. The gain is
a smooth map with a floor, so no edge can move or vanish. Maps are 1 x channels x height x width.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from mmcfm.nn.filters import box_mean
from mmcfm.weather import kernel
from mmcfm.weather.formula import Overlay
from mmcfm.weather.jit import per_pixel
from mmcfm.weather.pixels import RGB, Value

_SIDE = 128  # of the gain
_local_mean = partial(box_mean, radius=6)
_GAIN_RANGE = 0.3, 1.2
_FLAT_VARIANCE = (2 / 255) ** 2


def toned_like(rgb: np.ndarray, translated: np.ndarray) -> np.ndarray:
    """Only the copy's colours and contrast. Both are RGB `uint8` arrays of the same view."""
    photo, copy = _small(rgb), _small(translated)
    gain = _gain(photo, copy)
    offset = _local_mean(copy) - gain * _local_mean(photo)
    return _painted(rgb, _local_mean(gain), _local_mean(offset))


def with_change(
    rgb: np.ndarray, small: Tensor, translated: Tensor, enlarge: Callable[[Tensor], Tensor]
) -> np.ndarray:
    """The copy's new texture too. `small` is what was translated; all three work from 0 to 1."""
    pair = (F.adaptive_avg_pool2d(each, _SIDE) for each in (small, translated))
    gain = _resized(_local_mean(_gain(*pair)), small.shape[2:])
    # The translation with the photo's own share turned to grey: an image, as `enlarge` expects.
    change = translated - gain * (small - 0.5)
    beyond = change - change.clamp(0, 1)
    change = enlarge(change - beyond)
    size = min(change.shape[2], rgb.shape[0]), min(change.shape[3], rgb.shape[1])
    gain, change, rest = (_resized(each, size) for each in (gain, change, beyond - gain / 2))
    return _painted(rgb, gain, rest.add_(change))


def _gain(photo: Tensor, copy: Tensor) -> Tensor:
    photo_mean, copy_mean = _local_mean(photo), _local_mean(copy)
    covariance = (_local_mean(photo * copy) - photo_mean * copy_mean).mean(1, keepdim=True)
    variance = (_local_mean(photo**2) - photo_mean**2).mean(1, keepdim=True)
    return (covariance / (variance + _FLAT_VARIANCE)).clamp(*_GAIN_RANGE)


def _painted(rgb: np.ndarray, gain: Tensor, offset: Tensor) -> np.ndarray:
    return kernel.paint(_scaled, rgb, torch.cat([gain, offset], dim=1), Overlay(), bgr=False)


@per_pixel
def _scaled(red: Value, green: Value, blue: Value, fields: Sequence[Value]) -> RGB:
    return red * fields[0] + fields[1], green * fields[0] + fields[2], blue * fields[0] + fields[3]


def _small(rgb: np.ndarray) -> Tensor:
    small = np.array(Image.fromarray(rgb).resize((_SIDE, _SIDE), Image.Resampling.BOX))
    return torch.from_numpy(small).permute(2, 0, 1)[None] / 255


def _resized(maps: Tensor, size_hw: tuple[int, ...]) -> Tensor:
    return F.interpolate(maps, size_hw, mode='bilinear', antialias=True)

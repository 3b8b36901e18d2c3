"""The window around a box, in which a source crop is pasted.

Images here are 3 x height x width, in grey levels. Reaches are in half sizes of the box.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmcfm.nn.filters import box_mean
from mmcfm.paint import colours
from mmcfm.paint.glazing import local_mean, spread_from
from mmcfm.paint.sampling import grid

WINDOW_REACH = 2.0
PAINTED_REACH = 1.35
_MAX_SHARPENING = 1.6
_CELLS = 32  # along each side, when the background is traced


def reach_of(window: Tensor) -> Tensor:
    """For each pixel: 0 at the box's centre, 1 on its outline."""
    points = grid((window.shape[2], window.shape[1]))
    return WINDOW_REACH * torch.maximum(points[0, :, 0].abs(), points[:, :1, 1].abs())


def _fade(reach: Tensor, start: float, end: float) -> Tensor:
    ramp = ((end - reach) / (end - start)).clamp(0, 1)
    return ramp * ramp * (3 - 2 * ramp)


def sharpened(source: Tensor, target: Tensor) -> tuple[Tensor, float]:
    """The source with its finest detail raised towards the target's, and the share that it reaches.

    Sharpness is the finest detail over the next coarser.
    """

    def sharpness(window: Tensor) -> float:
        grey = window.mean(0, keepdim=True)
        soft = box_mean(grey, 1)
        return float(((grey - soft).norm() + 1) / ((soft - box_mean(grey, 3)).norm() + 1))

    wanted = sharpness(target)
    gain = min(max(wanted / sharpness(source), 1), _MAX_SHARPENING)
    source = box_mean(source, 1).lerp(source, gain).clamp(0, 255)
    return source, sharpness(source) / wanted


def paste(target: Tensor, source: Tensor, off_line: Tensor) -> Tensor:
    """Lay the source's box on the target, with the colours around the two made alike.

    The background stays the target's, and so does all that is far `off_line`, such as a twin.
    """
    gaps = _background(source, off_line)
    # A defect can reach a little beyond its box, and its colour there would count as glaze.
    source = colours.match(source, target, reach_of(target) > 1.2)
    source = (source + _shading(target - source)).clamp(0, 255)
    source = source.lerp(_behind(target, _background(target, off_line), source), gaps)
    rounded = WINDOW_REACH * (grid((target.shape[2], target.shape[1])) ** 4).sum(-1) ** 0.25
    return target.lerp(source, _fade(rounded, 0.95, PAINTED_REACH) * _fade(off_line, 0.55, 0.75))


def _background(window: Tensor, off_line: Tensor) -> Tensor:
    """A plane: 1 where the colours from beside the string reach in, and 0 on the insulator."""
    cells, beside = colours.histogram_cells(window), (off_line > 0.55).float()
    outer = colours.density(cells, beside)
    inner = colours.density(cells, ((off_line < 0.25) & (reach_of(window) > 1)).float())
    likely = (4 * local_mean(outer / (outer + inner + 1e-4), 1) - 1.6).clamp(0, 1)
    reached = F.adaptive_max_pool2d(beside[None], _CELLS)
    passable = F.adaptive_avg_pool2d(likely, _CELLS)
    for _ in range(_CELLS // 2):
        reached = F.max_pool2d(reached, 3, 1, 1).minimum(passable)
    reached = F.interpolate(F.max_pool2d(reached, 3, 1, 1)[None], cells.shape, mode='bilinear')[0]
    return likely.minimum(reached)


def _behind(window: Tensor, background: Tensor, otherwise: Tensor) -> Tensor:
    """The window without its insulator, whose place takes the colours around it."""
    sure, radius = background**4, max(1, max(window.shape) // 16)
    radii = radius, 2 * radius, 4 * radius
    return spread_from(window, sure, radii, otherwise).lerp(window, sure)


def _shading(difference: Tensor) -> Tensor:
    """The difference just around the box, carried smoothly across it."""
    cells = F.adaptive_avg_pool2d(difference, 12)
    points, reach = grid((12, 12)).flatten(0, 1), reach_of(cells).flatten()
    weights = ((reach > 1) & (reach < 1.6)) / (torch.cdist(points, points) ** 2 + 0.1) ** 2
    smooth = (cells.flatten(1) @ F.normalize(weights, 1).T).view(1, 3, 12, 12)
    return F.interpolate(smooth, difference.shape[1:], mode='bilinear')[0]

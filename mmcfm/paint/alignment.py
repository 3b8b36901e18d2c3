"""Line a source crop up with its site exactly, and tell how well the two then agree.

They are judged on the string around the box, where both should show healthy discs.
"""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmcfm.data.boxes import half_size_of
from mmcfm.nn.filters import box_mean
from mmcfm.paint import canvas
from mmcfm.paint.sampling import grid, look_up, view
from mmcfm.paint.sites import Site

_SIZE_WH = 32, 32
_BLURS = 1, 1, 0  # the radius of the box filter, at each step
_STIFFNESS = 1.5
_LEAST_PIXELS = 24
_FLAT = (3 / 128) ** 2  # a variance


def aligned(rgb: np.ndarray, site: Site) -> tuple[Site, float]:
    """The site after a small affine move (Lucas and Kanade), and the share of the ring's variance
    that the crop explains there, whatever its colours.
    """
    axes = np.diag(canvas.WINDOW_REACH * half_size_of(site.xyxy))
    target = view(rgb, site.centre, axes, _SIZE_WH) / 128
    source = view(site.crop.rgb, site.crop.centre, np.linalg.solve(site.matrix, axes), _SIZE_WH)
    reach, points = canvas.reach_of(target), grid(_SIZE_WH)
    ring = (
        (reach > 1) & (reach < 1.9) & (site.off_line(site.centre, axes.diagonal(), _SIZE_WH) < 0.5)
    )
    if ring.sum() < _LEAST_PIXELS:
        return site, 0.0
    move = torch.zeros(2, 3)
    places = F.pad(points, (0, 1), value=1)

    def compared(blur: int) -> tuple[Tensor, Tensor, Tensor]:
        pair = look_up(source / 128, points + places @ move.T), target
        moved, wanted = (box_mean(each, blur) for each in pair)
        moved = _in_colours_of(moved, wanted, ring)
        return moved, (wanted - moved)[:, ring], wanted[:, ring].var(1).mean() + _FLAT

    for blur in _BLURS:
        moved, error, variance = compared(blur)
        slopes = torch.stack(torch.gradient(moved, spacing=2 / _SIZE_WH[0], dim=(2, 1)), -1)
        jacobian = (slopes[:, ring, :, None] * places[ring, None]).reshape(-1, 6)
        damping = _STIFFNESS * len(jacobian) * variance
        normal = jacobian.T @ jacobian + damping * torch.eye(6)
        pull = jacobian.T @ error.flatten() - damping * move.flatten()
        move += torch.linalg.solve(normal, pull).view(2, 3)
    _, error, variance = compared(0)
    back = axes @ np.linalg.inv(np.eye(2) + move[:, :2].numpy())
    centre, matrix = site.centre - back @ move[:, 2].numpy(), back @ np.linalg.inv(axes)
    fit = float(1 - error.square().mean() / variance)
    return replace(site, centre=centre, matrix=matrix @ site.matrix), fit


def _in_colours_of(image: Tensor, wanted: Tensor, ring: Tensor) -> Tensor:
    """By the affine map of colours that fits the ring, held a little towards no change."""
    colours = F.pad(image.permute(1, 2, 0), (0, 1), value=1)
    own, ridge = colours[ring], torch.eye(4, 3)
    table = torch.linalg.solve(own.T @ own + ridge @ ridge.T, own.T @ wanted[:, ring].T + ridge)
    return (colours @ table).permute(2, 0, 1)

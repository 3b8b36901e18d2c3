"""Why a painted sample may not be used."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmcfm.paint.donors import Donor
from mmcfm.paint.sampling import half_size_of, view
from mmcfm.paint.sites import Site
from mmcfm.paint.strings import PATTERN_SCALE, disc_pattern

OFF_INSULATOR, UNCHANGED, COPY = FAULTS = (
    'off the insulator',
    'nothing changed',
    'copy of a training crop',
)
_MIN_REGULARITY = 0.3
# In grey levels, as root mean squares:
_MIN_CHANGE = 8.0
_MIN_DIFFERENCE = 6.0
_THUMBNAIL_WH = (16, 16)


def on_insulator(rgb: np.ndarray, site: Site) -> bool:
    """Whether discs repeat under the whole box, as they do not on background or behind a pylon."""
    frame = site.string.frame
    extent = 2 * np.abs(np.linalg.inv(frame)) @ half_size_of(site.xyxy)
    width, height = (np.maximum(extent * (1, 0.7) + (1, 0), (2.5, 0.2)) * PATTERN_SCALE).round()
    pattern = disc_pattern(rgb, site.centre, frame, (int(width), int(height)))
    lags = range(PATTERN_SCALE[0] - 2, PATTERN_SCALE[0] + 3)  # perspective changes the pitch
    return float(pattern.std()) > 2 and any(
        _repetition(pattern, lag) - max(0.0, _repetition(pattern, lag // 2)) > _MIN_REGULARITY
        for lag in lags
    )


def _repetition(pattern: Tensor, lag: int) -> float:
    return float(F.cosine_similarity(pattern[:, lag:].flatten(), pattern[:, :-lag].flatten(), 0))


def thumbnail(rgb: np.ndarray, centre: np.ndarray, half_size: np.ndarray) -> Tensor:
    return view(rgb, centre, np.diag(half_size), _THUMBNAIL_WH)


def training_crops(donors: Sequence[Donor]) -> Tensor:
    """Thumbnails of the real defects, mirrored and turned every way."""
    crops = torch.stack(
        [thumbnail(each.rgb, each.centre, each.half_size) for each in donors if each.label]
    )
    crops = torch.cat([crops, crops.flip(2)])
    return torch.cat([crops.rot90(turns, (2, 3)) for turns in range(4)])


def fault_in(before: Tensor, after: Tensor, crops: Tensor) -> str | None:
    """Judge a defect by thumbnails of its box. A mere change of tone is no change."""
    if (after - before).var((1, 2)).mean().sqrt() < _MIN_CHANGE:
        return UNCHANGED
    if (after - crops).square().mean((1, 2, 3)).min().sqrt() < _MIN_DIFFERENCE:
        return COPY
    return None

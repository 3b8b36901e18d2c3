"""Why a painted sample may not be used."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmcfm.data.boxes import half_size_of
from mmcfm.paint.sampling import view
from mmcfm.paint.sites import Site
from mmcfm.paint.source_crops import SourceCrop
from mmcfm.paint.strings import PATTERN_SCALE, disc_pattern, strongest_run

OFF_INSULATOR, MISFIT, BLURRED, UNCHANGED, COPY, DISCS_CHANGED = FAULTS = (
    'off the insulator',
    'does not line up',
    'less sharp than the photo',
    'can hardly be seen',
    'copy of a training crop',
    'healthy discs changed',
)
MIN_SHARPNESS = 0.75  # of the photo's
_MIN_REGULARITY = 0.3
_MIN_CORRELATION = 0.6
_FIRM_CONTRAST = 20.0  # grey levels
# In grey levels, as root mean squares:
_MIN_NOVELTY = 30.0  # a defect has more, and a healthy spot less
_MIN_DIFFERENCE = 6.0
_THUMBNAIL_WH = (16, 16)


def least_fit(site: Site) -> float:
    """A box within a disc has to carry on its surface. Whole discs need only be in step."""
    return 0.55 if _half_length(site) < 1.2 else 0.46


def _half_length(site: Site) -> float:
    """Of the box along its string, in pitches."""
    return float(np.linalg.norm(np.linalg.inv(site.string.frame)[0] * half_size_of(site.xyxy)))


def on_insulator(rgb: np.ndarray, site: Site) -> bool:
    """Whether discs repeat on both sides of the box's centre, as they do not on background, at a
    string's end or behind a pylon, and it lies about as deep in them as the real defect did.

    The discs' edges are found anew here, since perspective bends and tapers a string.
    """
    frame, (pitch, width) = site.string.frame, PATTERN_SCALE.tolist()
    side = round(pitch * (max(_half_length(site), 0.8) + 0.5))
    pattern = disc_pattern(rgb, site.centre, frame, (2 * side, 2 * width))
    depth = 0.7 * min(0.5 - abs(site.crop.across), 0.25) * width
    return all(
        _depth_in_discs(part) >= max(depth, 1)
        for part in (pattern[:, : side + pitch], pattern[:, side - pitch :])
    )


def _depth_in_discs(pattern: Tensor) -> int:
    """The rows from the middle of a pattern to the nearer edge of its discs, if it has any."""
    pitch, edges = int(PATTERN_SCALE[0]), torch.tanh(pattern / _FIRM_CONTRAST)

    def repeats(lag: int) -> Tensor:
        return (edges[:, lag:] * edges[:, :-lag]).mean(1)

    # Perspective changes the pitch. What repeats at half of it is a finer texture.
    lags = range(pitch - 2, pitch + 3)
    profile = max((repeats(lag) - repeats(lag // 2).clamp(min=0) for lag in lags), key=torch.sum)
    rows = strongest_run(F.avg_pool1d(profile[None], 3, 1, 1)[0].numpy())
    if profile[rows].mean() < _MIN_REGULARITY * edges[rows].square().mean() + 0.005:
        return 0
    return min(len(pattern) // 2 - rows.start, rows.stop - len(pattern) // 2)


def thumbnail(rgb: np.ndarray, centre: np.ndarray, half_size: np.ndarray) -> Tensor:
    return view(rgb, centre, np.diag(half_size), _THUMBNAIL_WH)


def training_crops(sources: Sequence[SourceCrop]) -> Tensor:
    """Thumbnails of the real defects, mirrored and turned every way."""
    crops = torch.stack(
        [thumbnail(each.rgb, each.centre, each.half_size) for each in sources if each.label]
    )
    crops = torch.cat([crops, crops.flip(2)])
    return torch.cat([crops.rot90(turns, (2, 3)) for turns in range(4)])


def novelty(before: Tensor, after: Tensor) -> float:
    """How far the newest sixteenth of a thumbnail is from anything that lay near it.

    An edge that moved a little is nothing new, and neither is a change of tone.
    """
    tone = (after - before).flatten(1).median(1).values[:, None, None]
    near = F.unfold(F.pad(before + tone, (1, 1, 1, 1), 'replicate'), 3).unflatten(0, (3, -1))
    distances = (near - after.flatten(1)[:, None]).square().mean(0).amin(0)
    return float(distances.topk(len(distances) // 16).values.mean().sqrt())


def fault_in(before: Tensor, after: Tensor, crops: Tensor) -> str | None:
    """Judge a defect by thumbnails of its box. One that can hardly be seen gets no label."""
    if novelty(before, after) < _MIN_NOVELTY:
        return UNCHANGED
    if (after - crops).square().mean((1, 2, 3)).min().sqrt() < _MIN_DIFFERENCE:
        return COPY
    return None


def fault_in_healthy(before: Tensor, after: Tensor) -> str | None:
    """A healthy spot gets no box, so it must keep its discs, in step, and gain no bar or chip."""
    old, new = ((each - each.mean((1, 2), keepdim=True)).flatten() for each in (before, after))
    alike = F.cosine_similarity(old, new, 0) >= _MIN_CORRELATION
    alike &= novelty(before, after) < _MIN_NOVELTY
    return None if alike else DISCS_CHANGED

"""Where on a string a crop fits: turned and scaled to it, and in step with its discs."""

import math
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmcfm.data.boxes import grown, share_inside
from mmcfm.paint.canvas import PAINTED_REACH
from mmcfm.paint.sampling import grid
from mmcfm.paint.source_crops import PATTERN_WH, SourceCrop
from mmcfm.paint.strings import PATTERN_SCALE, String, disc_pattern

_MIRRORS = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1)])  # along the string, and across it
_MIN_SIMILARITY = 0.3
_TEMPERATURE = 0.07  # a similarity higher by this makes a site e times as likely
_MIN_SIDE = 6  # pixels
_MAX_TINT = 28  # grey levels between two glazes, lightness apart; beyond it, the old one can show
_MAX_OFFSET = 5  # pattern pixels by which a crop may sit off the middle line
_CROPS_TRIED = 12  # of each class, on each stretch of a string
_SITES_A_CROP = 3  # one that fails so often fails on the other discs too


@dataclass(frozen=True)
class Site:
    crop: SourceCrop
    string: String
    parent: tuple[float, ...]
    centre: np.ndarray
    matrix: np.ndarray  # from the crop's pixels to the photo's
    log_odds: float  # the logarithm of the odds that it is drawn

    @property
    def xyxy(self) -> tuple[float, ...]:
        """Around the ellipse in the crop's box, since a turned box's corners would loosen it."""
        half = np.linalg.norm(self.matrix * self.crop.half_size, axis=1)
        return tuple(np.concatenate([self.centre - half, self.centre + half]).round(1).tolist())

    def off_line(
        self, centre: np.ndarray, half_size: np.ndarray, size_wh: tuple[int, int]
    ) -> Tensor:
        """For each pixel of a window, its distance from the string's middle line, in widths."""
        across = np.linalg.inv(self.string.frame)[1]
        slope = torch.tensor(across * half_size, dtype=torch.float32)
        return (grid(size_wh) @ slope + float(across @ (centre - self.string.centre))).abs()


def find_sites(
    rgb: np.ndarray,
    strings: dict[tuple[float, ...], list[String]],
    crops: Sequence[SourceCrop],
    rng: np.random.Generator,
) -> list[Site]:
    """For each disc of the strings in each parent box, the best place for each of some crops."""
    return [
        site
        for parent, found in strings.items()
        for string in found
        for site in _sites_on(rgb, string, parent, _shortlist(string, crops, rng))
    ]


def drawn(
    sites: Sequence[Site],
    label: str | None,
    taken: Sequence[tuple[float, ...]],
    rng: np.random.Generator,
    used: Container[int] = (),
) -> Iterator[Site]:
    """The free sites for this class, in a random order that follows their odds.

    Those of crops whose ids are in `used` come last.
    """
    sites = [site for site in sites if site.crop.label == label]
    keys = np.array([site.log_odds for site in sites]) + rng.gumbel(size=len(sites))
    keys -= [1000 * (id(site.crop) in used) for site in sites]
    times: Counter[int] = Counter()
    for site in (sites[index] for index in np.argsort(-keys)):
        if times[id(site.crop)] < _SITES_A_CROP and is_free(site, taken):
            times[id(site.crop)] += 1
            yield site


def is_free(site: Site, taken: Sequence[tuple[float, ...]]) -> bool:
    """Whether it lies on its parent, and touches no box in `taken`."""
    box = site.xyxy
    return (
        min(box[2] - box[0], box[3] - box[1]) >= _MIN_SIDE
        and share_inside(box, site.parent) > 0.8
        and not any(share_inside(other, grown(box, PAINTED_REACH)) for other in taken)
    )


def _matrices(string: String, crop: SourceCrop) -> np.ndarray:
    """From the crop's photo to the string's, for each way to mirror it."""
    return string.frame * _MIRRORS[:, None] @ np.linalg.inv(crop.frame)


def _prior(string: String, crop: SourceCrop) -> np.ndarray:
    """Log odds that favour little stretch, little zoom, turns near a multiple of 90 degrees,
    which keep a box as tight as it was drawn, and a like glaze: a white chip in a white disc would
    be recoloured with it.
    """
    along, across = np.log(
        np.linalg.norm(string.frame, axis=0) / np.linalg.norm(crop.frame, axis=0)
    )
    if abs(along - across) > math.log(2):
        return np.full(len(_MIRRORS), -np.inf)
    (x, y), (u, v) = string.frame[:, 0], crop.frame[:, 0]
    turn = math.atan2(y, x) - _MIRRORS.prod(1) * math.atan2(v, u)
    off_square = np.degrees((turn + math.pi / 4) % (math.pi / 2) - math.pi / 4)
    strain = ((along - across) / 0.3) ** 2 + (across / 0.6) ** 2
    strain += 20 * (np.std(string.glaze - crop.glaze) > _MAX_TINT)
    return -((off_square / 12) ** 2 + strain + (math.dist(string.glaze, crop.glaze) / 50) ** 2) / 2


def _shortlist(
    string: String, crops: Sequence[SourceCrop], rng: np.random.Generator
) -> list[SourceCrop]:
    keys = np.array([_prior(string, crop).max() for crop in crops]) + rng.gumbel(size=len(crops))
    by_label: dict[str | None, list[SourceCrop]] = {}
    for index in np.argsort(-keys)[: np.isfinite(keys).sum()]:
        by_label.setdefault(crops[index].label, []).append(crops[index])
    return [crop for ranked in by_label.values() for crop in ranked[:_CROPS_TRIED]]


def _sites_on(
    rgb: np.ndarray, string: String, parent: tuple[float, ...], crops: list[SourceCrop]
) -> Iterator[Site]:
    if not crops:
        return
    pitch, discs, rows = int(PATTERN_SCALE[0]), max(1, int(string.discs) - 1), 2 * _MAX_OFFSET + 1
    size_wh = PATTERN_WH[0] + discs * pitch - 1, PATTERN_WH[1] + rows - 1
    strip = disc_pattern(rgb, string.centre, string.frame, size_wh)[None, None]
    mirrored = [crop.pattern[::v, ::u] for crop in crops for u, v in _MIRRORS]
    weight = torch.hann_window(PATTERN_WH[0], periodic=False).sqrt().expand(1, 1, *PATTERN_WH[::-1])
    patterns = torch.from_numpy(np.stack(mirrored))[:, None]
    patterns = patterns * weight / ((patterns**2 * weight).sum((2, 3), keepdim=True) + 1).sqrt()
    similarity = F.conv2d(strip, patterns) / (F.conv2d(strip**2, weight) + 1).sqrt()

    # crop x disc x (mirror, row, step within the disc)
    shape = len(_MIRRORS), rows, pitch
    similarity = similarity.view(len(crops), *shape[:2], discs, pitch).permute(0, 3, 1, 2, 4)
    # A crop may slide towards the middle line, but hardly further out than it was.
    own = np.array([crop.across for crop in crops])[:, None, None] * _MIRRORS[:, 1:]
    offsets = own + (np.arange(rows) - _MAX_OFFSET) / PATTERN_SCALE[1]  # crop x mirror x row
    prior = np.stack([_prior(string, crop) for crop in crops])[..., None]
    prior = np.where(np.abs(offsets) <= np.abs(own) + 0.05, prior, -np.inf).astype(np.float32)
    log_odds = similarity / _TEMPERATURE + torch.from_numpy(prior)[:, None, :, :, None]
    log_odds = log_odds.masked_fill(similarity < _MIN_SIMILARITY, -math.inf)
    best, places = (each.numpy() for each in log_odds.flatten(2).max(2))
    mirror, row, step = np.unravel_index(places, shape)
    along = np.arange(discs) + (step + 0.5) / pitch - discs / 2
    across = offsets[np.arange(len(crops))[:, None], mirror, row]
    centres = string.centre + np.stack([along, across], -1) @ string.frame.T
    for index, crop in enumerate(crops):
        matrices = _matrices(string, crop) / crop.zoom
        for disc in np.flatnonzero(np.isfinite(best[index])):
            at = index, disc
            yield Site(crop, string, parent, centres[at], matrices[mirror[at]], float(best[at]))

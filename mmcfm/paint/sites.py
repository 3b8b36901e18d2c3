"""Where on a string a donor fits: turned and scaled to it, and in step with its discs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from mmcfm.data.roles import share_inside
from mmcfm.paint.canvas import PAINTED_REACH
from mmcfm.paint.donors import PATTERN_WH, Donor
from mmcfm.paint.sampling import grown
from mmcfm.paint.strings import MIN_REGULARITY, PATTERN_SCALE, String, disc_pattern, find_string

_MIRRORS = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1)])  # along the string, and across it
_MIN_LIKENESS = 0.3
_TASTE = 0.07  # a likeness higher by this makes a site e times as likely
_MIN_SIDE = 6  # pixels
_PLAY = 5  # pattern pixels by which a donor may sit off the middle line
_DONORS_TRIED = 24  # of each class, on each string


@dataclass(frozen=True)
class Site:
    donor: Donor
    string: String
    carrier: tuple[float, ...]
    centre: np.ndarray
    matrix: np.ndarray  # from the donor's pixels to the photo's
    merit: float  # the logarithm of the odds that it is drawn

    @property
    def xyxy(self) -> tuple[float, ...]:
        """Around the ellipse in the donor's box, since a turned box's corners would loosen it."""
        half = np.linalg.norm(self.matrix * self.donor.half_size, axis=1)
        return tuple(np.concatenate([self.centre - half, self.centre + half]).round(1).tolist())


def find_sites(
    rgb: np.ndarray,
    carriers: Sequence[tuple[float, ...]],
    donors: Sequence[Donor],
    rng: np.random.Generator,
) -> list[Site]:
    """For each disc of each string found, the best place for each of some donors."""
    sites: list[Site] = []
    for carrier in carriers:
        string = find_string(rgb, carrier)
        if string.regularity >= MIN_REGULARITY:
            sites += _sites_on(rgb, string, carrier, _shortlist(string, donors, rng))
    return sites


def draw(
    sites: Sequence[Site],
    label: str | None,
    taken: Sequence[tuple[float, ...]],
    rng: np.random.Generator,
) -> Site | None:
    """A site for this class that lies on its carrier and touches no box in `taken`."""
    sites = [site for site in sites if site.donor.label == label]
    luck = np.array([site.merit for site in sites]) + rng.gumbel(size=len(sites))
    for index in np.argsort(-luck):
        box = sites[index].xyxy
        if (
            min(box[2] - box[0], box[3] - box[1]) >= _MIN_SIDE
            and share_inside(box, sites[index].carrier) > 0.8
            and not any(share_inside(other, grown(box, PAINTED_REACH)) for other in taken)
        ):
            return sites[index]
    return None


def _matrices(string: String, donor: Donor) -> np.ndarray:
    """From the donor's photo to the string's, for each way to mirror it."""
    return string.frame * _MIRRORS[:, None] @ np.linalg.inv(donor.frame)


def _ease(string: String, donor: Donor) -> np.ndarray:
    """Log odds that favour little stretch, little zoom, turns near a multiple of 90 degrees,
    which keep a box as tight as it was drawn, and a like glaze: a white chip in a white disc would
    be recoloured with it.
    """
    along, across = np.log(
        np.linalg.norm(string.frame, axis=0) / np.linalg.norm(donor.frame, axis=0)
    )
    if abs(along - across) > math.log(2):
        return np.full(len(_MIRRORS), -np.inf)
    (x, y), (u, v) = string.frame[:, 0], donor.frame[:, 0]
    turn = math.atan2(y, x) - _MIRRORS.prod(1) * math.atan2(v, u)
    off_square = np.degrees((turn + math.pi / 4) % (math.pi / 2) - math.pi / 4)
    strain = ((along - across) / 0.3) ** 2 + (across / 0.6) ** 2
    return -((off_square / 12) ** 2 + strain + (math.dist(string.glaze, donor.glaze) / 50) ** 2) / 2


def _shortlist(string: String, donors: Sequence[Donor], rng: np.random.Generator) -> list[Donor]:
    luck = np.array([_ease(string, donor).max() for donor in donors]) + rng.gumbel(size=len(donors))
    by_label: dict[str | None, list[Donor]] = {}
    for index in np.argsort(-luck)[: np.isfinite(luck).sum()]:
        by_label.setdefault(donors[index].label, []).append(donors[index])
    return [donor for ranked in by_label.values() for donor in ranked[:_DONORS_TRIED]]


def _sites_on(
    rgb: np.ndarray, string: String, carrier: tuple[float, ...], donors: list[Donor]
) -> Iterator[Site]:
    if not donors:
        return
    pitch, discs, rows = int(PATTERN_SCALE[0]), max(1, int(string.discs) - 1), 2 * _PLAY + 1
    size_wh = PATTERN_WH[0] + discs * pitch - 1, PATTERN_WH[1] + rows - 1
    strip = disc_pattern(rgb, string.centre, string.frame, size_wh)[None, None]
    mirrored = [donor.pattern[::v, ::u] for donor in donors for u, v in _MIRRORS]
    weight = torch.hann_window(PATTERN_WH[0], periodic=False).sqrt().expand(1, 1, *PATTERN_WH[::-1])
    patterns = torch.from_numpy(np.stack(mirrored))[:, None]
    patterns = patterns * weight / ((patterns**2 * weight).sum((2, 3), keepdim=True) + 1).sqrt()
    likeness = F.conv2d(strip, patterns) / (F.conv2d(strip**2, weight) + 1).sqrt()

    # donor x disc x (mirror, row, step within the disc)
    shape = len(_MIRRORS), rows, pitch
    likeness = likeness.view(len(donors), *shape[:2], discs, pitch).permute(0, 3, 1, 2, 4)
    # A donor may slide towards the middle line, but hardly further out than it was.
    own = np.array([donor.across for donor in donors])[:, None, None] * _MIRRORS[:, 1:]
    offsets = own + (np.arange(rows) - _PLAY) / PATTERN_SCALE[1]  # donor x mirror x row
    ease = np.stack([_ease(string, donor) for donor in donors])[..., None]
    ease = np.where(np.abs(offsets) <= np.abs(own) + 0.05, ease, -np.inf).astype(np.float32)
    merits = likeness / _TASTE + torch.from_numpy(ease)[:, None, :, :, None]
    merits = merits.masked_fill(likeness < _MIN_LIKENESS, -math.inf)
    best, places = (each.numpy() for each in merits.flatten(2).max(2))
    mirror, row, step = np.unravel_index(places, shape)
    along = np.arange(discs) + (step + 0.5) / pitch - discs / 2
    across = offsets[np.arange(len(donors))[:, None], mirror, row]
    centres = string.centre + np.stack([along, across], -1) @ string.frame.T
    for index, donor in enumerate(donors):
        matrices = _matrices(string, donor) / donor.zoom
        for disc in np.flatnonzero(np.isfinite(best[index])):
            at = index, disc
            yield Site(donor, string, carrier, centres[at], matrices[mirror[at]], float(best[at]))

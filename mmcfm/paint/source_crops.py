"""The real defects that painting starts from, each with a healthy spot of the same string."""

import functools
from collections import Counter
from dataclasses import dataclass

import numpy as np

from mmcfm.data import images, roles
from mmcfm.data.boxes import centre_of, grown, half_size_of, parent_of, share_inside
from mmcfm.data.records import Photo
from mmcfm.errors import UserError
from mmcfm.paint import discs
from mmcfm.paint.sampling import grid, view
from mmcfm.paint.strings import String, disc_pattern, find_string

PATTERN_WH = (50, 30)
_REACH = 2.5  # a crop's side, in longer sides of its box
_MAX_SIDE = 256
_MAX_PER_CLASS = 100


@dataclass(frozen=True)
class SourceCrop:
    """A box, its surroundings, and how it sat on its string. Files store these fields by name."""

    label: str | None  # None for a healthy spot
    rgb: np.ndarray  # square, centred on the box
    half_size: np.ndarray  # of the box, in the crop's pixels
    zoom: float  # the crop's pixels to one of the photo's
    frame: np.ndarray  # the string's, in the photo's pixels
    across: float  # from the string's middle line to the box's centre, in string widths
    pattern: np.ndarray  # the discs around it, to line it up with others

    @property
    def centre(self) -> np.ndarray:
        return np.full(2, len(self.rgb) / 2)

    @functools.cached_property
    def glaze(self) -> np.ndarray:
        """The mean colour near the string's middle line."""
        offsets = grid(self.rgb.shape[:2]).numpy() * self.centre / self.zoom
        across = self.across + offsets @ np.linalg.inv(self.frame)[1]
        return np.average(self.rgb.reshape(-1, 3), 0, (1 / (1 + (4 * across) ** 4)).ravel())


def shuffled(photos: list[Photo]) -> list[tuple[int, Photo]]:
    """Each with its index, always in the same order."""
    return [(int(at), photos[at]) for at in np.random.default_rng(0).permutation(len(photos))]


def collect(photos: list[Photo], parent_classes: list[str], defects: list[str]) -> list[SourceCrop]:
    crops: list[SourceCrop] = []
    taken: Counter[str] = Counter()
    for _, photo in shuffled(photos):
        parents, others = roles.boxes_by_role(photo, parent_classes)
        wanted = [
            (box, parent)
            for box in photo.boxes
            if box.label in defects and taken[box.label] < _MAX_PER_CLASS
            if not box.is_crowd and (parent := parent_of(box.xyxy, parents))
        ]
        if not wanted:
            continue
        rgb = images.read_rgb(photo.path)
        strings = discs.strings_by_box(rgb, photo, parent_classes)
        for box, parent in wanted:
            string = _nearest(box.xyxy, strings.get(parent, [])) or find_string(rgb, parent)
            taken[box.label] += 1
            crops.append(_source_crop(rgb, box.xyxy, box.label, string))
            if moved := _healthy_neighbour(box.xyxy, string, parent, others):
                crops.append(_source_crop(rgb, moved, None, string))
    if absent := [name for name in defects if not taken[name]]:
        raise UserError(f'no training box of {absent} lies inside one of {parent_classes}')
    return crops


def _nearest(xyxy: tuple[float, ...], strings: list[String]) -> String | None:
    """The stretch that a box lies on. Where a defect upsets the discs, it is the next one."""

    def distance(string: String) -> float:
        along, across = abs(np.linalg.solve(string.frame, centre_of(xyxy) - string.centre))
        return max(along - string.discs / 2, 0) / 10 + across

    return min((each for each in strings if distance(each) < 0.8), key=distance, default=None)


def _source_crop(
    rgb: np.ndarray, xyxy: tuple[float, ...], label: str | None, string: String
) -> SourceCrop:
    along, across = np.linalg.solve(string.frame, centre_of(xyxy) - string.centre)
    on_line = string.centre + along * string.frame[:, 0]
    pattern = disc_pattern(rgb, on_line, string.frame, PATTERN_WH).numpy()
    half = half_size_of(xyxy)
    reach = _REACH * half.max()
    side = int(np.clip(2 * reach, 8, _MAX_SIDE))
    pixels = view(rgb, centre_of(xyxy), np.eye(2) * reach, (side, side))
    levels = pixels.clamp(0, 255).round().byte().permute(1, 2, 0).numpy()
    zoom = float(side / (2 * reach))
    return SourceCrop(label, levels, half * zoom, zoom, string.frame, float(across), pattern)


def _healthy_neighbour(
    xyxy: tuple[float, ...],
    string: String,
    parent: tuple[float, ...],
    others: list[tuple[float, ...]],
) -> tuple[float, ...] | None:
    """The same box some whole discs further on, clear of every label."""
    for steps in (1, -1, 2, -2, 3, -3, 4, -4, 5, -5, 6, -6, 8, -8):
        moved = tuple((xyxy + np.tile(steps * string.frame[:, 0], 2)).tolist())
        around = grown(moved, 1.6)
        if (
            share_inside(moved, parent) > 0.9
            and abs(np.linalg.solve(string.frame, centre_of(around) - string.centre)[0])
            < string.discs / 2 + 1
            and not any(share_inside(other, around) for other in others)
        ):
            return moved
    return None

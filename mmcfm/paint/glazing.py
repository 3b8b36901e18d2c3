"""The compact CFM-GAN's condition: a silhouette, a glaze and, if wanted, the photo's shading.

Images here are 3 x height x width, in grey levels, and planes are 1 x height x width.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from mmcfm.data.boxes import Xyxy, pixel_bounds, region_of
from mmcfm.paint import colours

_THICKNESS = 64  # pixels; a thicker insulator is shrunk to this for the generator
_LONGEST = 1536
_RIM = 2  # pixels around a silhouette that are painted too, since no outline is exact
_SHADING_RADIUS = 12
_LONG = 9  # a string's length over its thickness


class Glaze(NamedTuple):
    """An insulator's style, in grey levels: its mean colour, and the deviation of its lightness."""

    red: float
    green: float
    blue: float
    spread: float

    @classmethod
    def of(cls, image: Tensor, silhouette: Tensor) -> 'Glaze':
        weights = silhouette / silhouette.sum().clamp(min=1e-6)
        colour = (image * weights).sum((1, 2))
        variance = ((image.mean(0) - colour.mean()) ** 2 * weights).sum()
        return cls._make([*colour.tolist(), math.sqrt(variance)])

    def varied(self, rng: np.random.Generator) -> 'Glaze':
        """The same glaze in a slightly different light."""
        light = rng.lognormal(0, 0.1) * rng.lognormal(0, (0.03, 0.02, 0.03, 0.1))
        return Glaze(*np.minimum(light * self, 240).tolist())


@dataclass(frozen=True)
class Cutout:
    """An insulator and its surroundings, at the scale at which the generator works."""

    bounds: tuple[int, ...]  # in the photo
    rgb: np.ndarray
    mask: np.ndarray  # the silhouette, from 0 to 255

    @property
    def image(self) -> Tensor:
        return torch.from_numpy(self.rgb.astype(np.float32)).permute(2, 0, 1)

    @property
    def silhouette(self) -> Tensor:
        return torch.from_numpy(self.mask / np.float32(255))[None]

    @property
    def glaze(self) -> Glaze:
        return Glaze.of(self.image, self.silhouette)

    @property
    def zoom(self) -> np.ndarray:
        return self.mask.shape[::-1] / np.subtract(self.bounds[2:], self.bounds[:2])

    def to_own(self, xyxy: Xyxy) -> np.ndarray:
        return ((np.reshape(xyxy, (2, 2)) - self.bounds[:2]) * self.zoom).ravel()

    def to_photo(self, xyxy: Xyxy | np.ndarray) -> Xyxy:
        return tuple((np.reshape(xyxy, (2, 2)) / self.zoom + self.bounds[:2]).ravel().tolist())


def cut_out(rgb: np.ndarray, xyxy: Xyxy, silhouette: np.ndarray, margin: int) -> Cutout:
    """`silhouette` covers the box's `pixel_bounds`. `margin` counts the generator's pixels."""
    size_wh, length = rgb.shape[1::-1], math.hypot(*silhouette.shape)
    zoom = min(1, _THICKNESS * length / max(silhouette.sum(), 1), _LONGEST / length)
    own, bounds = pixel_bounds(xyxy, size_wh), pixel_bounds(xyxy, size_wh, margin / zoom)
    part = rgb[region_of(bounds)]
    mask = np.zeros(part.shape[:2], np.uint8)
    mask[region_of(np.subtract(own, bounds[:2] * 2).tolist())] = 255 * silhouette
    size = max(round(mask.shape[1] * zoom), 1), max(round(mask.shape[0] * zoom), 1)
    small = (Image.fromarray(each).resize(size, Image.Resampling.BICUBIC) for each in (part, mask))
    return Cutout(bounds, *map(np.asarray, small))


def trimmed(cutout: Cutout) -> Cutout:
    """With an outline that follows the discs, where a mask takes in the background between them.

    Near the outline, a pixel goes with the side on which its colour is more common. Within a long
    string, whose mask is coarsest and may join twins, it goes if that is clearly the outside.
    """
    given, points = cutout.silhouette, np.argwhere(cutout.mask > 127)
    outside = (local_mean(given, 10) > 0.01) & (local_mean(given, 2) < 0.01)
    if len(points) < 50 or not outside.any():
        return cutout
    length = math.hypot(*np.ptp(points, axis=0)) + 1
    thickness, cells = len(points) / length, colours.histogram_cells(cutout.image)
    depth = (2 * local_mean(given, 1 + round(0.35 * thickness)) - 1).clamp(0, 1)
    in_the_middle = 0.33 if length > _LONG * thickness else -0.1
    # The share of its colour that has to lie inside, for a pixel to stay or to join.
    needed = torch.where(given > 0.5, 0.5 + (in_the_middle - 0.5) * depth**2, 0.85)
    near, kept = local_mean(given, 1) > 0.01, given
    for _ in range(3):
        inner = colours.density(cells, kept * (0.1 + depth)) + 2e-4
        outer = colours.density(cells, outside + 0.5 * (given - kept).clamp(min=0)) + 1e-4
        share = inner / (inner + outer)
        kept = near * (0.5 + 5 * ((share + 2 * local_mean(share, 1)) / 3 - needed)).clamp(0, 1)
    return replace(cutout, mask=(255 * kept[0]).round().byte().numpy())


def local_mean(planes: Tensor, radius: int) -> Tensor:
    """Over a square, of which any part beyond the border counts as zero."""
    side = 2 * radius + 1
    for _ in range(2):
        sums = F.pad(planes, (radius + 1, radius)).cumsum(2)
        planes = (sums[..., side:] - sums[..., :-side]).transpose(1, 2) / side
    return planes


def spread_from(image: Tensor, known: Tensor, radii: Sequence[int], otherwise: Tensor) -> Tensor:
    """The `known` colours nearby, the nearest counting most. Beyond every radius, `otherwise`."""
    sums = torch.cat([image * known, known])
    sums = torch.stack([local_mean(sums, each) / 8**at for at, each in enumerate(radii)]).sum(0)
    return (sums[:3] + 1e-4 * otherwise) / (sums[3:] + 1e-4)


def shading(image: Tensor, silhouette: Tensor) -> Tensor:
    """Light and shade from -1 to 1, with no trace of the glaze's colour, lightness or contrast."""
    light = (image.mean(0, keepdim=True).clamp(min=0) + 8).sqrt()
    sums = local_mean(torch.cat([light * silhouette, silhouette]), _SHADING_RADIUS)
    relief = (light - sums[:1] / sums[1:].clamp(min=1e-3)) * silhouette
    deviation = (relief.square().sum() / silhouette.sum().clamp(min=1)).sqrt()
    return torch.tanh(relief / (1.5 * deviation + 0.05))


def area_around(silhouette: Tensor) -> Tensor:
    """What is painted anew: 1 in the silhouette and on its rim, and 0 elsewhere."""
    return (local_mean(silhouette, _RIM) > 0.02).float()


def condition(
    image: Tensor, area: Tensor, silhouette: Tensor, glaze: Glaze, shaded: Tensor, known: Tensor
) -> Tensor:
    """Eight planes. `shaded` is shown only where `known` is 1, and `image` only outside `area`."""
    filled = image.lerp(image.new_tensor(glaze[:3])[:, None, None], area) / 127.5 - 1
    known = known * area
    return torch.cat([filled, area, silhouette, area * glaze.spread / 40, shaded * known, known])

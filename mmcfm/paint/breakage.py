"""Defects that need no real example: edit a disc's silhouette, and let the generator fill in.

A place on a disc is `along` its string in pitches, and `across` it in widths, from its centre.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mmcfm.data.boxes import Xyxy, extent
from mmcfm.paint import glazing
from mmcfm.paint.discs import Disc
from mmcfm.paint.glazing import Cutout
from mmcfm.paint.sampling import look_up

_MIN_PITCH, _MIN_WIDTH = 5, 12  # pixels


@dataclass(frozen=True)
class Edit:
    """Planes of a cutout's size."""

    disc: Disc
    silhouette: Tensor  # after the edit
    area: Tensor  # what is drawn anew
    xyxy: Xyxy  # the label
    fracture: Tensor | None = None  # the opacity of bare porcelain, and that of its shadow


def _places(cutout: Cutout, disc: Disc) -> tuple[Tensor, Tensor]:
    height, width = cutout.mask.shape
    points = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1) + 0.5 - disc.centre
    along, across = torch.from_numpy(points @ np.linalg.inv(disc.frame).T).float().unbind(-1)
    return along[None], across[None]


def _box(disc: Disc, along: np.ndarray, across: np.ndarray) -> Xyxy:
    return extent((np.stack([along, across], 1) @ disc.frame.T + disc.centre).ravel().tolist())


def _inside(depth: Tensor, pixels: float) -> Tensor:
    """A smooth edge, for a `depth` that is 1 at so many pixels within a shape."""
    return (0.5 + depth * pixels).clamp(0, 1)


def _wobble(across: Tensor, knots: int, rng: np.random.Generator) -> Tensor:
    values = np.interp(across.numpy(), np.linspace(-0.6, 0.6, knots), rng.normal(size=knots))
    return torch.from_numpy(values).float()


def missing_disc(cutout: Cutout, disc: Disc, rng: np.random.Generator) -> Edit | None:
    """Only its cap and pin stay. The box takes in the discs on either side, which show the gap."""
    pitch, width = np.linalg.norm(disc.frame, axis=0)
    if disc.depth < 0.25 or disc.room < 2 or pitch < _MIN_PITCH or width < _MIN_WIDTH:
        return None
    along, across = _places(cutout, disc)
    reach = torch.where(across * disc.twin > 0, 0.45, 0.7)
    slot = _inside(0.5 - along.abs(), pitch) * _inside(reach - across.abs(), width)
    pin = (along * int(rng.choice([-1, 1])) - 0.1).abs() < rng.uniform(0.15, 0.3)
    core = _inside(torch.where(pin, 0.07, rng.uniform(0.12, 0.18)) - across.abs(), width)
    turn = np.linspace(0, 2 * np.pi, 32)
    outline = (np.sign(each) * abs(each) ** 0.5 for each in (np.cos(turn), np.sin(turn)))
    box = _box(disc, 1.45 * next(outline), 0.6 * next(outline))
    area = (slot > 0.3) * glazing.area_around(cutout.silhouette)
    return Edit(disc, cutout.silhouette.lerp(core, slot), area, box)


def broken_rim(cutout: Cutout, disc: Disc, rng: np.random.Generator) -> Edit | None:
    """A piece is gone from one side, and the fracture shows as a jagged band of bare porcelain."""
    pitch, width = np.linalg.norm(disc.frame, axis=0)
    if disc.depth < 0.08 or disc.room < 0.5 or pitch < 1.5 * _MIN_PITCH or width < 2 * _MIN_WIDTH:
        return None
    side = -disc.twin or int(rng.choice([-1, 1]))
    along, across = _places(cutout, disc)
    across, flat = side * across, width / pitch  # `flat` turns widths into pitches
    cut, end = rng.uniform(0.28, 0.5), rng.uniform(-0.48, 0.05)
    edge = cut + 0.03 * _wobble(along, 6, rng)
    gone = _inside(0.5 - along.abs(), pitch) * _inside(across - edge, width) * (across < 0.7)
    silhouette = cutout.silhouette * (1 - gone)

    bow, slope = rng.normal(0, (0.45, 0.15))
    middle = flat * (bow * (across**2 - 0.08) + slope * across + 0.018 * _wobble(across, 12, rng))
    middle = (middle + rng.normal(0, 0.08)).clamp(-0.42, 0.42)
    taper = ((across - end) / 0.15).clamp(0, 1).sqrt()
    half = flat * rng.uniform(0.02, 0.048) * (0.35 * _wobble(across, 14, rng)).exp() * taper
    on_disc = silhouette * (across > end) * (across < 0.55)
    band = _inside(half - (along - middle).abs(), 0.8 * pitch) * on_disc
    shadow = (
        _inside(half - (along - middle - rng.choice([-1, 1]) * half).abs(), pitch / 2) * on_disc
    )
    if band.sum() < 0.012 * width**2:
        return None
    shown = ((band > 0.3) | (gone * cutout.silhouette > 0.5))[0].nonzero().flip(1)
    margin = 0.05 * width
    box = (*(shown.amin(0) - margin).tolist(), *(shown.amax(0) + 1 + margin).tolist())
    area = (gone > 0.3) * glazing.area_around(cutout.silhouette)
    return Edit(disc, silhouette, area, box, torch.cat([band, shadow]))


def healthy_disc(cutout: Cutout, disc: Disc, rng: np.random.Generator) -> Edit:
    """The same place is drawn again as it was, so that a detector cannot rely on that."""
    along, across = _places(cutout, disc)
    area = (along.abs() < 0.5) * (across.abs() < 0.7) * glazing.area_around(cutout.silhouette)
    box = _box(disc, np.array([-0.5, -0.5, 0.5, 0.5]), np.array([-0.5, 0.5, -0.5, 0.5]))
    return Edit(disc, cutout.silhouette, area, box)


KINDS: dict[str, Callable[..., Edit | None]] = dict(missing=missing_disc, broken=broken_rim)


def draw(
    cutout: Cutout,
    edit: Edit,
    fill: Callable[[Tensor], Tensor],
    rng: np.random.Generator,
    *,
    keep_shading: bool = False,
) -> Tensor:
    """The edited cutout, in grey levels. `fill` is the generator, for one condition."""
    image, known = cutout.image, torch.full_like(edit.area, keep_shading)
    shaded = glazing.shading(image, cutout.silhouette)
    if (gone := edit.area * (1 - edit.silhouette)).any() and not keep_shading:
        image = image.lerp(_background(cutout, edit.disc), gone)
    if (solid := edit.area * edit.silhouette).any():
        area = edit.area * glazing.area_around(edit.silhouette)
        condition = glazing.condition(image, area, edit.silhouette, cutout.glaze, shaded, known)
        image = image.lerp(fill(condition), solid)
    if edit.fracture is None:
        return image
    band, shadow = edit.fracture.split(1)
    lightest = float(cutout.image.mean(0).flatten().quantile(0.995))
    white = min(max(lightest, 190) * rng.uniform(0.92, 1.08), 252)
    porcelain = white * torch.tensor([1, 0.98, 0.93]) ** rng.uniform(-0.4, 1.5)
    grain = glazing.local_mean(torch.from_numpy(rng.normal(0, 0.12, band.shape)).float(), 1)
    lit = porcelain[:, None, None] * (0.97 + 0.06 * shaded + grain)
    return (image * (1 - rng.uniform(0.1, 0.5) * shadow)).lerp(lit.clamp(0, 255), band)


def _background(cutout: Cutout, disc: Disc) -> Tensor:
    """What lay behind a disc: the colours around it, with the texture from beside its string."""
    image, free = cutout.image, (glazing.local_mean(cutout.silhouette, 1) < 0.05).float()
    pitch = round(np.linalg.norm(disc.frame[:, 0]))
    mean = (image * free).sum((1, 2), keepdim=True) / free.sum().clamp(min=1)
    smooth = glazing.spread_from(image, free, [1 + pitch * 2**at // 2 for at in range(4)], mean)
    along, across = (each[0] for each in _places(cutout, disc))
    side = -disc.twin or across.sign()
    places = torch.stack([along, side * (0.62 + 0.8 * across.abs())], -1).numpy()
    points = (places @ disc.frame.T + disc.centre) * 2 / cutout.mask.shape[::-1] - 1
    return smooth + look_up((image - smooth) * free, torch.from_numpy(points).float())

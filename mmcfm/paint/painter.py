"""Paint defects onto a photo, and repaint healthy spots in the same way."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from mmcfm.data.boxes import centre_of, grown, half_size_of
from mmcfm.data.records import Box, Photo
from mmcfm.paint import alignment, canvas, checks, discs, sites
from mmcfm.paint.sampling import view
from mmcfm.paint.sites import Site
from mmcfm.paint.source_crops import SourceCrop

_TRIES = 16  # for each spot
_GOOD_FIT = 0.75  # among sites this good, chance decides


@dataclass
class PaintedImage:
    rgb: np.ndarray
    defects: list[Box] = field(default_factory=list)
    healthy: list[tuple[float, ...]] = field(default_factory=list)
    dropped: Counter[tuple[str | None, str]] = field(default_factory=Counter)  # by class and fault


def turns(
    classes: Sequence[str], defects: int, healthy: int, rng: np.random.Generator
) -> list[str | None]:
    """A defect first. Then defects and healthy spots at random, so neither gets the best places."""
    labels: list[str | None] = [classes[at] for at in rng.integers(len(classes), size=defects)]
    labels += [None] * healthy
    return labels[:1] + [labels[1 + at] for at in rng.permutation(len(labels[1:]))]


@dataclass
class Painter:
    crops: list[SourceCrop]
    classes: list[str]  # those to paint
    defects: int = 3
    healthy: int = 2
    faults = checks.FAULTS

    def places(
        self, rgb: np.ndarray, photo: Photo, parents: Sequence[str], rng: np.random.Generator
    ) -> list[Site]:
        return sites.find_sites(rgb, discs.strings_by_box(rgb, photo, parents), self.crops, rng)

    @functools.cached_property
    def _training_crops(self) -> Tensor:
        return checks.training_crops(self.crops)

    def paint(
        self,
        rgb: np.ndarray,
        places: list[Site],
        taken: list[tuple[float, ...]],
        rng: np.random.Generator,
    ) -> PaintedImage:
        """Paint on a copy of `rgb`, at some of its `places`, away from the boxes in `taken`."""
        painting, taken = PaintedImage(rgb.copy()), list(taken)
        used: set[int] = set()
        untried = {id(site): site for site in places}
        for label in turns(self.classes, self.defects, self.healthy, rng):
            order = sites.drawn([*untried.values()], label, taken, rng, used)
            for site, fit, rough in _best_first(rgb, itertools.islice(order, _TRIES)):
                del untried[id(rough)]
                if not sites.is_free(site, taken):
                    continue
                fault = self._paint_site(painting.rgb, site, fit)
                if fault is None:
                    taken.append(grown(site.xyxy, 1.1))
                    used.add(id(site.crop))
                    if label is None:
                        painting.healthy.append(site.xyxy)
                    else:
                        painting.defects.append(Box(label, site.xyxy, painted=True))
                    break
                painting.dropped[label, fault] += 1
        return painting

    def _paint_site(self, rgb: np.ndarray, site: Site, fit: float) -> str | None:
        """Change `rgb` in place, or leave it and name the fault."""
        if fit < checks.least_fit(site):
            return checks.MISFIT
        limit = np.array(rgb.shape[1::-1])
        box = np.array(site.xyxy)
        if (box[:2] < 0).any() or (box[2:] > limit).any() or not checks.on_insulator(rgb, site):
            return checks.OFF_INSULATOR
        bounds = np.round(grown(box, canvas.WINDOW_REACH)).astype(int)
        xs, ys = (np.arange(bounds[axis], bounds[axis + 2]) for axis in (0, 1))
        before = rgb[np.ix_(ys.clip(0, limit[1] - 1), xs.clip(0, limit[0] - 1))]
        target = torch.from_numpy(before).permute(2, 0, 1).float()
        source, sharpness = canvas.sharpened(_source_window(site, bounds), target)
        if sharpness < checks.MIN_SHARPNESS:
            return checks.BLURRED
        off_line = site.off_line(centre_of(bounds), half_size_of(bounds), (len(xs), len(ys)))
        after = canvas.paste(target, source, off_line).round().byte().permute(1, 2, 0).numpy()
        old, new = (
            checks.thumbnail(window, centre_of(box) - bounds[:2], half_size_of(box))
            for window in (before, after)
        )
        if site.crop.label is None:
            fault = checks.fault_in_healthy(old, new)
        else:
            fault = checks.fault_in(old, new, self._training_crops)
        if fault:
            return fault
        rows, columns = (ys >= 0) & (ys < limit[1]), (xs >= 0) & (xs < limit[0])
        rgb[np.ix_(ys[rows], xs[columns])] = after[np.ix_(rows, columns)]
        return None


def _best_first(rgb: np.ndarray, tried: Iterable[Site]) -> Iterator[tuple[Site, float, Site]]:
    """Each site lined up, with its fit and as it was. A good one need not wait for the others."""
    poorer = []
    for rough in tried:
        site, fit = alignment.aligned(rgb, rough)
        if fit >= _GOOD_FIT:
            yield site, fit, rough
        else:
            poorer.append((site, fit, rough))
    yield from sorted(poorer, key=lambda each: -each[1])


def _source_window(site: Site, bounds: np.ndarray) -> Tensor:
    """The crop, as it lies on these pixels of the photo."""
    back = np.linalg.inv(site.matrix)
    centre = site.crop.centre + back @ (centre_of(bounds) - site.centre)
    size_wh = int(bounds[2] - bounds[0]), int(bounds[3] - bounds[1])
    return view(site.crop.rgb, centre, back * half_size_of(bounds), size_wh)

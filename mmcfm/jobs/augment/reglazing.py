"""The compact CFM-GAN draws each photo's insulators again in another glaze."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image
from torch import Tensor

from mmcfm.data import images, roles
from mmcfm.data.boxes import Xyxy, region_of, share_inside
from mmcfm.data.records import Dataset, Photo
from mmcfm.errors import UserError, require_count
from mmcfm.evaluation import visibility
from mmcfm.jobs.augment import parent_classes
from mmcfm.jobs.augment.generator import Generator, Outcome, Sample, rng_for
from mmcfm.paint import reglazer, source_crops, strings
from mmcfm.paint.glazing import Cutout, Glaze
from mmcfm.reports.augment_page import View
from mmcfm.reports.pages import CLOSE_UPS, spread

if TYPE_CHECKING:
    from mmcfm.magic.inference import TrainedCFMGAN

_TRIES = 4  # glazes, for each insulator
_MIN_DIFFERENCE = 45  # grey levels between the old colour and the new
_MIN_SHADING, _MIN_EDGES, _MIN_CONTRAST = 0.6, 0.8, 0.6
_PHOTOS_FOR_GLAZES = 100


class Reglazing(Generator):
    subject = 'Repainted insulators'
    explanation = (
        'Each insulator was drawn again in another glaze, within its silhouette. In the box of a '
        'defect, only the colour of the glaze changed. If the discs were lost, or a defect lost '
        'detail or contrast, another glaze was tried. If none passed, the box was taken back: it '
        "has the source photo's pixels."
    )
    close_ups_heading = 'Before and after, up close'

    def __init__(
        self,
        model: 'TrainedCFMGAN',
        digests: dict[str, str],
        carrier: Sequence[str] = (),
        copies: int = 1,
    ) -> None:
        self.model, self.digests, self.named, self.net = model, digests, carrier, model.generator
        self.copies = require_count('copies', copies, 1, 1000)
        self.reglazer = reglazer.Reglazer(model.generate, model.painting.get('shading', True))

    def start(self, dataset: Dataset) -> dict[str, Any]:
        trained_on = self.model.meta.get('carriers', [])
        self.parents = parent_classes.choose(dataset, self.named, trained_on)
        self.advice = parent_classes.advice(self.parents)
        self.choose_glazes(dataset, self.parents)
        return dict(self.digests, carrier=self.parents, copies=self.copies)

    def choose_glazes(self, dataset: Dataset, parents: list[str]) -> None:
        given = self.model.painting.get('glazes')
        self.glazes = _checked(given) if given else _glazes_in(dataset, parents)

    def make(
        self, image: Image.Image, source: Photo, stem: str, seed: int
    ) -> Iterator[tuple[Sample, bytes | None]]:
        rgb, (_, defects) = np.asarray(image), roles.boxes_by_role(source, self.parents)
        cutouts = reglazer.cutouts(rgb, source, self.parents)
        originals = originals_in(image, defects)
        for copy in range(self.copies):
            name = f'{stem}_repainted{copy}.png'
            made, kept = self.repainted(rgb, cutouts, originals, rng_for(seed, name))
            checks = {'repainted': kept, 'taken back': len(cutouts) - len(kept)}
            sample = Sample(name, 'repainted', dict(weather=None, generated='repainted'), checks)
            for box in (box for box in cutouts if box not in kept):
                cause = f'no other glaze passed the checks in the box at {[*map(round, box)]}'
                sample.problems.append((cause, 'box taken back'))
            if not cutouts:
                sample.problems.append(('it has no insulator to repaint', 'photo skipped'))
            yield sample, images.encode_png(made) if kept else None

    def repainted(
        self,
        rgb: np.ndarray,
        cutouts: dict[Xyxy, Cutout],
        originals: dict[Xyxy, visibility.Original],
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, list[Xyxy]]:
        """A new image, and the boxes in it that passed the checks. The others are as they were."""
        made, kept = rgb.copy(), []
        # One order for the photo, since the insulators of a tower are mostly alike.
        glazes = [self.glazes[at].varied(rng) for at in rng.permutation(len(self.glazes))]
        for box, cutout in cutouts.items():
            if self._repaint(rgb, made, box, cutout, glazes, originals, rng):
                kept.append(box)
        return made, kept

    def _repaint(
        self,
        rgb: np.ndarray,
        made: np.ndarray,
        box: Xyxy,
        cutout: Cutout,
        glazes: list[Glaze],
        originals: dict[Xyxy, visibility.Original],
        rng: np.random.Generator,
    ) -> bool:
        """Change `made` in place, or leave it as it is."""
        own, region = cutout.glaze, region_of(cutout.bounds)
        defects = [each for each in originals if share_inside(each, cutout.bounds)]
        before = made[region].copy()
        others = [each for each in glazes if math.dist(each[:3], own[:3]) >= _MIN_DIFFERENCE]
        for glaze in others[:_TRIES]:
            drawn = self.reglazer.draw(cutout, glaze, int(rng.integers(2**31)))
            made[region] = before
            reglazer.lay_on(made, rgb, cutout, reglazer.set_into(rgb, cutout, drawn, defects))
            if self._has_discs(rgb, made, box, cutout, drawn):
                shown = Image.fromarray(made)
                seen = [originals[each].seen_in(shown) for each in defects]
                if all(v.edges >= _MIN_EDGES and v.contrast >= _MIN_CONTRAST for v in seen):
                    return True
        made[region] = before
        return False

    def _has_discs(
        self, rgb: np.ndarray, made: np.ndarray, box: Xyxy, cutout: Cutout, drawn: Tensor
    ) -> bool:
        if self.reglazer.shading:
            return reglazer.shading_kept(cutout, drawn) >= _MIN_SHADING
        string = strings.find_string(rgb, box)
        return not strings.discs_lost(rgb, made, box, string)

    def counts(self, outcomes: list[Outcome]) -> list[dict[str, object]]:
        checks = [outcome.sample.checks for outcome in outcomes]
        return [{
            'images': sum(bool(outcome.photo) for outcome in outcomes),
            'boxes repainted': sum(len(each['repainted']) for each in checks),
            'boxes taken back': sum(each['taken back'] for each in checks),
        }]  # fmt: skip

    def close_ups(self, kept: list[Outcome]) -> list[View]:
        views = [outcome.view('', box) for outcome in kept for box in outcome.source.boxes]
        return spread(views, 2 * CLOSE_UPS)


def originals_in(image: Image.Image, boxes: list[Xyxy]) -> dict[Xyxy, visibility.Original]:
    return {box: visibility.Original(image, box) for box in boxes}


def _glazes_in(dataset: Dataset, parents: list[str]) -> list[Glaze]:
    found = []
    for _, photo in source_crops.shuffled(dataset.photos)[:_PHOTOS_FOR_GLAZES]:
        cutouts = reglazer.cutouts(images.read_rgb(photo.path), photo, parents)
        found += [cutout.glaze for cutout in cutouts.values()]
    return found


def _checked(glazes: Any) -> list[Glaze]:
    try:
        found = [Glaze(*map(float, each)) for each in glazes]
    except (TypeError, ValueError):
        found = []
    if not found or not all(0 <= value <= 255 for each in found for value in each):
        raise UserError(
            f'`painting.glazes` takes (red, green, blue, spread) from 0 to 255, got {glazes}'
        )
    return found

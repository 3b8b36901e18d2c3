"""CFM-GAN paints new defects onto each photo's insulators, and their boxes are added."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from mmcfm.data import images, roles
from mmcfm.data.boxes import Xyxy
from mmcfm.data.formats import coco
from mmcfm.data.records import Box, Dataset, Photo
from mmcfm.errors import UserError, require_count, require_fraction
from mmcfm.jobs.augment import parent_classes
from mmcfm.jobs.augment.generator import Generator, Outcome, Sample, rng_for
from mmcfm.jobs.augment.reglazing import Reglazing, originals_in
from mmcfm.paint import breakage, reglazer
from mmcfm.paint.breaker import Breaker
from mmcfm.paint.painter import Painter
from mmcfm.reports.augment_page import View
from mmcfm.reports.pages import CLOSE_UPS, spread

if TYPE_CHECKING:
    from mmcfm.magic.inference import TrainedCFMGAN

_ENOUGH_IMAGES = 320
_MOST_COPIES = 16  # by default


class Painting(Generator):
    subject = 'Painted defects'
    explanation = (
        'Each defect starts from a real one, lined up with the discs of its new insulator and '
        'matched to their colours. Healthy spots are repainted the same way and get no box, so '
        'that a detector cannot rely on blending artefacts. A spot that failed a check was undone, '
        'and another was tried. In an image with "reglazed" boxes, the generator then drew those '
        'insulators in another glaze. In the others, no other pixel differs from the source photo.'
    )
    close_ups_heading = 'Before and after, up close'
    labels = 'Boxes marked "painted" are model-labelled; the rest are those of the source photos'

    def __init__(
        self,
        model: 'TrainedCFMGAN',
        digests: dict[str, str],
        carrier: Sequence[str] = (),
        defects: Sequence[str] = (),
        copies: int | None = None,
    ) -> None:
        self.model, self.digests, self.named, self.wanted_copies = model, digests, carrier, copies
        self.painter = self._painter(defects)
        self.new_classes = tuple(self.painter.classes)
        self.reglazing = Reglazing(model, digests, carrier)
        self.reglazed_share = require_fraction('painting.reglaze', model.painting.get('reglaze', 0))

    def start(self, dataset: Dataset) -> dict[str, Any]:
        self.parents = parent_classes.choose(
            dataset, self.named, self.model.meta.get('carriers', [])
        )
        self.advice = parent_classes.advice(self.parents)
        if self.reglazed_share:
            self.reglazing.choose_glazes(dataset, self.parents)
        self.copies = copy_count(self.wanted_copies, dataset)
        own = dict(carrier=self.parents, defects=list(self.new_classes), copies=self.copies)
        return dict(self.digests, **own)

    def make(
        self, image: Image.Image, source: Photo, stem: str, seed: int
    ) -> Iterator[tuple[Sample, bytes | None]]:
        rgb, rng, any_kept = np.array(image), rng_for(seed, stem), False
        _, taken = roles.boxes_by_role(source, self.parents)
        places: list = self.painter.places(rgb, source, self.parents, rng)
        for copy in range(self.copies):
            painted, reglazed = self.painter.paint(rgb, places, taken, rng), list[Xyxy]()
            kept = bool(painted.defects or (painted.healthy and not self.painter.defects))
            any_kept, healthy = any_kept or kept, painted.healthy if kept else []
            if kept and self.reglazed_share and rng.random() < self.reglazed_share:
                spots = [*taken, *healthy, *(box.xyxy for box in painted.defects)]
                cutouts = reglazer.cutouts(painted.rgb, source, self.parents)
                originals = originals_in(Image.fromarray(painted.rgb), spots)
                painted.rgb, reglazed = self.reglazing.repainted(
                    painted.rgb, cutouts, originals, rng
                )
            dropped = [(*key, count) for key, count in painted.dropped.items()]
            sample = Sample(
                f'{stem}_painted{copy}.png',
                f'painted defects: {len(painted.defects)}',
                dict(weather=None, generated='painted', reglazed=[*map(coco.bbox, reglazed)])
                | dict(repainted_healthy=[*map(coco.bbox, healthy)]),
                dict(healthy=healthy, dropped=dropped),
                painted.defects,
            )
            if copy == self.copies - 1 and not any_kept:
                cause = 'no free stretch of discs in it fits a defect'
                sample.problems.append((cause, 'photo skipped'))
            yield sample, images.encode_png(painted.rgb) if kept else None

    def counts(self, outcomes: list[Outcome]) -> list[dict[str, object]]:
        samples, dropped = [outcome.sample for outcome in outcomes], Counter[tuple]()
        for sample in samples:
            dropped.update(
                {(name, fault): count for name, fault, count in sample.checks['dropped']}
            )

        def row(title: str, name: str | None, by_image: list[int]) -> dict[str, object]:
            counts = {'class': title, 'images': sum(map(bool, by_image)), 'painted': sum(by_image)}
            faults = self.painter.faults
            return counts | {f'dropped: {fault}': dropped[name, fault] for fault in faults}

        labels = [[box.label for box in sample.new_boxes] for sample in samples]
        return [
            *(row(name, name, [each.count(name) for each in labels]) for name in self.new_classes),
            row('(healthy spots)', None, [len(sample.checks['healthy']) for sample in samples]),
        ]

    def close_ups(self, kept: list[Outcome]) -> list[View]:
        defects = [each.view('painted', box) for each in kept for box in each.sample.new_boxes]
        healthy = [
            outcome.view('repainted, and given no box', Box('healthy spot', tuple(xyxy)))
            for outcome in kept
            for xyxy in outcome.sample.checks['healthy']
        ]
        return spread(defects, 2 * CLOSE_UPS) + spread(healthy, 6)

    def _painter(self, defects: Sequence[str]) -> Painter | Breaker:
        model, crops = self.model, self.model.source_crops()
        known = model.meta['defects']
        names = roles.require_classes(defects, known, '--defects') or known
        return Painter(crops, names, **model.spot_counts())


class Breaking(Painting):
    """`defects` are kinds of breakage, each with an optional class: `missing=defect`."""

    explanation = (
        'No real defect was used. The silhouette of a disc was edited, and the generator filled it '
        'in. Healthy discs are drawn again in the same way and get no box, so that a detector '
        'cannot rely on that. A defect that could hardly be seen was undone, and another disc was '
        'tried. No other pixel differs from the source photo.'
    )

    def _painter(self, defects: Sequence[str]) -> Breaker:
        kinds: dict[str, list[str]] = {}
        for kind, _, name in (each.partition('=') for each in defects):
            if kind not in breakage.KINDS:
                raise UserError(
                    f'with this config, --defects takes {list(breakage.KINDS)}, each with an '
                    f'optional class as in missing=defect; got {kind!r}'
                )
            kinds.setdefault(name or kind, []).append(kind)
        return Breaker(self.model.generate, kinds, **self.model.spot_counts())


def copy_count(copies: int | None, dataset: Dataset) -> int:
    """By default one image a photo, and more where photos are few."""
    if copies is None:
        return min(math.ceil(_ENOUGH_IMAGES / len(dataset.photos)), _MOST_COPIES)
    return require_count('copies', copies, 1, 1000)

"""HICT: each photo through a CycleGAN and super-resolution, at its own size."""

import heapq
import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from mmcfm.data import images
from mmcfm.data.records import Dataset, Photo
from mmcfm.evaluation import visibility
from mmcfm.evaluation.visibility import Visibility
from mmcfm.jobs.augment.generator import Generator, Outcome, Sample, rng_for
from mmcfm.reports.augment_page import View
from mmcfm.reports.pages import CLOSE_UPS
from mmcfm.weather.guided import toned_like

if TYPE_CHECKING:
    from mmcfm.magic.models.hict import HICT

_MIN_EDGES = 0.5


class Translating(Generator):
    subject = 'Simulated weather, by HICT'
    explanation = (
        'Each photo was shrunk, translated and enlarged again, as in the CMIA paper, which can '
        'lose small objects. Every box was compared with its original in the saved file: edges is '
        'the correlation of fine detail. If a box failed, the image was drawn again, as the photo '
        'itself in the colours and contrast of the translation. It was dropped if that failed too.'
    )
    close_ups_heading = 'The worst boxes that passed, worst first'
    advice = 'train the CycleGAN for longer, or use --weather'

    def __init__(self, model: 'HICT', digests: dict[str, str]) -> None:
        self.net = self.model = model
        self.digests, self.weather = digests, model.domains[1]

    def start(self, dataset: Dataset) -> dict[str, Any]:
        return self.digests

    def make(
        self, image: Image.Image, source: Photo, stem: str, seed: int
    ) -> Iterator[tuple[Sample, bytes | None]]:
        originals = [visibility.Original(image, box.xyxy) for box in source.boxes]
        name = f'{stem}_{self.weather}.jpg'
        for guided, rgb in self._draws(np.asarray(image), rng_for(seed, name)):  # noqa: B007
            jpeg = images.encode_jpeg(rgb)
            saved = Image.open(io.BytesIO(jpeg))
            boxes = [original.seen_in(saved) for original in originals]
            margins = [box.margin(_MIN_EDGES) for box in boxes]
            if passed := min(margins, default=0) >= 0:
                break
        notes = dict(weather=self.weather, generated='hict', guided=guided)
        caption = self.weather + ", on the photo's own detail" * guided
        sample = Sample(name, caption, notes, dict(boxes=boxes))
        if not passed:
            hidden = source.boxes[margins.index(min(margins))].label
            sample.problems.append((f'a {hidden} box lost its fine detail', 'image dropped'))
        yield sample, jpeg if passed else None

    def _draws(
        self, rgb: np.ndarray, rng: np.random.Generator
    ) -> Iterator[tuple[bool, np.ndarray]]:
        translated = self.model.weathered(rgb, int(rng.integers(2**31)))
        yield False, translated
        yield True, toned_like(rgb, translated)

    def counts(self, outcomes: list[Outcome]) -> list[dict[str, object]]:
        kept = [outcome.sample for outcome in outcomes if outcome.photo]
        row = {
            'weather': self.weather,
            'images': len(kept),
            'drawn again': sum(sample.notes['guided'] for sample in kept),
            'dropped': len(outcomes) - len(kept),
        }
        boxes = [Visibility(**box) for sample in kept for box in sample.checks['boxes']]
        return [row | visibility.summary(boxes)]

    def close_ups(self, kept: list[Outcome]) -> list[View]:
        checked = (
            (seen['edges'], outcome, box)
            for outcome in kept
            for seen, box in zip(outcome.sample.checks['boxes'], outcome.source.boxes, strict=True)
        )
        worst = heapq.nsmallest(CLOSE_UPS, checked, key=lambda each: each[0])
        return [outcome.view(f'edges {edges:.2f}', box) for edges, outcome, box in worst]

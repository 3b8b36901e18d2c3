"""Paint new defects onto each photo's insulators, and add their boxes."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mmcfm.data import coco, images, output, roles
from mmcfm.data.records import Box, Dataset, Photo, Problem
from mmcfm.errors import UserError, require_count
from mmcfm.jobs import batch, report
from mmcfm.paint import checks, sites
from mmcfm.paint.donors import Donor
from mmcfm.paint.painter import Painter

if TYPE_CHECKING:
    from mmcfm.magic.trained import Trained

_ENOUGH_IMAGES = 320
_MOST_COPIES = 16  # by default
_EXPLANATION = (
    'Each defect starts from a real one, lined up with the discs of its new insulator and blended '
    'in by the generator. Healthy spots are repainted the same way and get no box, so that a '
    'detector cannot go by brush marks. A spot that failed a check was taken back, and another '
    'was tried. No other pixel differs from the source photo.'
)


@dataclass(frozen=True)
class Outcome:
    source: Photo
    photo: Photo | None  # None if nothing could be painted
    defects: list[Box]
    healthy: list[tuple[float, ...]]
    dropped: Counter[tuple[str | None, str]]


@dataclass(frozen=True)
class Job:
    painter: Painter
    carriers: list[str]
    copies: int
    seed: int
    images: Path

    def __call__(self, source: Photo, stem: str) -> list[Outcome]:
        rgb, rng = images.read_rgb(source.path), batch.rng_for(self.seed, stem)
        carriers, taken = roles.boxes_by_role(source, self.carriers)
        places = sites.find_sites(rgb, carriers, self.painter.donors, rng)
        outcomes = []
        for copy in range(self.copies):
            painting, photo = self.painter.paint(rgb, places, taken, rng), None
            if painting.defects or (painting.healthy and not self.painter.defects):
                photo = batch.copy_of(
                    source,
                    self.images,
                    f'{stem}_painted{copy}.png',
                    weather=None,
                    generated='painted',
                    repainted_healthy=[coco.bbox(xyxy) for xyxy in painting.healthy],
                )
                photo.boxes = source.boxes + painting.defects
                output.write_bytes(photo.path, images.encode_png(painting.rgb))
            healthy = painting.healthy if photo else []
            outcomes.append(Outcome(source, photo, painting.defects, healthy, painting.dropped))
        return outcomes


def painter_of(
    model: 'Trained', options: dict, defects: Sequence[str], checkpoint: Path
) -> Painter:
    if 'donors' not in model.meta:
        raise UserError(f'{checkpoint}: holds no real defects; give the file that training saved')
    known = model.meta['defects']
    names = roles.require_classes(defects, known, '--defects') or known
    if unknown := set(options) - {'defects', 'healthy'}:
        raise UserError(f'`painting` takes `defects` and `healthy`, got {sorted(unknown)}')
    counts = {key: require_count(f'painting.{key}', options[key], 0, 50) for key in options}
    return Painter(
        model.generate,
        [Donor(**fields) for fields in model.meta['donors']],
        {name: known.index(name) + 1 for name in names},
        side=model.side,
        **counts,
    )


def copy_count(copies: int | None, dataset: Dataset) -> int:
    """By default one image a photo, and more where photos are few."""
    if copies is None:
        return min(math.ceil(_ENOUGH_IMAGES / len(dataset.photos)), _MOST_COPIES)
    return require_count('copies', copies, 1, 1000)


def run(job: Job, photos: list[Photo], shared: batch.Run) -> tuple[report.Page, list[Problem]]:
    outcomes = [outcome for each in shared.map(job, photos) for outcome in each]
    used = {outcome.source.name for outcome in outcomes if outcome.photo}
    problems = [
        Problem(str(photo.path), 'no free stretch of discs in it fits a defect', 'photo skipped')
        for photo in photos
        if photo.name not in used
    ]
    views, defects, healthy = [], [], []
    for outcome in outcomes:
        if outcome.photo:
            pair = outcome.source, outcome.photo
            views.append(report.View(*pair, f'painted defects: {len(outcome.defects)}'))
            defects += [report.View(*pair, 'painted', box) for box in outcome.defects]
            healthy += [
                report.View(*pair, 'repainted, and given no box', Box('healthy spot', xyxy))
                for xyxy in outcome.healthy
            ]
    painted = Counter(box.label for outcome in outcomes for box in outcome.defects)
    dropped = sum((outcome.dropped for outcome in outcomes), Counter())
    counts: list[dict[str, object]] = [
        {
            'class': name,
            'images': sum(any(box.label == name for box in each.defects) for each in outcomes),
            'painted': painted[name],
            **{f'dropped: {fault}': dropped[name, fault] for fault in checks.FAULTS},
        }
        for name in job.painter.class_numbers
    ]
    with_healthy = sum(bool(outcome.healthy) for outcome in outcomes)
    counts.append(
        {'class': '(healthy spots)', 'images': with_healthy, 'painted': len(healthy)}
        | {f'dropped: {fault}': dropped[None, fault] for fault in checks.FAULTS}
    )
    page = report.Page(
        subject='Painted defects',
        labels='Boxes marked "painted" are model-labelled; the rest are those of the source photos',
        counts=counts,
        explanation=_EXPLANATION,
        images=views,
        close_ups_heading='Before and after, up close',
        close_ups=report.spread(defects, 2 * report.CLOSE_UPS) + report.spread(healthy, 6),
    )
    return page, problems

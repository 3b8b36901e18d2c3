"""Repaint the insulators of each photo, or restore each photo whole. Labels stay as they are."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from mmcfm.data import images, output, roles
from mmcfm.data.masks import box_mask
from mmcfm.data.records import Photo, Problem
from mmcfm.jobs import batch, report
from mmcfm.paint.strings import MIN_REGULARITY, String, find_string

if TYPE_CHECKING:
    from mmcfm.magic.trained import Trained

_REPAINTED = (
    'Only the pixels in insulator boxes were repainted, and not those in any other box. A model '
    'that has trained too little paints background there while the label stays, so boxes in which '
    'the discs no longer show are counted and listed. Do not train a detector on those.'
)


def run(
    model: 'Trained', photos: list[Photo], carriers: list[str], shared: batch.Run
) -> tuple[report.Page, list[Problem]]:
    """Without `carriers`, photos are restored."""
    work = functools.partial(_remake, model, carriers, shared.seed, shared.images)
    results = shared.map(work, photos, model.generator)
    views = [view for view, _ in results if view]
    problems = [problem for _, found in results for problem in found]
    boxes = [(view, box) for view in views for box in view.photo.boxes]
    counts: dict[str, object] = {'images': len(views), 'boxes': len(boxes)}
    if carriers:
        counts['insulators without discs'] = sum(len(found) for view, found in results if view)
    page = report.Page(
        subject='Repainted insulators' if carriers else 'Restored photos',
        labels='The labels are those of the source photos',
        counts=[counts],
        explanation=_REPAINTED if carriers else 'Each photo was restored whole, at its own size.',
        images=views,
        close_ups_heading='Some boxes',
        close_ups=[
            report.View(view.source, view.photo, '', box)
            for view, box in report.spread(boxes, report.CLOSE_UPS)
        ],
    )
    return page, problems


def _remake(
    model: 'Trained', carriers: list[str], seed: int, folder: Path, source: Photo, stem: str
) -> tuple[report.View | None, list[Problem]]:
    rgb, file = images.read_rgb(source.path), str(source.path)
    marked, spared = roles.boxes_by_role(source, carriers)
    hole = box_mask(rgb.shape[:2], marked, spared) if carriers else None
    if hole is not None and not hole.any():
        return None, [Problem(file, 'it has no insulator to repaint', 'photo skipped')]
    kind, suffix, encode = (
        ('repainted', 'png', images.encode_png)
        if carriers
        else ('restored', 'jpg', images.encode_jpeg)
    )
    photo = batch.copy_of(source, folder, f'{stem}_{kind}.{suffix}', weather=None, generated=kind)
    made = model.remake(rgb, hole, int(batch.rng_for(seed, photo.name).integers(2**31)))
    output.write_bytes(photo.path, encode(made))
    problems = [
        Problem(file, f'the repainted box at {[*map(round, box)]} shows no discs', 'label kept')
        for box in marked
        if _discs_lost(find_string(rgb, box), find_string(made, box))
    ]
    return report.View(source, photo, kind), problems


def _discs_lost(before: String, after: String) -> bool:
    """The pitch counts too, since an untrained generator draws a fine and very regular grid."""
    alike = after.regularity >= MIN_REGULARITY and 0.5 < after.discs / before.discs < 2
    return before.regularity >= MIN_REGULARITY and not alike

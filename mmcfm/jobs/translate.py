"""`augment` with HICT: each photo through a CycleGAN and super-resolution, at its own size."""

import functools
import heapq
import io
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from mmcfm.data import images, output, visibility
from mmcfm.data.records import Photo, Problem
from mmcfm.jobs import batch, report

if TYPE_CHECKING:
    from mmcfm.magic.hict import HICT

_MIN_EDGES = 0.5
_EXPLANATION = (
    'Each photo was shrunk, translated and enlarged again, as in the CMIA paper, which loses small '
    'objects. Every box was compared with its original in the saved file: edges is the correlation '
    'of fine detail. As in the paper, no image was dropped. Boxes that fail are counted and listed.'
)


def run(model: 'HICT', photos: list[Photo], shared: batch.Run) -> tuple[report.Page, list[Problem]]:
    work = functools.partial(_translate, model, shared.images)
    results = shared.map(work, photos, model)
    boxes = [
        (seen, view, box)
        for view, measured in results
        for seen, box in zip(measured, view.photo.boxes, strict=True)
    ]
    problems = [
        Problem(
            str(view.source.path),
            f'the {box.label} box at {[*map(round, box.xyxy)]} lost its fine detail',
            'label kept',
        )
        for seen, view, box in boxes
        if seen.margin(_MIN_EDGES) < 0
    ]
    worst = heapq.nsmallest(report.CLOSE_UPS, boxes, key=lambda each: each[0].edges)
    counts = {'weather': model.domains[1], 'images': len(results), 'boxes failed': len(problems)}
    page = report.Page(
        subject='Simulated weather, by HICT',
        labels='The labels are those of the source photos',
        counts=[counts | visibility.summary([seen for seen, _, _ in boxes])],
        explanation=_EXPLANATION,
        images=[view for view, _ in results],
        close_ups_heading='The worst boxes, worst first',
        close_ups=[
            report.View(view.source, view.photo, f'edges {seen.edges:.2f}', box)
            for seen, view, box in worst
        ],
    )
    return page, problems


def _translate(
    model: 'HICT', folder: Path, source: Photo, stem: str
) -> tuple[report.View, list[visibility.Visibility]]:
    rgb, name = images.read_rgb(source.path), model.domains[1]
    photo = batch.copy_of(source, folder, f'{stem}_{name}.jpg', weather=name, generated='hict')
    jpeg = images.encode_jpeg(model.weathered(rgb))
    output.write_bytes(photo.path, jpeg)
    before, after = Image.fromarray(rgb), Image.open(io.BytesIO(jpeg))
    measured = [visibility.measure(before, after, box.xyxy) for box in source.boxes]
    return report.View(source, photo, name), measured

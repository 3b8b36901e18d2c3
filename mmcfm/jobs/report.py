"""The self-contained page that `augment` writes."""

import base64
import heapq
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image, ImageDraw

from mmcfm.data import images, visibility
from mmcfm.data.records import Photo, Problem
from mmcfm.jobs.generate import Outcome

_WORST_BOXES = 12
_SAMPLE_PHOTOS = 8
_LISTED_PROBLEMS = 100
_COLOURS = ('#ff3b30', '#ffd60a', '#00c7ff', '#30d158', '#ff66e0', '#ff9f0a')


def counts(outcomes: list[Outcome]) -> list[dict[str, object]]:
    """A row for each weather."""
    rows = []
    for name in dict.fromkeys(outcome.photo.notes['weather'] for outcome in outcomes):
        tried = [outcome for outcome in outcomes if outcome.photo.notes['weather'] == name]
        kept = [outcome for outcome in tried if outcome.kept]
        edges = [box.edges for outcome in kept for box in outcome.boxes]
        rows.append({
            'weather': name,
            'images': len(kept),
            'drawn again': sum(outcome.draws > 1 for outcome in kept),
            'dropped': len(tried) - len(kept),
            'boxes checked': len(edges),
            'edges, median': f'{np.median(edges):.2f}' if edges else '-',
            'edges, worst': f'{min(edges):.2f}' if edges else '-',
        })  # fmt: skip
    return rows


def render(title: str, outcomes: list[Outcome], problems: list[Problem]) -> str:
    kept = [outcome for outcome in outcomes if outcome.kept]
    labels = sorted({box.label for outcome in kept for box in outcome.photo.boxes})
    colours = {label: _COLOURS[index % len(_COLOURS)] for index, label in enumerate(labels)}
    checked = (
        (margin, outcome, index) for outcome in kept for index, margin in enumerate(outcome.margins)
    )
    worst = [
        dict(
            outcome=outcome,
            label=outcome.photo.boxes[index].label,
            scores=outcome.boxes[index],
            pictures=[_picture(photo, colours, index) for photo in (outcome.source, outcome.photo)],
        )
        for _, outcome, index in heapq.nsmallest(_WORST_BOXES, checked, key=lambda item: item[0])
    ]
    by_source: dict[str, list[Photo]] = {}
    for outcome in kept:
        by_source.setdefault(outcome.source.name, [outcome.source]).append(outcome.photo)
    rows = list(by_source.values())[:: max(1, len(by_source) // _SAMPLE_PHOTOS)][:_SAMPLE_PHOTOS]
    samples = [[(photo, _picture(photo, colours)) for photo in row] for row in rows]
    pages = jinja2.Environment(loader=jinja2.PackageLoader('mmcfm.jobs'), autoescape=True)
    return pages.get_template('report.html').render(
        title=title,
        counts=counts(outcomes),
        colours=colours,
        worst=worst,
        samples=samples,
        min_contrast=visibility.MIN_CONTRAST,
        problem_count=len(problems),
        # Names without their folders: the page gets passed around.
        problems=[(Path(problem.file).name, problem) for problem in problems[:_LISTED_PROBLEMS]],
    )


def _picture(photo: Photo, colours: dict[str, str], around: int | None = None) -> str:
    """The photo with its boxes as a data URL, or the surroundings of one box."""
    image = Image.fromarray(images.read_rgb(photo.path))
    boxes, (left, top, right, bottom) = photo.boxes, (0.0, 0.0, *map(float, image.size))
    if around is not None:
        boxes = [boxes[around]]
        x1, y1, x2, y2 = boxes[0].xyxy
        pad = 0.2 * max(x2 - x1, y2 - y1, 20)
        left, top, right, bottom = (
            max(x1 - pad, 0),
            max(y1 - pad, 0),
            min(x2 + pad, right),
            min(y2 + pad, bottom),
        )
    scale = min(480 / (right - left), 360 / (bottom - top))
    size = max(1, round((right - left) * scale)), max(1, round((bottom - top) * scale))
    image = image.resize(size, box=(left, top, right, bottom), reducing_gap=2)
    for box in boxes:
        corners = (np.array(box.xyxy) - (left, top) * 2) * scale
        ImageDraw.Draw(image).rectangle(corners.tolist(), outline=colours[box.label], width=2)
    jpeg = images.encode_jpeg(np.asarray(image), quality=85)
    return f'data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}'

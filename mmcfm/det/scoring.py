"""COCO's mAP50:95 by class, from boxes held in memory."""

import contextlib
import io

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def _coco(rows_by_image: list[np.ndarray], last_column: str, classes: int) -> COCO:
    annotations: list[dict] = []
    for image, rows in enumerate(rows_by_image):
        for x1, y1, x2, y2, label, last in rows.tolist():
            box = dict(bbox=[x1, y1, x2 - x1, y2 - y1], area=(x2 - x1) * (y2 - y1), iscrowd=0)
            ids = dict(id=len(annotations) + 1, image_id=image, category_id=int(label))
            annotations.append(box | ids | {last_column: last})
    coco = COCO()
    coco.dataset = dict(
        images=[dict(id=image) for image in range(len(rows_by_image))],
        categories=[dict(id=label) for label in range(classes)],
        annotations=annotations,
    )
    coco.createIndex()
    return coco


def average_precision(truth: list[np.ndarray], found: list[np.ndarray], classes: int) -> np.ndarray:
    """AP in points for each class; NaN for a class with no true box.

    Each image has rows of (x1, y1, x2, y2, label), then a crowd flag in `truth` or a score.
    """
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(
            _coco(truth, 'iscrowd', classes), _coco(found, 'score', classes), 'bbox'
        )
        settings = evaluation.params
        settings.areaRng, settings.maxDets = settings.areaRng[:1], [100]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval['precision'][..., 0, 0].mean(axis=(0, 1))
    return np.where(precision < 0, np.nan, 100 * precision)

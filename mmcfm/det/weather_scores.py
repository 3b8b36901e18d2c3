"""Run a detector over a dataset under the weather suite, and score it."""

import copy
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from mmengine.dataset import Compose
from mmengine.model import BaseModel

from mmcfm.det import suite, trained
from mmcfm.det.scoring import average_precision
from mmcfm.errors import UserError

_BATCH = 3
Condition = tuple[str, int]  # a weather and its severity
_CLEAR = ('clear', 0)


def score(
    model: BaseModel,
    pipeline: Compose,
    infos: Iterable[dict],
    classes: Sequence[str],
    *,
    quick: bool,
) -> dict:
    """`infos` are a dataset's records, and `classes` name the labels in them and from the model.

    Weather goes on after the pipeline's last resize, at the size that the detector sees.
    """
    steps = pipeline.transforms
    cut = 1 + max(
        (index for index, step in enumerate(steps) if 'Resize' in type(step).__name__), default=0
    )
    load, pack = Compose(steps[:cut]), Compose(steps[cut:])
    truth, found = [], defaultdict(list)
    for index, info in enumerate(infos):
        rows = [
            [*each['bbox'], each['bbox_label'], each['ignore_flag']]
            for each in info.get('instances', [])
        ]
        truth.append(np.array(rows))
        severities = (
            [suite.SEVERITIES[index % len(suite.SEVERITIES)]] if quick else suite.SEVERITIES
        )
        conditions = [
            _CLEAR,
            *((weather, severity) for weather in suite.WEATHERS for severity in severities),
        ]
        sample = load(info)
        for start in range(0, len(conditions), _BATCH):
            batch = conditions[start : start + _BATCH]
            detections = trained.detect(
                model, [pack(_under(sample, condition)) for condition in batch]
            )
            for (weather, severity), boxes in zip(batch, detections, strict=True):
                found[weather, 0 if quick else severity].append(boxes)
    return _summary(
        {key: average_precision(truth, boxes, len(classes)) for key, boxes in found.items()},
        classes,
    )


def _under(sample: dict, condition: Condition) -> dict:
    sample = copy.deepcopy(sample)
    if condition != _CLEAR:
        bgr = sample['img']
        if min(bgr.shape[:2]) < suite.MIN_SIDE:
            raise UserError(
                f'{sample["img_path"]}: under {suite.MIN_SIDE} px on one side once resized, '
                'which is too small for the weather suite'
            )
        rgb = suite.weathered(
            bgr[..., ::-1].astype(np.uint8), *condition, os.path.basename(sample['img_path'])
        )
        sample['img'] = np.ascontiguousarray(rgb[..., ::-1], bgr.dtype)
    return sample


def _summary(precision: dict[Condition, np.ndarray], classes: Sequence[str]) -> dict:
    def entry(by_class: np.ndarray) -> dict:
        named = {
            name: None if np.isnan(ap) else round(float(ap), 2)
            for name, ap in zip(classes, by_class, strict=True)
        }
        return dict(mAP=round(float(np.nanmean(by_class)), 2), classes=named)

    weathers, means = {}, []
    for weather in suite.WEATHERS:
        by_severity = {
            severity: ap for (name, severity), ap in precision.items() if name == weather
        }
        means.append(np.mean(list(by_severity.values()), axis=0))
        severities = {str(severity): entry(ap) for severity, ap in by_severity.items() if severity}
        weathers[weather] = entry(means[-1]) | dict(severities=severities)
    return dict(
        clear=entry(precision[_CLEAR]),
        weathers=weathers,
        weather_mean=entry(np.mean(means, axis=0)),
    )

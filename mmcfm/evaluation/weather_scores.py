"""Run a detector over a dataset, under the weather suite or as it is."""

import copy
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from mmengine.dataset import Compose
from mmengine.model import BaseModel

from mmcfm.data import images
from mmcfm.errors import UserError
from mmcfm.evaluation import inference, suite
from mmcfm.evaluation.scoring import Matches

_GPU_BATCH = 3
Condition = tuple[str, int]  # a weather and its severity
CLEAR = ('clear', 0)


def conditions_of(index: int, mode: str) -> list[Condition]:
    """For the photo at `index`: 'full' gives every severity, 'quick' one, and 'clear' none."""
    turn = index % len(suite.SEVERITIES)
    by_mode = dict(full=suite.SEVERITIES, quick=suite.SEVERITIES[turn : turn + 1], clear=())
    weathers = suite.WEATHERS + suite.FURTHER
    return [CLEAR, *((weather, level) for weather in weathers for level in by_mode[mode])]


def key_of(condition: Condition, mode: str) -> Condition:
    """In 'quick' mode the severities are scored as one."""
    return condition[0], condition[1] * (mode == 'full')


def name_weather_seeds(infos: Sequence[dict]) -> None:
    """Each record's file name, with as many folders as tell it from the others, as tiles need."""
    paths, depth, unnamed = [Path(info['img_path']).parts for info in infos], 1, range(len(infos))
    while unnamed:
        counts = Counter(path[-depth:] for path in set(paths))
        for at in unnamed:
            infos[at]['weather_seed'] = '/'.join(paths[at][-depth:])
        unnamed, depth = [at for at in unnamed if counts[paths[at][-depth:]] > 1], depth + 1  # type: ignore[assignment]


class WeatherRunner:
    """Weather goes on after the pipeline's last resize, at the size that the detector sees."""

    def __init__(self, model: BaseModel, pipeline: Compose, classes: int) -> None:
        steps = pipeline.transforms
        resizes = (index for index, step in enumerate(steps) if 'Resize' in type(step).__name__)
        cut = 1 + max(resizes, default=0)
        self.read, self.resize, self.pack = steps[0], Compose(steps[1:cut]), Compose(steps[cut:])
        self.model, self.classes = model, classes

    def load(self, info: dict) -> dict:
        """With `decode_here`, OpenCV might see another picture than the one that was labelled."""
        if not info.get('decode_here'):
            return self.resize(self.read(info))
        bgr = np.ascontiguousarray(images.read_rgb(Path(info['img_path']))[..., ::-1])
        bgr = bgr.astype(np.float32) if getattr(self.read, 'to_float32', False) else bgr
        return self.resize(info | dict(img=bgr, img_shape=bgr.shape[:2], ori_shape=bgr.shape[:2]))

    def found_in(self, task: tuple[int, dict, str]) -> dict[Condition, np.ndarray]:
        """For an index in a dataset, the record there, and a mode of `conditions_of`."""
        index, info, mode = task
        sample, conditions = self.load(dict(info)), conditions_of(index, mode)
        size, found = 1 if self.on_cpu else _GPU_BATCH, []
        for start in range(0, len(conditions), size):
            packed = [self.pack(_under(sample, each)) for each in conditions[start : start + size]]
            found += inference.detect(self.model, packed)
        return {key_of(each, mode): boxes for each, boxes in zip(conditions, found, strict=True)}

    @property
    def on_cpu(self) -> bool:
        return next(self.model.parameters()).is_cpu

    def matches(
        self, infos: Sequence[dict], found: Sequence[dict[Condition, np.ndarray]]
    ) -> dict[Condition, Matches]:
        """`found` has what `found_in` gave for each record."""
        truth = [
            np.array([[*each['bbox'], each['bbox_label'], each['ignore_flag']] for each in boxes])
            for boxes in (info.get('instances', []) for info in infos)
        ]
        return {key: Matches(truth, [own[key] for own in found], self.classes) for key in found[0]}

    def seen(self, info: dict, condition: Condition) -> tuple[np.ndarray, np.ndarray]:
        """The RGB picture that the detector got, and its zoom along x and y."""
        sample = _under(self.load(dict(info)), condition)
        zoom = np.array(sample.get('scale_factor', (1, 1)))
        return sample['img'][..., ::-1].astype(np.uint8), zoom


def _under(sample: dict, condition: Condition) -> dict:
    sample = copy.deepcopy(sample)
    if condition != CLEAR:
        bgr = sample['img']
        if min(bgr.shape[:2]) < suite.MIN_SIDE:
            raise UserError(
                f'{sample["img_path"]}: under {suite.MIN_SIDE} px on one side once resized, '
                'which is too small for the weather suite'
            )
        rgb = suite.weathered(bgr[..., ::-1].astype(np.uint8), *condition, sample['weather_seed'])
        sample['img'] = np.ascontiguousarray(rgb[..., ::-1], bgr.dtype)
    return sample

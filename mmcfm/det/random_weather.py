"""Simulated weather inside a training pipeline."""

from collections.abc import Sequence

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from mmcfm import weather
from mmcfm.det.randomness import sample_rng
from mmcfm.errors import UserError, require_fraction


@TRANSFORMS.register_module()
class RandomWeather(BaseTransform):
    """With probability `prob`, put one of `weathers` on the image. No pixel moves, so labels hold.

    Reads and writes `img`: BGR in 0..255, as loaded. Adds `weather`, the name drawn or None.
    `strength` is a number from 0 to 1, or a range to draw it from.
    """

    def __init__(
        self,
        weathers: str | Sequence[str] = ('fog', 'snow'),
        prob: float = 0.6,
        strength: float | Sequence[float] = weather.STRENGTH_RANGE,
        stack: float = 0.0,
    ) -> None:
        self.weathers = (weathers,) if isinstance(weathers, str) else tuple(weathers)
        if not self.weathers:
            raise UserError(f'weathers must name at least one of {weather.shipped()}')
        for name in self.weathers:
            weather.load(name)  # a wrong name fails now, not in a worker
        self.prob = require_fraction('prob', prob)
        self.stack = require_fraction('stack', stack)
        low, high = sorted(strength) if isinstance(strength, Sequence) else (strength, strength)
        self.strength = require_fraction('strength', low), require_fraction('strength', high)

    def transform(self, results: dict) -> dict:
        rng = sample_rng()
        if rng.random() >= self.prob:
            results['weather'] = None
            return results
        name = self.weathers[rng.integers(len(self.weathers))]
        image = results['img']
        pixels = image if image.dtype == np.uint8 else image.clip(0, 255).round().astype(np.uint8)
        weathered = weather.apply(pixels, name, rng.uniform(*self.strength), rng, bgr=True)
        others = [each for each in self.weathers if each != name]
        if others and rng.random() < self.stack:
            second = others[rng.integers(len(others))]
            weathered = weather.apply(
                weathered, second, rng.uniform(*self.strength) / 2, rng, bgr=True
            )
        results.update(img=weathered.astype(image.dtype, copy=False), weather=name)
        return results

    def __repr__(self) -> str:
        return (
            f'RandomWeather(weathers={self.weathers}, prob={self.prob}, strength={self.strength})'
        )

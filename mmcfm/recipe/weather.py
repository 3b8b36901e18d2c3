"""The recipe's weather: which is drawn, how strongly, and how labelled objects stay visible."""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

from mmcfm import weather
from mmcfm.data.boxes import parents
from mmcfm.data.records import Box
from mmcfm.errors import UserError, require_fraction
from mmcfm.paint import silhouettes
from mmcfm.recipe.camera import add_camera_effects
from mmcfm.recipe.legibility import allowed_share

PROB = 0.5  # the share of images that get weather
# A name that stands twice is drawn twice as often.
WEATHERS = ('fog', *['smog'] * 3, 'sand', 'snow', 'blizzard', 'rain', 'dusk')
_STACK, _CAMERA = 0.3, 0.6


class WeatherRecipe:
    """Takes the options of `mmcfm.det.RandomWeather`, but for its probability."""

    def __init__(
        self,
        weathers: str | Sequence[str] | None = None,
        strength: float | Sequence[float] = weather.STRENGTH_RANGE,
        stack: float | None = None,
        camera: float | None = None,
        protect: bool = True,
    ) -> None:
        usual = (_STACK, _CAMERA) if weathers is None else (0, 0)
        weathers = WEATHERS if weathers is None else weathers
        self.weathers = (weathers,) if isinstance(weathers, str) else tuple(weathers)
        if not self.weathers:
            raise UserError(f'weathers must name at least one of {weather.shipped()}')
        for name in self.weathers:
            weather.load(name)  # a wrong name fails now, not in a worker
        self.protect = protect
        self.stack = require_fraction('stack', usual[0] if stack is None else stack)
        self.camera = require_fraction('camera', usual[1] if camera is None else camera)
        low, high = sorted(strength) if isinstance(strength, Sequence) else (strength, strength)
        self.strength = require_fraction('strength', low), require_fraction('strength', high)

    def __call__(
        self,
        clear: np.ndarray,
        rng: np.random.Generator,
        boxes: np.ndarray | None = None,
        labels: np.ndarray | None = None,
        *,
        bgr: bool = False,
        masks: Callable[[], np.ndarray] | None = None,
    ) -> tuple[np.ndarray, str]:
        """A weathered copy of a `uint8` image, and the weather's name. `boxes` are in pixels.

        Without `labels`, any box that lies on a far larger one is protected as a defect.
        `masks` gives one for each box, and is called only if the weather uses them.
        """
        name = self.weathers[rng.integers(len(self.weathers))]
        if boxes is not None and labels is None:
            labels = np.arange(len(boxes))

        def applied(image: np.ndarray, name: str, strength: float) -> np.ndarray:
            formula, known = weather.load(name).formula, {}
            wanted = formula.needs_objects or (formula.knows_objects and masks)
            if wanted and boxes is not None and labels is not None:
                known = _objects(clear[..., :: -1 if bgr else 1], boxes, labels, masks)
            return weather.apply(image, name, strength, rng, bgr=bgr, **known)

        pixels = applied(clear, name, rng.uniform(*self.strength))
        others = [each for each in self.weathers if each != name]
        if others and rng.random() < self.stack:
            second = others[rng.integers(len(others))]
            pixels = applied(pixels, second, rng.uniform(*self.strength) / 2)
        if rng.random() < self.camera:
            pixels = add_camera_effects(pixels, clear, rng)
        if self.protect and boxes is not None and labels is not None:
            share = allowed_share(clear, pixels, boxes, labels)
            pixels = cv2.addWeighted(pixels, share, clear, 1 - share, 0) if share < 1 else pixels
        return pixels, name

    def on_unit_floats(self, clear: np.ndarray, *arguments: Any, bgr: bool = False) -> np.ndarray:
        """For `uint8`, or for floats from 0 to 1 as other libraries hold them. Keeps the type."""
        if clear.dtype.kind != 'f':
            return self(clear, *arguments, bgr=bgr)[0]
        if not -0.05 <= clear.min() <= clear.max() <= 1.05:
            raise UserError(
                f'RandomWeather takes floats from 0 to 1, got {clear.min():.3g} to '
                f'{clear.max():.3g}: put it before normalising'
            )
        levels = (255 * clear.clip(0, 1)).round().astype(np.uint8)
        return (self(levels, *arguments, bgr=bgr)[0] / np.float32(255)).astype(clear.dtype)

    def __repr__(self) -> str:
        return ', '.join(f'{name}={value}' for name, value in vars(self).items())


def _objects(
    rgb: np.ndarray, boxes: np.ndarray, labels: np.ndarray, masks: Callable[[], np.ndarray] | None
) -> dict[str, Any]:
    """Arguments of `weather.apply`. Without masks, each object is taken for an insulator."""
    is_part = parents(boxes, labels) >= 0
    if masks:
        objects = [weather.Silhouette.from_mask(mask) for mask in masks()[~is_part]]
    else:
        objects = [silhouettes.placed(rgb, Box('', tuple(box))) for box in boxes[~is_part].tolist()]
    return dict(objects=objects, defects=boxes[is_part].tolist())

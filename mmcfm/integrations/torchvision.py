"""`RandomWeather` for torchvision's `transforms.v2`, from torchvision 0.21 on."""

from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

from mmcfm.errors import UserError, require_fraction
from mmcfm.recipe.weather import PROB, WeatherRecipe


class RandomWeather(v2.Transform):
    """Put simulated weather on PIL images, and on RGB arrays or tensors: `uint8`, or 0 to 1.

    All images of one call, such as a video's frames, get the same weather. No label moves.

    Args:
        p: the share of calls that get weather.
        **options: `weathers`, `strength`, `stack`, `camera` and `protect`, as in
            `mmcfm.det.RandomWeather`.
    """

    _transformed_types = (torch.Tensor, Image.Image, np.ndarray)

    def __init__(self, p: float = PROB, **options: Any) -> None:
        super().__init__()
        self.p, self.recipe = require_fraction('p', p), WeatherRecipe(**options)

    def make_params(self, flat_inputs: list) -> dict:
        boxes = [
            v2.functional.convert_bounding_box_format(each, new_format='XYXY').cpu().float().numpy()
            for each in flat_inputs
            if isinstance(each, tv_tensors.BoundingBoxes) and each.shape[1] == 4  # not turned ones
        ]
        seed = int(torch.randint(2**62, ())) if torch.rand(()) < self.p else None
        return dict(seed=seed, boxes=np.concatenate(boxes) if boxes else None)

    def transform(self, inpt: Any, params: dict) -> Any:
        def weathered(rgb: np.ndarray) -> np.ndarray:
            rng = np.random.default_rng(params['seed'])
            return self.recipe.on_unit_floats(rgb, rng, params['boxes'])

        if params['seed'] is None or not _is_image(inpt):
            return inpt
        if isinstance(inpt, np.ndarray):
            return weathered(inpt)
        if isinstance(inpt, Image.Image):
            return Image.fromarray(weathered(np.asarray(inpt.convert('RGB'))))
        if inpt.shape[-3] != 3:
            raise UserError(f'RandomWeather takes three channels, first; got {tuple(inpt.shape)}')
        frames = inpt.detach().reshape(-1, *inpt.shape[-3:]).cpu()
        arrays = [weathered(_interleaved(planes)) for planes in frames]
        made = torch.from_numpy(np.stack(arrays) if arrays[1:] else arrays[0][None])
        made = made.permute(0, 3, 1, 2)
        made = made.reshape(inpt.shape).to(inpt.device, inpt.dtype)
        return made if type(inpt) is torch.Tensor else tv_tensors.wrap(made, like=inpt)

    def extra_repr(self) -> str:
        return f'p={self.p}, {self.recipe}'


def _interleaved(planes: torch.Tensor) -> np.ndarray:
    if planes.dtype == torch.uint8 and planes.is_contiguous():
        return cv2.merge([*planes.numpy()])  # a strided copy is slow
    return (planes.float() if planes.is_floating_point() else planes).permute(1, 2, 0).numpy()


def _is_image(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 3 and value.shape[2] == 3
    if isinstance(value, torch.Tensor):
        return type(value) in (torch.Tensor, tv_tensors.Image, tv_tensors.Video) and value.dim() > 2
    return True

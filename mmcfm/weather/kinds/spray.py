"""Spray on the lens: drops of water, each a small lens that shows the scene upside down."""

import math

import numpy as np
import torch

from mmcfm.nn.filters import box_mean
from mmcfm.weather.formula import Draw
from mmcfm.weather.jit import compiled
from mmcfm.weather.kinds.fog import ThinFog

# Drops in a photo at full strength, and their radius in thousandths of its side.
_LAYERS = (900, 3.0), (170, 8.0), (36, 17.0)
_VIEW_SIDE = 192  # of the copy of the scene that drops look at


class Spray(ThinFog):
    share = 0.2

    def refract(self, image: np.ndarray, draw: Draw) -> None:
        (height, width), strength, rng = draw
        zoom, density = math.exp(rng.uniform(0, 0.6)), rng.lognormal(0, 0.3)
        unit, blur = zoom * math.sqrt(height * width) / 1000, rng.uniform(0.06, 0.3)
        step = max(1, max(height, width) // _VIEW_SIDE)
        planes = torch.from_numpy(image[::step, ::step].astype(np.float32)).permute(2, 0, 1)
        scene = box_mean(planes[None], 1)[0].permute(1, 2, 0).contiguous().numpy()
        for count, radius in _LAYERS:
            draws = rng.random((round(count * density / zoom**2), 6))
            y, x, size, stretch, *lobes = draws[: round(len(draws) * strength)].T
            wide = radius * unit * (0.5 + size**2)
            shape = wide * (1 + 0.5 * stretch**2), wide, *(0.3 * (each - 0.5) for each in lobes)
            drops = np.stack([y * height, x * width, *shape], 1)
            _draw_drops(image, scene, step, drops, blur)


@compiled
def _draw_drops(
    image: np.ndarray, scene: np.ndarray, step: int, drops: np.ndarray, blur: float
) -> None:
    """A drop is widest below its middle. Its upper rim is dark, and it has one highlight."""
    height, width, _ = image.shape
    reach = 0.22 * math.sqrt(height * width)
    for y, x, tall, wide, lean, bulge in drops:
        softness = blur + 1 / wide
        for row in range(max(int(y - 1.3 * tall), 0), min(int(y + 1.3 * tall) + 1, height)):
            down = (row + 0.5 - y) / tall
            for column in range(max(int(x - 1.5 * wide), 0), min(int(x + 1.5 * wide) + 1, width)):
                right = (column + 0.5 - x) / wide - lean * down
                right /= 1 + 0.18 * down + bulge * (down * down - 0.4)
                radius = math.sqrt(right * right + down * down)
                opacity = min((1 - radius) / softness + 0.5, 1.0) * min(wide, 1.0)
                if opacity <= 0:
                    continue
                bend = reach * (0.4 + 0.6 * radius * radius)
                v = min(max((y - bend * down) / step, 0.0), len(scene) - 1.0)
                u = min(max((x - bend * right) / step, 0.0), scene.shape[1] - 1.0)
                top, left = int(v), int(u)
                foot, beside = min(top + 1, len(scene) - 1), min(left + 1, scene.shape[1] - 1)
                rim = min(radius, 1.0) ** 6
                light = 1.05 - rim * (0.42 - 0.3 * max(down, -1.0))
                spot = 1 - ((right + 0.3) ** 2 + (down + 0.45) ** 2) / (0.03 + 0.2 * blur)
                shine = 0.75 * max(spot, 0.0) ** 2 + 0.4 * max(down - 0.35, 0.0) * (1 - rim)
                for channel in range(3):
                    upper, lower = scene[top, left, channel], scene[foot, left, channel]
                    upper += (scene[top, beside, channel] - upper) * (u - left)
                    lower += (scene[foot, beside, channel] - lower) * (u - left)
                    seen = min(light * (upper + (lower - upper) * (v - top)), 255.0)
                    seen += (255 - seen) * min(shine, 1.0)
                    behind = image[row, column, channel]
                    image[row, column, channel] = behind + (seen - behind) * 0.9 * opacity + 0.5


FORMULA = Spray()

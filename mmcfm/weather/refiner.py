"""The compact HICT's generator: a field model lays the weather on, and a U-Net refines it."""

import copy
from typing import Any

import torch
from torch import Tensor

from mmcfm.errors import require_fraction
from mmcfm.nn.unet import CompactUNet
from mmcfm.weather import weights


class WeatherRefiner(CompactUNet):
    """In a short training, a U-Net alone learns a weather's texture, but not its veil or cover.

    Args:
        weather: a shipped name, or the file of a field model. It is frozen.
        strength: of that weather, from 0 to 1.
        **kwargs: those of `CompactUNet`.
    """

    def __init__(self, weather: str, strength: float, **kwargs: Any) -> None:
        super().__init__(edits=True, **kwargs)
        self.start = copy.deepcopy(weights.load(weather))
        self.start.strength = require_fraction('strength', strength)

    def forward(self, images: Tensor, rng: torch.Generator | None = None) -> Tensor:
        return super().forward(self.start(images, rng).clamp(-1, 1))

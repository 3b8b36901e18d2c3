"""The CMIA paper's HICT: a CycleGAN at a small size, then super-resolution."""

from typing import Any

import numpy as np
import torch
from mmagic.registry import MODELS
from PIL import Image
from torch import Tensor

from mmcfm.magic.datasets.conditions import signed
from mmcfm.magic.models import restorers
from mmcfm.magic.models.adversarial import grey_levels
from mmcfm.magic.models.cyclegan import WeatherCycleGAN
from mmcfm.weather.guided import with_change
from mmcfm.weather.refiner import WeatherRefiner


@MODELS.register_module()
class HICT(WeatherCycleGAN):
    """Trains and validates as its CycleGAN. `weathered` runs the whole chain.

    Args:
        restorer: the config of any of MMagic's single-image super-resolution models. It is frozen.
        restorer_weights: their path or URL. They are used whatever a checkpoint holds.
        side: the size at which the CycleGAN works.
        guided: enlarge only what the CycleGAN added, and lay it on the full-size photo.
        **kwargs: those of `WeatherCycleGAN`.
    """

    task = 'translate'

    def __init__(
        self,
        *,
        restorer: dict,
        restorer_weights: str,
        side: int = 256,
        guided: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.restorer = restorers.build(restorer, restorer_weights)
        self.side, self.guided = side, guided

    def in_own_layout(self, state: dict) -> dict:
        own = super().in_own_layout(state)
        own = {key: own[key] for key in own if not key.startswith('restorer.')}
        return own | self.restorer.state_dict(prefix='restorer.')

    @torch.no_grad()
    def weathered(self, rgb: np.ndarray, seed: int = 0) -> np.ndarray:
        """An RGB `uint8` array in, and one of the same size out, so that its labels still hold.

        The `seed` is for a `WeatherRefiner`. The paper's generator draws nothing at random.
        """
        photo, bicubic = Image.fromarray(rgb), Image.Resampling.BICUBIC
        small = signed(np.asarray(photo.resize((self.side, self.side), bicubic, reducing_gap=3)))
        device, drawn = self.data_preprocessor.device, {}
        if isinstance(self.generators[self.domains[1]], WeatherRefiner):
            drawn['rng'] = torch.Generator(device).manual_seed(seed)
        translated = self.translation(small[None].to(device), self.domains[1], **drawn)
        if self.guided:
            copy = (translated.cpu().clamp(-1, 1) + 1) / 2
            return with_change(rgb, (small[None] + 1) / 2, copy, self._enlarged)
        large = restorers.enlarge(self.restorer, grey_levels(translated[0]))
        pixels = large.round().byte().permute(1, 2, 0).numpy()
        return np.asarray(Image.fromarray(pixels).resize(photo.size, bicubic))

    def _enlarged(self, image: Tensor) -> Tensor:
        return restorers.enlarge(self.restorer, 255 * image[0])[None].float() / 255

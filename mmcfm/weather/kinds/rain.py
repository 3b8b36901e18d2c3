"""Rain: an overcast, wet scene under a thin veil, and falling streaks."""

import torch
from torch import Tensor

from mmcfm.weather import particles
from mmcfm.weather.formula import Draw, Overlay, constant_rgb, unpack_noise
from mmcfm.weather.kinds.fog import Fog

_FALL = particles.Fall(
    layers=((14000, 0.45, 0.11), (3600, 0.75, 0.15), (300, 1.5, 0.12)),
    streak=(16, 40),
    wind=0.45,
    scatter=0.07,
    repeats=5,
)


class Rain(Fog):
    min_edges, has_depth, reads_photo = 0.5, False, False

    def fields(self, raw: Tensor, local_rgb: Tensor, noise: Tensor, strength: float) -> Tensor:
        broad, patchy, (density, light, gloom, *_) = unpack_noise(noise, raw.shape[2:])
        banks = (0.25 * (density + broad) + 0.1 * patchy).exp()
        # Far things lie higher.
        depth = torch.linspace(0.6, 0.3, raw.shape[2]).to(raw)[:, None] * banks
        veil = 0.6 * (1 - (-1.4 * strength * depth).exp())
        gain = (1 - veil) * (1 - strength * (0.25 + 0.06 * gloom))
        airlight = (0.55 + 0.06 * light) * constant_rgb(raw, 0.95, 1, 1.06)
        grey = 0.3 * strength
        return torch.cat([gain * (1 - grey), gain * grey, airlight * veil], dim=1)

    def overlay(self, thumbnail: Tensor, fields: Tensor, draw: Draw) -> Overlay:
        return Overlay(particles.draw(_FALL, draw))


FORMULA = Rain()

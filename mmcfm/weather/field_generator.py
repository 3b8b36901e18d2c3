"""A generator that looks at a thumbnail and outputs only the fields of a per-pixel formula."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmcfm.nn.filters import box_mean
from mmcfm.weather.formula import NOISE_SHAPE, enlarge
from mmcfm.weather.kinds import FORMULAS

THUMBNAIL_SIDE = 96


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1), nn.LeakyReLU(0.2))


class FieldGenerator(nn.Module):
    """A small U-Net with fields at a quarter of the thumbnail's side. `forward` takes RGB in -1..1.

    Args:
        formula: the name of a module in `mmcfm.weather.kinds`.
        width: the channels of the first layer.
        strength: the point on the 0..1 scale that training makes resemble the real photos.
    """

    def __init__(self, formula: str, *, width: int = 16, strength: float = 1.0) -> None:
        super().__init__()
        if formula not in FORMULAS:
            raise ValueError(f'formula must be one of {list(FORMULAS)}, got {formula!r}')
        self.formula = FORMULAS[formula]
        self.strength = strength
        self.stem = nn.Sequential(_conv(4, width, 2), _conv(width, width * 3 // 2, 2))
        self.down = nn.ModuleList(
            [_conv(width * 3 // 2, width * 2, 2), _conv(width * 2, width * 3, 2)]
        )
        self.context = nn.Linear(width * 3, width * 3)
        self.up = nn.ModuleList([_conv(width * 5, width * 2), _conv(width * 7 // 2, width)])
        self.head = nn.Conv2d(width, self.formula.raw_channels, 1)
        self.init_weights()

    def init_weights(self) -> None:
        """Start from the formula's own prior."""
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, a=0.2)
        nn.init.normal_(self.head.weight, std=0.02)

    def fields(self, rgb: Tensor, noise: Tensor, strength: float) -> Tensor:
        """The fields for RGB images in 0..1, of any size."""
        thumbnail = F.adaptive_avg_pool2d(rgb, THUMBNAIL_SIDE)
        height = torch.linspace(-1, 1, THUMBNAIL_SIDE).to(rgb)[:, None].expand_as(thumbnail[:, :1])
        skips = [self.stem(torch.cat([thumbnail * 2 - 1, height], dim=1))]
        for layer in self.down:
            skips.append(layer(skips[-1]))
        features = skips.pop()
        features = features + self.context(features.mean((2, 3)))[:, :, None, None]
        for layer in self.up:
            skip = skips.pop()
            features = layer(torch.cat([enlarge(features, skip.shape[2:]), skip], dim=1))
        # Smoothed, so that the fields do not trace objects and leave halos around them.
        raw = box_mean(self.head(features).float(), 1)
        return self.formula.fields(raw, F.avg_pool2d(thumbnail, 4), noise, strength)

    def forward(self, images: Tensor, rng: torch.Generator | None = None) -> Tensor:
        rgb = (images + 1) / 2
        noise = torch.randn(len(rgb), *NOISE_SHAPE, generator=rng, device=rgb.device)
        fields = enlarge(self.fields(rgb, noise, self.strength), rgb.shape[2:])
        return self.formula.paint(rgb, fields) * 2 - 1

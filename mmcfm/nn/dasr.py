"""DASR: super-resolution whose layers are steered by a code for the image's own blur and noise."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmcfm.errors import require_count
from mmcfm.nn.cfm_layers import depthwise_by_sample, predictor
from mmcfm.nn.degradation import bicubic
from mmcfm.nn.moco import CropEncoder, MoCo

_MEAN = 255 * torch.tensor([0.4488, 0.4371, 0.4040]).view(3, 1, 1)  # DIV2K's


def _conv(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


class AwareLayer(nn.Module):
    """A predicted depthwise convolution and a 1x1 one, plus the input under a predicted gate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.kernels = predictor(width, width, 9 * width)
        self.mix = nn.Conv2d(width, width, 1)
        self.gate = predictor(width, max(width // 8, 4), width)

    def forward(self, features: Tensor, code: Tensor) -> Tensor:
        filtered = F.leaky_relu_(depthwise_by_sample(features, self.kernels(code)), 0.1)
        return self.mix(filtered).addcmul_(features, self.gate(code).sigmoid()[:, :, None, None])


class AwareBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.aware1, self.conv1 = AwareLayer(width), _conv(width, width)
        self.aware2, self.conv2 = AwareLayer(width), _conv(width, width)

    def forward(self, features: Tensor, code: Tensor) -> Tensor:
        inner = F.leaky_relu_(self.conv1(F.leaky_relu_(self.aware1(features, code), 0.1)), 0.1)
        return self.conv2(F.leaky_relu_(self.aware2(inner, code), 0.1)).add_(features)


class Residual(nn.ModuleList):
    """Parts that take the code, then a convolution, and a skip around them all."""

    def __init__(self, parts: list[nn.Module], width: int) -> None:
        super().__init__([*parts, _conv(width, width)])

    def forward(self, features: Tensor, code: Tensor) -> Tensor:
        *parts, last = self
        inner = features
        for part in parts:
            inner = part(inner, code)
        return last(inner).add_(features)


class DASRNet(nn.Module):
    """From RGB in 0..255 to the same at `scale` times the size. The defaults are the authors'.

    Args:
        scale: 2, 3 or 4.
        width: the channels of the body.
        groups: its residual groups.
        blocks: the blocks in each group.
        encoder_width: the channels of the degradation encoder's first layer.
        moco: `MoCo`'s options.
        compact: add one small convolution's output to the bicubic enlargement. That costs a tenth
            of the authors' upsampler, and learns sooner.
    """

    def __init__(
        self,
        *,
        scale: int = 4,
        width: int = 64,
        groups: int = 5,
        blocks: int = 5,
        encoder_width: int = 64,
        moco: dict | None = None,
        compact: bool = False,
    ) -> None:
        super().__init__()
        self.scale, self.compact = require_count('scale', scale, 2, 4), compact
        self.moco = MoCo(CropEncoder(3, encoder_width, batch_norm=True), **moco or {})
        self.compress = nn.Linear(4 * encoder_width, width, bias=False)
        self.head = _conv(3, width)
        self.body = Residual(
            [Residual([AwareBlock(width) for _ in range(blocks)], width) for _ in range(groups)],
            width,
        )
        if compact:
            self.tail = nn.Sequential(_conv(width, 3 * scale**2), nn.PixelShuffle(scale))
            nn.init.zeros_(self.tail[0].weight)  # type: ignore[arg-type]
        else:
            self.tail = nn.Sequential()
            for step in (2, 2) if scale == 4 else (scale,):
                self.tail.extend([_conv(width, width * step**2), nn.PixelShuffle(step)])
            self.tail.append(_conv(width, 3))

    def forward(self, images: Tensor, code: Tensor | None = None) -> Tensor:
        """`code` is the encoder's for these images, if it has been run already."""
        code = F.leaky_relu(self.compress(self.moco.query(images) if code is None else code), 0.1)
        mean = _MEAN.to(images.device)
        # At a unit scale the compact net's biases can keep up with its weights.
        unit = 64 if self.compact else 1
        made = unit * self.tail(self.body(self.head((images - mean) / unit), code))
        return made + (bicubic(images, made.shape[2:]) if self.compact else mean)

    def contrast(self, code: Tensor, key_crops: Tensor) -> Tensor:
        """InfoNCE. Degradations are drawn afresh, so an earlier key of a photo is a negative."""
        return -self.moco(code, key_crops).log_softmax(1)[:, 0].mean()

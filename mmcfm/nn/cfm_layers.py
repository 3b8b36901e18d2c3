"""The parts of CFM-GAN's generators. DASR shares those that are predicted from a code."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, padding_mode='reflect')


def doubling(inputs: int, outputs: int) -> nn.ConvTranspose2d:
    return nn.ConvTranspose2d(inputs, outputs, 3, 2, 1, output_padding=1)


def activated(layer: nn.Conv2d | nn.ConvTranspose2d, norm: bool) -> nn.Sequential:
    """With `norm`, instance norm without affine terms comes before the ReLU."""
    middle = nn.InstanceNorm2d(layer.out_channels) if norm else nn.Identity()
    return nn.Sequential(layer, middle, nn.ReLU(inplace=True))


def predictor(code_size: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(code_size, hidden, bias=False),
        nn.LeakyReLU(0.1),
        nn.Linear(hidden, outputs, bias=False),
    )


def depthwise_by_sample(features: Tensor, kernels: Tensor) -> Tensor:
    """`kernels` has a row for each sample: nine numbers for each channel."""
    kernels = kernels.view(-1, 1, 3, 3)
    stacked = features.flatten(0, 1)[None] if len(features) > 1 else features
    return F.conv2d(stacked, kernels, padding=1, groups=len(kernels)).view_as(features)


class PredictedConv(nn.Module):
    """A depthwise 3x3 convolution and a channel gate, both predicted from each sample's code.

    A code of zero makes it the identity.
    """

    def __init__(self, channels: int, code_size: int) -> None:
        super().__init__()
        self.kernels = predictor(code_size, code_size, 9 * channels)
        self.gate = predictor(code_size, 8, channels)

    def forward(self, features: Tensor, code: Tensor) -> Tensor:
        gate = 2 * self.gate(code).sigmoid()[:, :, None, None]
        return (features + depthwise_by_sample(features, self.kernels(code))) * gate


class ResidualBlock(nn.Module):
    """The predicted convolution comes first: a norm straight after it would cancel its gate."""

    def __init__(self, channels: int, convs: int, norm: bool, code_size: int = 0) -> None:
        super().__init__()
        self.predicted = PredictedConv(channels, code_size) if code_size else None
        self.dense = nn.Sequential(
            *(activated(convolution(channels, channels), norm) for _ in range(convs))
        )

    def forward(self, features: Tensor, code: Tensor | None = None) -> Tensor:
        inner = features if self.predicted is None else self.predicted(features, code)
        return features + self.dense(inner)


class CandidateAttention(nn.Module):
    """Eq. 7: for each pixel, weights that sum to one across the candidates."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.score = nn.Conv2d(3 * count, count, 3, padding=1, groups=count) if count > 1 else None

    def forward(self, candidates: Tensor) -> Tensor:
        """From batch x candidate x 3 x height x width to the same with one channel."""
        if self.score is None:
            return torch.ones_like(candidates[:, :, :1])
        return self.score(candidates.flatten(1, 2)).softmax(1)[:, :, None]

"""A discriminator on frozen features, which learns from few photos and in few steps."""

import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from mmcfm.errors import require_count

_CHANNELS = 3, 64, 64, 128, 256  # of the pixels, and of each level of a ResNet-18
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class FrozenResNet(nn.Module):
    """The first `levels` of a ResNet-18, for RGB from -1 to 1."""

    mean: Tensor
    std: Tensor

    def __init__(self, levels: int) -> None:
        from torchvision.models import resnet18

        super().__init__()
        net = resnet18()
        self.conv1, self.bn1 = net.conv1, net.bn1
        self.stages = [f'layer{index}' for index in range(1, levels)]
        for name in self.stages:
            self.add_module(name, net.get_submodule(name))
        for name, values in (('mean', _IMAGENET_MEAN), ('std', _IMAGENET_STD)):
            self.register_buffer(name, torch.tensor(values)[:, None, None], persistent=False)
        self.requires_grad_(False).eval()

    def load(self, file: str) -> None:
        """From the safetensors of a whole ResNet-18."""
        state = safetensors.torch.load_file(file)
        self.load_state_dict({key: state[key] for key in self.state_dict()})

    def train(self, mode: bool = True) -> 'FrozenResNet':
        return super().train(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [self.bn1(self.conv1(((images + 1) / 2 - self.mean) / self.std)).relu()]
        features = F.max_pool2d(maps[0], 3, 2, 1)
        for name in self.stages:
            maps.append(features := self.get_submodule(name)(features))
        return maps


class FeatureDiscriminator(nn.Module):
    """Small heads score patches of the pixels and of each level of a frozen ResNet-18.

    Args:
        levels: how many of the ResNet's levels are used, from 1 to 4.
        width: the channels of a head.
        pretrained: the ResNet's name on Hugging Face. It is fetched when training starts.
    """

    def __init__(
        self, *, levels: int = 3, width: int = 64, pretrained: str | None = 'timm/resnet18.a1_in1k'
    ) -> None:
        super().__init__()
        self.features = FrozenResNet(require_count('levels', levels, 1, 4))
        self.heads = nn.ModuleList(
            _head(channels, width, halvings=max(3 - level, 0))
            for level, channels in enumerate(_CHANNELS[: levels + 1])
        )
        self.pretrained = pretrained

    def forward(self, images: Tensor, maps: list[Tensor] | None = None) -> Tensor:
        """Logits at an eighth of the size, a channel for each head. `maps` are its `features`."""
        inputs = [images, *(self.features(images) if maps is None else maps)]
        logits = [head(each) for head, each in zip(self.heads, inputs, strict=True)]
        if len(logits) == len(_CHANNELS):
            logits[-1] = F.interpolate(logits[-1], logits[0].shape[2:])
        return torch.cat(logits, 1).float()


def _head(channels: int, width: int, halvings: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for index in range(max(halvings, 1)):
        layer = nn.Conv2d(width if index else channels, width, 3, 2 if halvings else 1, 1)
        layers += [spectral_norm(layer), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, nn.Conv2d(width, 1, 3, padding=1))

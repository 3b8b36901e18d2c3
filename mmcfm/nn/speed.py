"""Faster ways to run the same network: channels last, bfloat16 and a fused optimiser."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def has_bf16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == 'cuda':
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == 'cpu' and getattr(torch.cpu, '_is_avx512_bf16_supported', bool)()


def precision(net: nn.Module, bf16: bool | None) -> AbstractContextManager:
    """A context to run `net` in. None leaves the choice to its device, and False to the caller."""
    device = next(net.parameters()).device
    if bf16 is None:
        bf16 = has_bf16(device) and not torch.is_autocast_enabled()  # as by `--amp` on a GPU
    return torch.autocast(device.type, torch.bfloat16) if bf16 else nullcontext()


class InstanceNorm(nn.InstanceNorm2d):
    """Without affine terms. On a CPU, only batch norm is fast both ways with channels last."""

    def forward(self, features: Tensor) -> Tensor:
        if not features.is_cpu:
            return super().forward(features)
        normed = [
            F.batch_norm(one, None, None, training=True, eps=self.eps) for one in features.split(1)
        ]
        return torch.cat(normed) if len(normed) > 1 else normed[0]


class Reflect(nn.ReflectionPad2d):
    """On a CPU, autocast would convert the features to float32 just to pad them."""

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return super().forward(features)


def _subsample(stride: tuple[int, ...], _: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0][..., :: stride[0], :: stride[1]]


def _overruns(layer: nn.Conv2d) -> bool:
    """oneDNN (seen in 3.12) sizes a buffer of such a layer's weight gradient by its channels.

    It then fills it in blocks of 16, which crashes, hangs or gives wrong gradients, depending on
    the processor's caches. Taking the stride first gives the same result by another route.
    """
    pointwise = layer.kernel_size == (1, 1) and layer.padding == (0, 0)
    return pointwise and layer.stride != (1, 1) and layer.in_channels % 16 != 0


def channels_last(net: nn.Module) -> None:
    """The weights' order carries over to the features. No key of the state dict changes."""
    for parent in list(net.modules()):
        for name, layer in parent.named_children():
            if type(layer) is nn.InstanceNorm2d and not (layer.affine or layer.track_running_stats):
                setattr(parent, name, InstanceNorm(layer.num_features, layer.eps))
            elif type(layer) is nn.ReflectionPad2d:
                setattr(parent, name, Reflect(layer.padding))
            elif isinstance(layer, nn.Conv2d) and _overruns(layer):
                layer.register_forward_pre_hook(partial(_subsample, layer.stride))
                layer.stride = (1, 1)
    net.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class FusedAdam(torch.optim.Adam):
    """Adam in one pass over the weights, on any torch that has this for every device."""

    def __init__(self, params: Iterable, **options: Any) -> None:
        options.setdefault('fused', torch.__version__ >= '2.5' or None)
        super().__init__(params, **options)

    def _init_group(self, group: dict, weights: list[Tensor], *rest: list[Tensor]) -> Any:
        """Hand over views in memory order. On a CPU, any other gradient is copied first."""
        found = super()._init_group(group, weights, *rest)
        turned = [each.dim() == 4 and not each.is_contiguous() for each in weights]
        for tensors in weights, *rest:
            for index, each in enumerate(tensors):
                if turned[index] and each.dim() == 4:
                    tensors[index] = each.permute(0, 2, 3, 1)
        return found

    def load_state_dict(self, state_dict: dict) -> None:
        """Plain Adam's too. The fused pass pairs values by their order in memory."""
        fused = dict(fused=self.defaults['fused'])
        groups = [group | fused for group in state_dict['param_groups']]
        super().load_state_dict(state_dict | dict(param_groups=groups))
        for weight, moments in self.state.items():
            for key in ('exp_avg', 'exp_avg_sq'):
                moments[key] = torch.empty_like(weight).copy_(moments[key])

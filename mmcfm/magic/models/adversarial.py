"""What our GANs share."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from mmagic.structures import DataSample
from mmengine.model import BaseModule, is_model_wrapper
from mmengine.optim import OptimWrapper
from torch import Tensor, nn

from mmcfm.compat import hub
from mmcfm.compat.checkpoint_fit import bare
from mmcfm.nn import speed
from mmcfm.nn.feature_discriminator import FeatureDiscriminator


def unwrapped(module: nn.Module) -> Any:
    return module.module if is_model_wrapper(module) else module


def learns(module: nn.Module) -> bool:
    return any(parameter.requires_grad for parameter in module.parameters())


@contextmanager
def learning(optimiser: OptimWrapper, module: nn.Module, bf16: bool | None) -> Iterator[None]:
    """For a pass whose losses `optimiser` takes afterwards."""
    with optimiser.optim_context(module), speed.precision(module, bf16):
        yield


@contextmanager
def frozen(module: nn.Module) -> Iterator[None]:
    """What was frozen before stays frozen afterwards."""
    trainable = [parameter for parameter in module.parameters() if parameter.requires_grad]
    for parameter in trainable:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in trainable:
            parameter.requires_grad_(True)


def load_frozen_features(model: nn.Module) -> None:
    """Only training needs them, so generating downloads nothing."""
    for part in model.modules():
        if isinstance(part, FeatureDiscriminator) and part.pretrained:
            part.features.load(hub.weights_file(part.pretrained))


class BareKeys(BaseModule):
    """Saves the same keys on one GPU and on many. MMEngine loads none that name a wrapper."""

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        state = super().state_dict(*args, **kwargs)
        prefix = kwargs.get('prefix', '')
        for key in [key for key in state if key.startswith(prefix)]:
            state[prefix + bare(key.removeprefix(prefix))] = state.pop(key)
        return state


class StartableTranslation(BareKeys):
    """For MMagic's CycleGAN and pix2pix, which raise before their first iteration."""

    def init_weights(self) -> None:
        """The stock method hands each net a log of its own, which makes that net's method raise."""
        for name in ('generators', 'discriminators'):
            for net in unwrapped(self.get_submodule(name)).values():
                if hasattr(net, 'init_weights'):
                    net.init_weights()
        load_frozen_features(self)


def grey_levels(images: Tensor) -> Tensor:
    """From -1..1 to the whole numbers that a saved file would hold."""
    return ((images.float().clamp(-1, 1) + 1) * 127.5).round()


def predictions(generate: Callable[[Tensor], Tensor], batch: dict) -> list[DataSample]:
    """Samples with `input`, `gt_img` and `output.pred_img`, as RGB in 0..255.

    No known pixel is pasted back, since that would inflate the whole-image scores.
    """
    condition, target = batch['inputs']['img_condition'], batch['inputs']['img_target']
    start = time.perf_counter()
    made = grey_levels(generate(condition)).cpu()
    seconds = (time.perf_counter() - start) / len(made)
    given, wanted = grey_levels(condition[:, :3]).cpu(), grey_levels(target).cpu()
    return [
        DataSample(
            input=given[index],
            gt_img=wanted[index],
            in_box=batch['in_box'][index].cpu(),
            output=DataSample(pred_img=made[index]),
            seconds=seconds,
        )
        for index in range(len(made))
    ]

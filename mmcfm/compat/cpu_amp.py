"""`AmpOptimWrapper` refuses to start without an accelerator, though its autocast knows CPUs."""

from mmengine.device import get_device
from mmengine.optim.optimizer import amp_optimizer_wrapper


def allow_amp_on_cpu() -> None:
    """`--amp` then means bfloat16, which needs no loss scaling, and the scaler turns itself off."""
    if get_device() == 'cpu':
        amp_optimizer_wrapper.is_cuda_available = lambda: True

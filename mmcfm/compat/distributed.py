"""Joining a group of processes on a machine without an accelerator, and leaving any group."""

import torch.distributed
from mmengine import Config
from mmengine.device import get_device


def join_on_cpu(cfg: Config) -> None:
    """MMEngine's `pytorch` launcher selects a CUDA device, and wraps the model for one."""
    if get_device() == 'cpu':
        torch.distributed.init_process_group('gloo')
        default = dict(
            broadcast_buffers=False, find_unused_parameters=cfg.get('find_unused_parameters', False)
        )
        cfg.model_wrapper_cfg = dict(cfg.get('model_wrapper_cfg') or default, device_ids=None)


def leave() -> None:
    """The hosts' scripts just exit, which can cut off a rank that is still in its last exchange."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()

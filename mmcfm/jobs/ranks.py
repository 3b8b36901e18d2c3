"""This process's place among those that share a job. Without a launcher it is the only one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

import torch
import torch.distributed as dist

_PATIENCE = 2 * 24 * 3600  # seconds; ranks meet again only when the slowest has done its share


class ShareDone(Exception):
    """Ends the job on a rank that has nothing to write."""


def _joined() -> bool:
    return dist.is_available() and dist.is_initialized()


def place() -> tuple[int, int]:
    """The rank, and how many there are."""
    return (dist.get_rank(), dist.get_world_size()) if _joined() else (0, 1)


def wait_for_all() -> None:
    if _joined():
        dist.barrier()


def device() -> str:
    if not torch.cuda.is_available():
        return 'cpu'
    return f'cuda:{int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count()}'


@contextmanager
def together(join: Callable[..., None] | None) -> Iterator[None]:
    """`join` takes a timeout in seconds. Ranks exchange nothing but barriers."""
    if join:
        join(timeout=_PATIENCE)
    with suppress(ShareDone):
        yield
    leave()


def join_torchrun(timeout: float) -> None:
    """What MMEngine's `pytorch` launcher does, for an install without MMEngine."""
    dist.init_process_group('gloo', timeout=timedelta(seconds=timeout))


def leave() -> None:
    """Just exiting, as the hosts' scripts do, can cut off a rank in its last exchange."""
    if _joined():
        dist.barrier()
        dist.destroy_process_group()

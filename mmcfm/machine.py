"""This process's share of its machine."""

import os


def core_count() -> int:
    """Those that it may use, shared with the other ranks that `torchrun` started here."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else os.cpu_count()
    return max(1, (cores or 1) // int(os.environ.get('LOCAL_WORLD_SIZE', 1)))

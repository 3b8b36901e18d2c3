"""This process's share of its machine."""

import ctypes
import multiprocessing
import os
import platform
import sys
from multiprocessing.context import BaseContext

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def core_count() -> int:
    """Those that it may use, shared with the other ranks that `torchrun` started here."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else os.cpu_count()
    return max(1, (cores or 1) // int(os.environ.get('LOCAL_WORLD_SIZE', 1)))


def start_context() -> BaseContext:
    """Linux forks, unless the program chose another way.

    With Python 3.14's own default, a fork server, each worker would import torch again.
    """
    usual = 'fork' if sys.platform == 'linux' else None
    return multiprocessing.get_context(multiprocessing.get_start_method(allow_none=True) or usual)


def reuse_freed_memory() -> None:
    """For a process of our own. By default glibc hands large freed arrays back to the system, and
    each photo or step then waits for fresh pages.
    """
    if platform.libc_ver()[0] == 'glibc':
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)  # the most that every version allows
        libc.mallopt(_M_TRIM_THRESHOLD, 2**29)

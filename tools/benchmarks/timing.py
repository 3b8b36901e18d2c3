"""Time a piece of work and its peer, each in a process of its own. Linux only."""

import contextlib
import logging
import multiprocessing
import re
import resource
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

Setup = Callable[[], Sequence[Callable[[], object]]]  # gives the calls to time


class Cost(NamedTuple):
    ms: float  # the mean for a call
    megabytes: float  # the peak, above what the setup left


def isolated(function: Callable, *arguments: object, start: str = 'fork'):
    """The caller must do no work itself: a fork hangs on the thread pools that it inherits."""
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        return pool.submit(_quietly, function, *arguments).result()


def _quietly(function: Callable, *arguments: object):
    logging.disable(logging.WARNING)  # MMEngine logs to stdout, where the tables go
    with contextlib.redirect_stdout(sys.stderr):
        return function(*arguments)


def cost(setup: Setup, *, warm_up: int = 1, threads: int = 1) -> Cost:
    """The first `warm_up` calls count for memory but not for time."""
    return isolated(_cost, setup, warm_up, threads)


def _cost(setup: Setup, warm_up: int, threads: int) -> Cost:
    import cv2
    import numpy as np
    import torch

    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    np.random.seed(0)
    torch.manual_seed(0)
    calls = setup()
    Path('/proc/self/clear_refs').write_text('5')  # forgets the peak so far
    before = _kilobytes('VmRSS')
    times = [seconds(call) for call in calls]
    peak = max(_kilobytes('VmHWM'), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
    return Cost(1000 * statistics.fmean(times[warm_up:]), (peak - before) / 1024)


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _kilobytes(key: str) -> int:
    return int(re.search(rf'{key}:\s*(\d+)', Path('/proc/self/status').read_text())[1])


def header(*titles: str) -> None:
    print(f'\n| {" | ".join(titles)} |\n|---|{"--:|" * (len(titles) - 1)}')


def row(*cells: object) -> None:
    print(f'| {" | ".join(map(str, cells))} |', flush=True)


def comparison(title: str) -> None:
    header(title, 'Ours, ms', 'Peer, ms', 'Times as fast', 'Ours, MB', 'Peer, MB')


def compared(name: str, ours: Cost, peer: Cost) -> None:
    times = (f'{each.ms:.{int(each.ms < 100)}f}' for each in (ours, peer))
    ratio = peer.ms / ours.ms
    sizes = (f'{each.megabytes:.0f}' for each in (ours, peer))
    row(name, *times, f'{ratio:.{1 + (ratio < 1)}f}', *sizes)

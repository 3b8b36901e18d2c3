"""Do some work on each photo: shared among ranks and processes, and never twice after a crash."""

import functools
import hashlib
import json
import math
import multiprocessing
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import torch

from mmcfm.data import images, output
from mmcfm.data.records import Photo
from mmcfm.errors import UserError
from mmcfm.machine import core_count, reuse_freed_memory, start_context
from mmcfm.runtime import ranks
from mmcfm.runtime.progress import progress

JOURNAL = '.mmcfm-done'  # in the output folder, until the run is finished
_MAX_PIXELS_AT_ONCE = 4 * 10**8  # so that survey photos on many cores do not fill the memory
_GPU_THREADS = 4
_MAX_WINDOWS_WORKERS = 61  # what its `ProcessPoolExecutor` can wait for
_Task = tuple[Photo, str, Path]  # a photo, its stem, and its entry in the journal
_work: Callable  # in a worker, so that a model is sent to it only once


def count(workers: int | None) -> int:
    if workers is not None and workers < 1:
        raise UserError(f'workers must be at least 1, got {workers}')
    workers = workers or core_count()
    return min(workers, _MAX_WINDOWS_WORKERS) if sys.platform == 'win32' else workers


def stems(photos: list[Photo]) -> list[str]:
    """Names without their suffix, except where that is all that tells a.jpg from a.png."""
    short = [os.path.splitext(photo.name)[0] for photo in photos]
    uses, names = Counter(stem.casefold() for stem in short), {photo.name for photo in photos}
    return [
        stem if uses[stem.casefold()] == 1 and stem not in names else photo.name
        for stem, photo in zip(short, photos, strict=True)
    ]


def run(
    work: Callable[[Photo, str], Any],
    photos: list[Photo],
    out: Path,
    workers: int,
    net: torch.nn.Module | None = None,
    rename: Callable[[str], str] = str,
) -> list[Any]:
    """What `work` gives for each photo and its stem, on the first rank. Others end here.

    Results pass through a journal of JSON files, so they are plain data, and not None.
    A large `net` is moved to a GPU, if there is one, and then threads do the work, so that
    decoding and encoding overlap with it.
    """
    tasks = [
        (photo, stem, _entry(photo, stem, out))
        for photo, stem in zip(photos, map(rename, stems(photos)), strict=True)
    ]
    threads = False
    if net is not None and ranks.device() != 'cpu':
        net.to(ranks.device())
        workers, threads = min(workers, _GPU_THREADS), True
    rank, size = ranks.place()
    _complete(work, tasks[rank::size], workers, threads)
    ranks.wait_for_all()
    if rank:
        raise ranks.ShareDone
    if not all(entry.exists() for _, _, entry in tasks):
        raise UserError(f'{out}: every rank must see this folder and the source at the same paths')
    return [_recall(entry) for _, _, entry in tasks]


def _entry(photo: Photo, stem: str, out: Path) -> Path:
    """A photo that was changed or moved since the crash is done again."""
    status = photo.path.stat()
    key = ascii((photo.path, stem, str(out), status.st_size, status.st_mtime_ns))
    return out / JOURNAL / hashlib.sha256(key.encode()).hexdigest()[:32]


def _complete(
    work: Callable[[Photo, str], Any], tasks: list[_Task], workers: int, threads: bool
) -> None:
    tasks = [task for task in tasks if _recall(task[2]) is None]
    if not tasks:
        return
    largest = max(math.prod(photo.size_wh or ()) for photo, _, _ in tasks)
    workers = min(workers, len(tasks), max(1, _MAX_PIXELS_AT_ONCE // largest))
    advice = '; the same command carries on from here, and takes less with fewer --workers'
    mapped(functools.partial(_do, work), tasks, 'Photos', workers, threads, advice)


def mapped(
    work: Callable, items: Sequence, title: str, workers: int, threads: bool, advice: str = ''
) -> list:
    """What `work` gives for each item, in processes or in threads. Progress has that `title`."""
    pool: Executor = (
        ThreadPoolExecutor(workers)
        if threads
        else ProcessPoolExecutor(workers, start_context(), _start_worker, (work,))
    )
    try:
        return [*progress(pool.map(work if threads else _in_worker, items), title, len(items))]
    except BrokenProcessPool as error:
        raise UserError(f'a worker was killed, perhaps for lack of memory{advice}') from error
    finally:
        pool.shutdown(cancel_futures=True)


def _in_worker(item: Any) -> Any:
    return _work(item)


def _start_worker(work: Callable) -> None:
    """One thread each, so that no result depends on how many workers there are."""
    global _work
    _work = work
    torch.set_num_threads(1)
    reuse_freed_memory()

    def follow_parent() -> None:  # or it would outlive a SIGKILL, and write beside the next run
        parent: Any = multiprocessing.parent_process()
        parent.join()
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def _do(work: Callable[[Photo, str], Any], task: _Task) -> None:
    photo, stem, entry = task
    try:
        output.write_bytes(entry, json.dumps(work(photo, stem)).encode())
    except MemoryError as error:
        raise images.out_of_memory(photo.path) from error


def _recall(entry: Path) -> Any:
    try:
        return json.loads(entry.read_bytes())
    except (FileNotFoundError, ValueError):  # not done, or damaged by a crash
        return None

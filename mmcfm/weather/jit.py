"""Numba's settings, and what compiled code may call."""

import contextlib
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from numba.extending import overload, register_jitable

from mmcfm.nn import pixels

_OPTIONS: Any = dict(fastmath=True, error_model='numpy')
# Numba's cache notices a change to a function's own file, but not to what it calls.
_CALLED = hashlib.sha256(Path(pixels.__file__).read_bytes() + Path(__file__).read_bytes())


def compiled(function: Callable, variant: str = '') -> Any:
    """Compiled at the first call, and kept on disk if any folder can be written.

    Each `variant` of a closure has its own files, since processes race for a shared index.
    """
    function.__qualname__ = f'{function.__name__}_{variant}_{_CALLED.hexdigest()[:8]}'
    dispatcher: Any = numba.njit(function, nogil=True, **_OPTIONS)
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher


for _, _function in inspect.getmembers(pixels, inspect.isfunction):
    register_jitable(forceinline=True, **_OPTIONS)(_function)


@overload(torch.sigmoid, jit_options=_OPTIONS | dict(forceinline=True), strict=False)
def _sigmoid(level: Any) -> Callable:
    """Within 0.0002. A call to `exp` would keep the loop around it from being vectorised."""

    def sigmoid(level: np.float32) -> np.float32:
        one, step = np.float32(1), min(max(level, np.float32(-12)), np.float32(12))
        step *= np.float32(-1 / 32)
        root = one + step * (one + step * (np.float32(1 / 2) + step * np.float32(1 / 6)))
        for _ in range(5):
            root *= root
        return one / (one + root)

    return sigmoid

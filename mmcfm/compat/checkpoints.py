"""Load MMEngine's checkpoints, training state included, without running code from them."""

import codecs
import collections
import functools
import os
import pickle
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import safetensors.torch
import torch
from mmengine.logging import HistoryBuffer
from mmengine.runner import CheckpointLoader, Runner
from mmengine.utils import digit_version

from mmcfm.compat.downloads import download
from mmcfm.errors import UserError

_TORCH_LOADS_SAFELY = digit_version(torch.__version__) >= digit_version('2.6.0')


def _history_statistic(owner: Any, name: str) -> Callable:
    """Stands in for `getattr`, which a checkpoint uses only to name these four methods."""
    if owner is not HistoryBuffer or name not in ('min', 'max', 'mean', 'current'):
        raise pickle.UnpicklingError(f'it asks for the attribute {name!r}')
    return getattr(HistoryBuffer, name)


def _training_state_globals() -> dict[str, Any]:
    """What a training checkpoint names beyond tensors, as written by numpy 1 or 2."""
    names: dict[str, Any] = {
        'mmengine.logging.history_buffer.HistoryBuffer': HistoryBuffer,
        'builtins.getattr': _history_statistic,
        '_codecs.encode': codecs.encode,
        'builtins.bytes': bytes,
        'collections.Counter': collections.Counter,  # MultiStepLR's milestones
        'numpy.ndarray': np.ndarray,
        'numpy.dtype': np.dtype,
    }
    for core in ('numpy.core', 'numpy._core'):
        names[f'{core}.multiarray._reconstruct'] = np.zeros(0).__reduce__()[0]
        names[f'{core}.multiarray.scalar'] = np.float64(0).__reduce__()[0]
    return names


@functools.cache
def allow_training_state() -> None:
    """Since torch 2.6, `weights_only` refuses the logs that MMEngine stores beside the weights."""
    if _TORCH_LOADS_SAFELY:
        named = [(value, name) for name, value in _training_state_globals().items()]
        number_types = [type(np.dtype(code)) for code in '?bBhHiIlLqQefd']
        torch.serialization.add_safe_globals([*named, *number_types])


@functools.cache
def ignore_stored_config() -> None:
    """`Runner.resume` executes `meta['config']`, to read a setting that MMEngine no longer has."""
    load_checkpoint = Runner.load_checkpoint

    @functools.wraps(load_checkpoint)
    def load_without_config(*args: Any, **kwargs: Any) -> dict:
        checkpoint = load_checkpoint(*args, **kwargs)
        checkpoint.get('meta', {}).pop('config', None)
        return checkpoint

    Runner.load_checkpoint = load_without_config


class _ListedGlobalsUnpickler(pickle.Unpickler):
    """For torch before 2.6, whose `weights_only` has no way to admit the training state."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = torch._weights_only_unpickler._get_allowed_globals() | _training_state_globals()
        dotted = f'{module.replace("__builtin__", "builtins")}.{name}'
        if dotted not in allowed:
            raise pickle.UnpicklingError(f'it names {dotted}')
        return allowed[dotted]


def load(path: str, map_location: Any = 'cpu') -> dict:
    """Read a checkpoint file safely, on any version of torch."""
    path = os.path.expanduser(path)
    if not os.path.isfile(path):
        raise UserError(f'{path}: no such checkpoint')
    allow_training_state()
    listed_only = SimpleNamespace(
        __name__='pickle',
        Unpickler=_ListedGlobalsUnpickler,
        load=lambda file, **options: _ListedGlobalsUnpickler(file, **options).load(),
    )
    safety: dict = {'weights_only': True} if _TORCH_LOADS_SAFELY else {'pickle_module': listed_only}
    try:
        if path.endswith('.safetensors'):
            return safetensors.torch.load_file(path)
        stored = torch.load(path, map_location=map_location, **safety)
    except Exception as error:  # a damaged pickle can raise anything
        raise UserError(
            f'{path}: not loaded: it is damaged, is no checkpoint, or holds code beside its weights'
        ) from error
    if not isinstance(stored, dict):
        raise UserError(f'{path}: is no checkpoint: it holds a {type(stored).__name__}')
    return stored


def fetch(filename: str, map_location: Any = 'cpu') -> dict:
    """`load` for a path or a URL."""
    remote = filename.startswith(('http://', 'https://'))
    return load(download(filename) if remote else filename, map_location)


def guard_loading() -> None:
    """MMEngine runs the code in a downloaded checkpoint, and before torch 2.6 in a local one.

    Our commands call this; importing the plugin leaves other programs' loaders alone.
    """
    CheckpointLoader.register_scheme(('', 'http://', 'https://'), fetch, force=True)

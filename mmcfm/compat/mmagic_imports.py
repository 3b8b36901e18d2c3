"""Import `mmagic.models` beside libraries that have moved on since MMagic's last release."""

import importlib
import sys
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

# These import internals of diffusers and transformers, and one failure stops all of MMagic.
_FRAGILE_EDITORS = [
    f'mmagic.models.editors.{name}' for name in ('animatediff', 'fastcomposer', 'vico')
]


class _TolerantLoader(SourceFileLoader):
    """Load an editor if it can be loaded; otherwise its classes give the reason when built."""

    def exec_module(self, module: ModuleType) -> None:
        try:
            super().exec_module(module)
        except (ImportError, RuntimeError) as error:  # diffusers' lazy imports raise the latter
            reason = (
                f'{module.__name__} does not import beside this diffusers or transformers: {error}'
            )

            def refuse(*args: Any, **kwargs: Any) -> NoReturn:
                raise ImportError(reason)

            def placeholder(name: str) -> type:
                if not name[0].isupper():
                    raise AttributeError(name)
                return type(name, (), {'__init__': refuse})

            vars(module)['__getattr__'] = placeholder


class _FragileEditorFinder(MetaPathFinder):
    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(fullname, path) if fullname in _FRAGILE_EDITORS else None
        if spec and spec.origin:
            spec.loader = _TolerantLoader(fullname, spec.origin)
        return spec


def import_models() -> None:
    lend_bool8 = 'bool8' not in vars(np) and np.lib.NumpyVersion(np.__version__) >= '2.0.0'
    finder = _FragileEditorFinder()
    sys.meta_path.insert(0, finder)
    if lend_bool8:  # numpy 2 removed the alias, which `mmagic.utils` reads on import
        vars(np)['bool8'] = np.bool_
    try:
        importlib.import_module('mmagic.models')
    finally:
        sys.meta_path.remove(finder)
        if lend_bool8:
            del vars(np)['bool8']

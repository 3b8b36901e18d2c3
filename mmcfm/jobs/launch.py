"""Train and test through the hosts' own scripts."""

import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING

from mmcfm import compat
from mmcfm.errors import UserError
from mmcfm.jobs import config_data, configs

if TYPE_CHECKING:
    from mmengine import Config


def train(
    config: str | Path,
    *,
    data: Path | None = None,
    extra: Sequence[Path] = (),
    target: Path | None = None,
    host_flags: Sequence[str] = (),
) -> None:
    if extra and data is None:
        raise UserError('--extra adds to --data, so give that too')
    cfg = configs.load(config)
    _use_data(cfg, data, list(extra), target, ['train', 'val', 'test'])
    _run_host('train', cfg, host_flags)


def test(
    config: str | Path,
    checkpoint: str | Path,
    *,
    data: Path | None = None,
    target: Path | None = None,
    host_flags: Sequence[str] = (),
) -> None:
    cfg = configs.load(config)
    _use_data(cfg, data, [], target, ['test'])
    from mmcfm.compat.checkpoint_fit import CheckpointFitsHook

    cfg.custom_hooks = [*(cfg.get('custom_hooks') or []), dict(type=CheckpointFitsHook.__name__)]
    _run_host('test', cfg, [str(checkpoint), *host_flags])


def _use_data(
    cfg: 'Config', data: Path | None, extra: list[Path], target: Path | None, splits: list[str]
) -> None:
    if cfg.default_scope == 'mmagic':
        if data or target:
            config_data.use_weather_data(cfg, [data, *extra] if data else [], target)
    elif target:
        raise UserError(f'{cfg.filename}: --target is for weather configs, and this is a detector')
    elif data:
        config_data.use_detection_data(cfg, data, splits, extra)


def _run_host(tool: str, cfg: 'Config', flags: Sequence[str]) -> None:
    """Run the host's script on `cfg`, which stays in memory so that no class name becomes code."""
    path = compat.package_folder(cfg.default_scope) / '.mim' / 'tools' / f'{tool}.py'
    spec = importlib.util.spec_from_file_location(f'{cfg.default_scope}_{tool}', path)
    if spec is None or spec.loader is None or not path.is_file():
        raise UserError(
            f'{path}: the host was installed without its tools; reinstall {cfg.default_scope}'
        )
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    vars(script)['Config'] = SimpleNamespace(fromfile=lambda _: cfg)
    argv, sys.argv = sys.argv, [f'mmcfm {tool}', str(cfg.filename), *flags]
    try:
        if script.parse_args().launcher == 'pytorch':
            from mmcfm.compat.distributed import join_on_cpu

            join_on_cpu(cfg)
        script.main()
    finally:
        sys.argv = argv

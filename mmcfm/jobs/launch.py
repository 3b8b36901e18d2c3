"""Train and test through the hosts' own scripts."""

import functools
import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING

from mmcfm import compat
from mmcfm.errors import UserError
from mmcfm.jobs import config_data, configs, ranks

if TYPE_CHECKING:
    from mmengine import Config


def train(
    config: str | Path,
    *,
    data: Path | None = None,
    extra: Sequence[Path] = (),
    target: Path | None = None,
    defects: Sequence[str] = (),
    carrier: Sequence[str] = (),
    host_flags: Sequence[str] = (),
) -> None:
    if extra and data is None:
        raise UserError('--extra adds to --data, so give that too')
    cfg = configs.load(config)
    _use_data(cfg, data, list(extra), target, defects, carrier, ['train', 'val', 'test'])
    _run_host('train', cfg, host_flags)


def test(
    config: str | Path,
    checkpoint: str | Path,
    *,
    data: Path | None = None,
    target: Path | None = None,
    defects: Sequence[str] = (),
    carrier: Sequence[str] = (),
    host_flags: Sequence[str] = (),
) -> None:
    cfg = configs.load(config)
    _use_data(cfg, data, [], target, defects, carrier, ['test'])
    from mmcfm.compat.checkpoint_fit import CheckpointFitsHook

    cfg.custom_hooks = [*(cfg.get('custom_hooks') or []), dict(type=CheckpointFitsHook.__name__)]
    _run_host('test', cfg, [str(checkpoint), *host_flags])


def joiner(launcher: str | None) -> Callable[..., None] | None:
    """How the ranks of `augment` find each other. `torchrun` tells by itself."""
    if launcher == 'slurm':
        compat.environment.require('mmengine')
        from mmcfm.compat.distributed import join_by_gloo

        return functools.partial(join_by_gloo, launcher)
    if launcher == 'pytorch' or (launcher is None and 'TORCHELASTIC_RUN_ID' in os.environ):
        return ranks.join_torchrun
    return None


def _use_data(
    cfg: 'Config',
    data: Path | None,
    extra: list[Path],
    target: Path | None,
    defects: Sequence[str],
    carrier: Sequence[str],
    splits: list[str],
) -> None:
    if config_data.is_labelled_gan(cfg):
        if extra or target:
            raise UserError(f'{cfg.filename}: CFM-GAN takes neither --extra nor --target')
        config_data.use_labelled_data(cfg, data, defects, carrier)
    elif defects or carrier:
        raise UserError(f'{cfg.filename}: --defects and --carrier are for CFM-GAN configs')
    elif cfg.default_scope == 'mmagic':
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
        args = script.parse_args()
        if getattr(args, 'amp', False):
            from mmcfm.compat.cpu_amp import allow_amp_on_cpu

            allow_amp_on_cpu()
        from mmcfm.compat import distributed, resuming

        if args.launcher != 'none':
            distributed.join_on_cpu(cfg, args.launcher)
        with resuming.whole_checkpoints(None if cfg.get('resume') else cfg.get('load_from')):
            script.main()
        if args.launcher != 'none':
            ranks.leave()
    finally:
        sys.argv = argv

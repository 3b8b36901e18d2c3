"""Find a config, and point it at the user's data."""

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmcfm import compat
from mmcfm.data import prepared
from mmcfm.errors import UserError

if TYPE_CHECKING:
    from mmengine import Config

_PACKAGE = Path(__file__).parents[1]
SHIPPED = _PACKAGE / 'configs' if (_PACKAGE / 'configs').is_dir() else _PACKAGE.parent / 'configs'
_COCO_OPTIONS = ('pipeline', 'filter_cfg', 'test_mode', 'indices', 'backend_args', 'return_classes')


def find(config: str | Path) -> Path:
    """`config` is a path, or a shipped config's name, with or without its folder and `.py`."""
    if Path(config).is_file():
        return Path(config)
    wanted = Path(config).as_posix().removesuffix('.py')
    shipped = sorted(SHIPPED.glob('[!_]*/*.py'))
    for path in shipped:
        folder = path.parent.name
        if wanted in (path.stem, f'{folder}/{path.stem}', f'configs/{folder}/{path.stem}'):
            return path
    raise UserError(
        f'{config}: no such config. Shipped ones: {", ".join(path.stem for path in shipped)}'
    )


def load(config: str | Path) -> 'Config':
    """Parse a config, with its host mended and our classes registered."""
    path = find(config)
    compat.mend_openmmlab()
    from mmengine import Config

    from mmcfm.compat import checkpoints

    checkpoints.guard_loading()
    try:
        cfg = Config.fromfile(path)
    except Exception as error:  # a config is a program
        cause: BaseException | None = error  # MMEngine wraps whatever `custom_imports` raises
        while cause and not isinstance(cause, UserError):
            cause = cause.__context__
        raise cause or UserError(
            f'{path}: the config does not load ({type(error).__name__}: {error})'
        ) from error
    if cfg.get('default_scope') == 'mmagic':
        import mmcfm.magic
    elif cfg.get('default_scope') == 'mmdet':
        import mmcfm.det  # noqa: F401
    else:
        raise UserError(
            f"{path}: default_scope must be 'mmdet' or 'mmagic', got {cfg.get('default_scope')!r}"
        )
    return cfg


def nodes(tree: Any) -> Iterator[dict]:
    """Every dict in a config tree, parents first."""
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list | tuple):
        for child in tree:
            yield from nodes(child)


def use_detection_data(
    cfg: 'Config', data: Path, names: list[str], extra: Sequence[Path] = ()
) -> None:
    """Point a detector's heads, and its loaders and evaluators of `names`, at a prepared folder."""
    splits = {
        name: prepared.open_split(data, name) for name in names if cfg.get(f'{name}_dataloader')
    }
    if names[0] not in splits:
        raise UserError(f'{cfg.filename}: has no {names[0]}_dataloader')
    first = next(iter(splits.values()))
    for name, split in splits.items():
        prepared.require_same_classes(first, split)
        sources = [split]
        if name == 'train' and extra:
            held_out = [
                prepared.open_split(data, name)
                for name in ('val', 'test')
                if (data / f'{name}.json').is_file()
            ]
            sources += [prepared.open_extra(folder, held_out) for folder in extra]
        _replace_dataset(cfg[f'{name}_dataloader'], sources)
        if name != 'train':
            metric = next(
                (
                    node['metric']
                    for node in nodes(cfg[f'{name}_evaluator'])
                    if node.get('type') == 'CocoMetric' and 'metric' in node
                ),
                'bbox',
            )
            cfg[f'{name}_evaluator'] = dict(
                type='CocoMetric', ann_file=str(split.file), metric=metric, classwise=True
            )
    for node in nodes(cfg.model):
        if 'num_classes' in node:
            node['num_classes'] = len(first.classes)


def _replace_dataset(holder: dict, sources: list[prepared.Split]) -> None:
    """Swap the dataset for `sources`, keeping its pipeline and the wrappers around it."""
    while 'dataset' in holder['dataset']:
        holder = holder['dataset']
    template = next(node for node in nodes(holder['dataset']) if 'pipeline' in node)
    datasets = [
        dict(
            {key: copy.deepcopy(template[key]) for key in _COCO_OPTIONS if key in template},
            type='CocoDataset',
            ann_file=str(split.file),
            data_prefix=dict(img=str(split.images)),
            metainfo=dict(classes=split.classes),
        )
        for split in sources
    ]
    holder['dataset'] = (
        dict(type='PooledDataset', datasets=datasets) if datasets[1:] else datasets[0]
    )


def use_weather_data(cfg: 'Config', clear: list[Path], target: Path | None) -> None:
    """Point a weather model's loaders at folders of clear photos and of the target weather."""
    loaders = [cfg.get(f'{name}_dataloader') for name in ('train', 'val', 'test')]
    datasets = [node for node in nodes(loaders) if node.get('type') == 'UnpairedPhotos']
    if not datasets:
        raise UserError(
            f'{cfg.filename}: --data and --target need a config whose dataset is UnpairedPhotos'
        )
    for dataset in datasets:
        if clear:
            dataset['clear'] = [str(folder) for folder in clear]
        if target:
            dataset['target'] = [str(target)]

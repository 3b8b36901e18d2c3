"""Point a config at the user's data: what `--data` and the flags beside it do."""

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmcfm.data import prepared
from mmcfm.errors import UserError

if TYPE_CHECKING:
    from mmengine import Config

_COCO_OPTIONS = ('pipeline', 'filter_cfg', 'test_mode', 'indices', 'backend_args', 'return_classes')


def _nodes(tree: Any) -> Iterator[dict]:
    """Every dict in a config tree, parents first."""
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list | tuple):
        for child in tree:
            yield from _nodes(child)


def use_detection_data(
    cfg: 'Config', data: Path, names: list[str], extra: Sequence[Path] = ()
) -> None:
    """Point a detector's heads, and its loaders and evaluators of `names`, at a prepared folder."""
    splits = {
        name: prepared.open_split(data, name) for name in names if cfg.get(f'{name}_dataloader')
    }
    if names[0] not in splits:
        raise UserError(f'{cfg.filename}: has no {names[0]}_dataloader')
    first = splits[names[0]]
    for name, split in splits.items():
        prepared.require_same_classes(first, split)
        if name == 'train':
            _replace_dataset(
                cfg.train_dataloader,
                [split, *(prepared.open_extra(folder, data) for folder in extra)],
            )
        else:
            _replace_dataset(cfg[f'{name}_dataloader'], [split])
            cfg[f'{name}_evaluator'] = _evaluator(cfg[f'{name}_evaluator'], split)
    set_class_count(cfg, len(first.classes))


def set_class_count(cfg: 'Config', count: int) -> None:
    for node in _nodes(cfg.model):
        if 'num_classes' in node:
            node['num_classes'] = count


def innermost_dataset(loader: dict) -> dict:
    while 'dataset' in loader:
        loader = loader['dataset']
    return next(node for node in _nodes(loader) if 'pipeline' in node)


def _evaluator(original: Any, split: prepared.Split) -> dict:
    """COCO scores by class, for masks too if the config asked for those."""
    metrics = (node for node in _nodes(original) if node.get('type') == 'CocoMetric')
    metric = next(metrics, {}).get('metric', 'bbox')
    return dict(type='CocoMetric', ann_file=str(split.file), metric=metric, classwise=True)


def _replace_dataset(holder: dict, sources: list[prepared.Split]) -> None:
    """Swap the dataset for `sources`, keeping its pipeline and the wrappers around it."""
    while 'dataset' in holder['dataset']:
        holder = holder['dataset']
    template = innermost_dataset(holder)
    tile = dict(tile=sources[0].tile) if sources[0].tile else {}  # checkpoints keep it for `detect`
    datasets = [
        dict(
            {key: copy.deepcopy(template[key]) for key in _COCO_OPTIONS if key in template},
            type='CocoDataset',
            ann_file=str(split.file),
            data_prefix=dict(img=str(split.images)),
            metainfo=dict(classes=split.classes, **tile),
        )
        for split in sources
    ]
    holder['dataset'] = (
        dict(type='PooledDataset', datasets=datasets) if datasets[1:] else datasets[0]
    )


def _datasets(cfg: 'Config', *types: str) -> list[dict]:
    loaders = [cfg.get(f'{name}_dataloader') for name in ('train', 'val', 'test')]
    return [node for node in _nodes(loaders) if node.get('type') in types]


def use_weather_data(cfg: 'Config', clear: list[Path], target: Path | None) -> None:
    """Point a weather model's or DASR's loaders at folders of clear photos, and of any weather."""
    datasets = _datasets(cfg, 'UnpairedPhotos')
    if not datasets:
        raise UserError(
            f'{cfg.filename}: --data and --target need a config whose dataset is one of ours'
        )
    if target and not any('target' in dataset for dataset in datasets):
        raise UserError(f'{cfg.filename}: --target is for weather configs')
    for dataset in datasets:
        if clear:
            dataset['clear'] = [str(folder) for folder in clear]
        if target:
            dataset['target'] = [str(target)]


def is_labelled_gan(cfg: 'Config') -> bool:
    return bool(_datasets(cfg, 'LabelledPhotos', 'DefectCrops'))


def use_labelled_data(
    cfg: 'Config', data: Path | None, defects: Sequence[str], carrier: Sequence[str]
) -> None:
    """Point CFM-GAN's loaders at a prepared folder, and name the classes' roles."""
    for dataset in _datasets(cfg, 'LabelledPhotos', 'DefectCrops'):
        if data:
            dataset['data_root'] = str(data)
        if carrier:
            dataset['carrier'] = list(carrier)
        if defects and dataset['type'] != 'DefectCrops':
            raise UserError(f'{cfg.filename}: --defects is for a config that paints defects')
        if defects:
            dataset['defects'] = list(defects)

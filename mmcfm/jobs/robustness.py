"""Score any MMDetection checkpoint in clear weather and under the simulated weather suite."""

import contextlib
import io
from pathlib import Path

from mmcfm import compat
from mmcfm.data import output
from mmcfm.data.text import read_json
from mmcfm.errors import UserError
from mmcfm.jobs import config_data, configs
from mmcfm.jobs.terminal import print_table, progress


def robustness(
    config: str | Path,
    checkpoint: str | Path,
    out: Path,
    *,
    data: Path | None = None,
    split: str = 'val',
    quick: bool = False,
) -> dict:
    """Write the scores to `out` as JSON, and return them. `data` defaults to the config's."""
    if out.suffix != '.json':
        raise UserError(f'{out}: the scores are JSON, so --out must end in .json')
    if out.exists() and out.stat().st_size and 'weather_mean' not in read_json(out):
        raise UserError(f'{out}: holds something other than scores; choose another --out')
    cfg = configs.load_detector(config)
    compat.require('imagecorruptions')
    from mmdet.registry import DATASETS
    from mmengine.device import get_device
    from mmengine.registry import init_default_scope

    from mmcfm.compat import checkpoint_fit, checkpoints
    from mmcfm.det import trained, weather_scores

    if data:
        config_data.use_detection_data(cfg, data, [split])
    stored = checkpoints.load(str(checkpoint))
    init_default_scope('mmdet')
    with contextlib.redirect_stdout(io.StringIO()):  # pycocotools' chatter
        dataset = DATASETS.build(cfg[f'{split}_dataloader'].dataset)
    infos = [dataset.get_data_info(index) for index in range(len(dataset))]
    instances = [instance for info in infos for instance in info.get('instances', [])]
    if all(instance['ignore_flag'] for instance in instances):
        raise UserError(f'{data or cfg.filename}: its {split} split has no boxes to score against')

    listed = tuple(dataset.metainfo['classes'])
    learnt = checkpoint_fit.trained_classes(stored) or listed
    classes = learnt if sorted(learnt) == sorted(listed) else listed  # their order may differ
    for instance in instances:
        instance['bbox_label'] = classes.index(listed[instance['bbox_label']])
    model = trained.build(cfg.model, stored, classes, str(checkpoint))

    out.parent.mkdir(parents=True, exist_ok=True)
    pipeline = getattr(dataset, 'datasets', [dataset])[0].pipeline
    scores = dict(
        metric='mAP50:95',
        simulated=True,
        checkpoint=Path(checkpoint).name,
        photos=len(infos),
        quick=quick,
    )
    scores |= weather_scores.score(
        model.to(get_device()),
        pipeline,
        progress(infos, 'Scoring', len(infos)),
        classes,
        quick=quick,
    )
    output.write_json(out, scores, indent=1)
    return scores


def print_summary(scores: dict, out: Path) -> None:
    def row(name: str, entry: dict) -> list[str]:
        values = [entry['mAP'], *entry['classes'].values()]
        values += [level['mAP'] for level in entry.get('severities', {}).values()]
        return [name, *('-' if value is None else f'{value:.1f}' for value in values)]

    entries = {
        'clear': scores['clear'],
        **scores['weathers'],
        'weather mean': scores['weather_mean'],
    }
    severities = [f'severity {level}' for level in scores['weathers']['fog']['severities']]
    print_table(
        ['weather', 'all classes', *scores['clear']['classes'], *severities],
        (row(*item) for item in entries.items()),
    )
    print(f'{scores["metric"]} on {scores["photos"]} photos. All weather here is simulated.')
    print(f'Scores: {out}')

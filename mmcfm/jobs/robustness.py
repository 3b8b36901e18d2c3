"""Score MMDetection checkpoints in clear weather, under simulated weather, and on further sets."""

import contextlib
import io
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmcfm import compat
from mmcfm.data import checking, output, roles, source
from mmcfm.data.records import Dataset
from mmcfm.data.text import read_json
from mmcfm.errors import UserError
from mmcfm.jobs import config_data, configs, ranks
from mmcfm.jobs.terminal import print_table, progress

if TYPE_CHECKING:
    from mmcfm.det.weather_scores import Trial

log = logging.getLogger(__name__)
Rival = tuple[str | Path, str | Path]  # a config and its checkpoint


def robustness(
    config: str | Path,
    checkpoint: str | Path,
    out: Path,
    *,
    data: Path | None = None,
    split: str = 'val',
    quick: bool = False,
    also: Sequence[Rival] = (),
    real: Sequence[Path] = (),
    defects: Sequence[str] = (),
) -> dict:
    """Write the scores to `out` as JSON, with a page beside it. `data` defaults to the config's."""
    _require_free(out)
    named = zip(_names([path.resolve() for path in real]), real, strict=True)
    sets = {name: checking.check(source.read(path)) for name, path in named}
    rivals = [(config, checkpoint), *also]
    loaded = [_load(*rival, data, split) for rival in rivals]
    if len({tuple(info['img_path'] for info in infos) for _, infos, _ in loaded}) > 1:
        raise UserError('the configs score different photos; give them one set with --data')
    further = [
        {name: _records(name, sets[name], classes) for name in sets} for *_, classes in loaded
    ]
    from mmcfm.det import columns, weather_scores
    from mmcfm.jobs import robustness_page

    mode, first, lost = 'quick' if quick else 'full', None, []
    results: list[dict] = []
    names = _names([Path(file) for _, file in rivals])
    for name, (trial, infos, classes), records in zip(names, loaded, further, strict=True):
        labels = [classes.index(each) for each in roles.likely_defects(classes, defects)]
        matches = trial.run(progress(infos, f'Scoring {name}', len(infos)), mode)
        threshold = matches[weather_scores.CLEAR].best_threshold(labels)
        if not results:
            lost = robustness_page.lost_objects(trial, infos, classes, matches, threshold, mode)
        for key, photos in records.items():
            matches[key, -1] = trial.run(photos, 'clear')[weather_scores.CLEAR]
        table = {key: columns.of(each, labels, threshold) for key, each in matches.items()}
        first = first or table
        about = dict(
            checkpoint=name, threshold=round(threshold, 4), defects=[classes[at] for at in labels]
        )
        results.append(about | _entries(table, None if table is first else first, classes, sets))
    about = dict(metric='mAP50:95', simulated=True, photos=len(loaded[0][1]), quick=quick)
    scores = about | results[0] | dict(others=results[1:])
    output.write_bytes(
        out.with_suffix('.html'), robustness_page.render(scores, lost).encode(errors='replace')
    )
    output.write_json(out, scores, indent=1)
    return scores


def _require_free(out: Path) -> None:
    if out.suffix != '.json':
        raise UserError(f'{out}: the scores are JSON, so --out must end in .json')
    if out.exists() and out.stat().st_size and 'weather_mean' not in read_json(out):
        raise UserError(f'{out}: holds something other than scores; choose another --out')
    page = out.with_suffix('.html')
    if page.exists() and b'<title>Robustness' not in page.read_bytes():
        raise UserError(f'{page}: holds something other than scores; choose another --out')


def _names(files: list[Path]) -> list[str]:
    """With as many folders as tell the files apart."""
    for depth in range(1, max((len(file.parts) for file in files), default=1) + 1):
        names = ['/'.join(file.parts[-depth:]) for file in files]
        if len(set(names)) == len(set(files)):
            break
    return names


def _load(
    config: str | Path, checkpoint: str | Path, data: Path | None, split: str
) -> tuple['Trial', list[dict], tuple[str, ...]]:
    """The detector, the records to score it on, and its classes, by which those are labelled."""
    cfg = configs.load_detector(config)
    compat.require('imagecorruptions')
    from mmdet.registry import DATASETS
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
    model = trained.build(cfg.model, stored, classes, str(checkpoint)).to(ranks.device())
    pipeline = getattr(dataset, 'datasets', [dataset])[0].pipeline
    return weather_scores.Trial(model, pipeline, len(classes)), infos, classes


def _records(name: str, dataset: Dataset, classes: tuple[str, ...]) -> list[dict]:
    """A further set in the form of MMDetection's datasets."""
    used = {
        box.label for photo in dataset.photos for box in photo.boxes if not box.coco.get('iscrowd')
    }
    if not used & {*classes}:
        raise UserError(f'{name}: has no box of the classes {list(classes)}')
    if unknown := sorted(used - {*classes}):
        log.warning('%s: the detector does not know %s, so those are not scored', name, unknown)
    if dataset.problems:
        first = dataset.problems[0]
        log.warning(
            '%s: %d problems, such as %s: %s', name, len(dataset.problems), first.file, first.cause
        )
    return [
        dict(
            img_path=str(photo.path),
            img_id=index,
            instances=[
                dict(
                    bbox=list(box.xyxy),
                    bbox_label=classes.index(box.label),
                    ignore_flag=box.coco.get('iscrowd', 0),
                )
                for box in photo.boxes
                if box.label in classes
            ],
        )
        for index, photo in enumerate(dataset.photos)
    ]


def _entries(
    table: dict, rival: dict | None, classes: Sequence[str], sets: dict[str, Dataset]
) -> dict:
    """`table` has a column for each weather and severity. A further set's severity is -1."""
    from mmcfm.det import columns, suite

    def entry(keys: list) -> dict[str, Any]:
        own, other = (each and columns.mean([each[key] for key in keys]) for each in (table, rival))
        return own.entry(classes, other)  # type: ignore[union-attr,arg-type]

    weathers, simulated = {}, [key for key in table if key[0] in suite.WEATHERS and key[1] >= 0]
    for weather in suite.WEATHERS:
        keys = [key for key in simulated if key[0] == weather]
        weathers[weather] = entry(keys) | dict(
            severities={str(key[1]): entry([key]) for key in keys if key[1]}
        )
    further = {
        name: entry([(name, -1)])
        | dict(
            photos=len(each.photos),
            simulated=any('source_sha256' in photo.notes for photo in each.photos),
        )
        for name, each in sets.items()
    }
    return dict(
        clear=entry([('clear', 0)]), weathers=weathers, weather_mean=entry(simulated), sets=further
    )


def print_summary(scores: dict, out: Path) -> None:
    def row(name: str, entry: dict) -> list[str]:
        values = [entry['mAP'], *entry['classes'].values()]
        values += [level['mAP'] for level in entry.get('severities', {}).values()]
        return [name, *('-' if value is None else f'{value:.1f}' for value in values)]

    severities = [f'severity {level}' for level in scores['weathers']['fog']['severities']]
    for each in (scores, *scores['others']):
        entries = [
            ('clear', each['clear']),
            *each['weathers'].items(),
            ('weather mean', each['weather_mean']),
            *each['sets'].items(),
        ]
        header = each['checkpoint'] if scores['others'] else 'weather'
        print_table(
            [header, 'all classes', *each['clear']['classes'], *severities],
            (row(*item) for item in entries),
        )
    real = [name for name, entry in scores['sets'].items() if not entry['simulated']]
    apart = f', but for your {", ".join(real)}' if real else ''
    print(f'{scores["metric"]} on {scores["photos"]} photos. All weather here is simulated{apart}.')
    print(f'Scores: {out}. Page: {out.with_suffix(".html")}')

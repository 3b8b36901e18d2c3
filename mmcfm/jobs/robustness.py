"""Score MMDetection checkpoints in clear weather, under simulated weather, and on further sets."""

import logging
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mmcfm import compat
from mmcfm.configuration import config_data, config_fit, configs
from mmcfm.data import checking, images, output, roles, source
from mmcfm.data.records import PASSED_OVER, Box, Dataset, Photo
from mmcfm.data.text import read_json
from mmcfm.errors import UserError, require_fraction
from mmcfm.evaluation import unseen
from mmcfm.reports import pages
from mmcfm.runtime import ranks, workers

if TYPE_CHECKING:
    from mmcfm.evaluation.weather_scores import WeatherRunner

log = logging.getLogger(__name__)
_MAX_WORKERS = 16  # each holds the features of one image
ConfigAndCheckpoint = tuple[str | Path, str | Path]  # a config and its checkpoint


class _Loaded(NamedTuple):
    runner: 'WeatherRunner'
    infos: list[dict]  # the records to score it on, labelled by its classes
    classes: tuple[str, ...]
    defects: list[str]
    parents: dict[str, list[str]]
    digest: str  # of its weights
    trained_on: list  # fingerprints


def robustness(
    config: str | Path,
    checkpoint: str | Path,
    out: Path,
    *,
    data: Path | None = None,
    split: str = 'val',
    quick: bool = False,
    also: Sequence[ConfigAndCheckpoint] = (),
    real: Sequence[Path] = (),
    defects: Sequence[str] = (),
    wanted_recall: float = 0.9,
) -> dict:
    """Write the scores to `out` as JSON, with a page beside it. `data` defaults to the config's."""
    _require_free(out)
    require_fraction('--recall', wanted_recall)
    named = zip(_names([path.resolve() for path in real]), real, strict=True)
    sets = {name: checking.check(source.read(path)) for name, path in named}
    given = [(config, checkpoint), *also]
    loaded = [_load(*each, data, split, defects) for each in given]
    if len({tuple(info['img_path'] for info in each.infos) for each in loaded}) > 1:
        raise UserError('the configs score different photos; give them one set with --data')
    # What any of the detectors was trained on is left out for all, so that they compare.
    trained_on = [fingerprint for each in loaded for fingerprint in each.trained_on]
    paths = [info['img_path'] for info in loaded[0].infos]
    kept = unseen.indices(f'The {split} split', paths, trained_on)
    left_out = {split: len(paths) - len(kept)}
    for name, each in sets.items():
        own = unseen.indices(name, [photo.path for photo in each.photos], trained_on)
        left_out[name], each.photos = len(each.photos) - len(own), [each.photos[at] for at in own]
    further = [{name: _records(name, sets[name], each.classes) for name in sets} for each in loaded]
    from mmcfm.evaluation import intervals, recall, weather_scores
    from mmcfm.reports import robustness_page

    mode, first, lost = 'quick' if quick else 'full', None, []
    results: list[dict] = []
    names = _names([Path(file) for _, file in given])
    for name, detector, records in zip(names, loaded, further, strict=True):
        runner, classes, infos = (
            detector.runner,
            detector.classes,
            [detector.infos[at] for at in kept],
        )
        labels = [classes.index(each) for each in detector.defects]
        weather_scores.name_weather_seeds(infos)
        sets_and_modes = [(infos, mode), *((photos, 'clear') for photos in records.values())]
        matches, *of_further = _matches(runner, sets_and_modes, f'Scoring {name}')
        threshold = matches[weather_scores.CLEAR].best_threshold(labels or range(len(classes)))
        if not results:
            lost = robustness_page.lost_objects(
                runner, infos, classes, detector.defects, matches, threshold, mode
            )
        for key, own_matches in zip(records, of_further, strict=True):
            matches[key, -1] = own_matches[weather_scores.CLEAR]
        scored = {
            key: intervals.of(
                each, labels, threshold, _sources(records[key[0]] if key[1] < 0 else infos)
            )
            for key, each in matches.items()
        }
        first = first or scored
        about = dict(checkpoint=name, threshold=round(threshold, 4), defects=detector.defects)
        about |= dict(weights_sha256=detector.digest) | recall.tables(
            matches[weather_scores.CLEAR],
            classes,
            detector.defects,
            detector.parents,
            wanted_recall,
        )
        results.append(about | _entries(scored, None if scored is first else first, classes, sets))
    about = dict(metric='mAP50:95', simulated=True, photos=len(kept), quick=quick)
    about['wanted_recall'] = wanted_recall
    about['trained_on_and_left_out'] = {name: count for name, count in left_out.items() if count}
    scores = about | results[0] | dict(others=results[1:])
    output.write_bytes(
        out.with_suffix('.html'), robustness_page.render(scores, lost).encode(errors='replace')
    )
    output.write_json(out, scores, indent=1)
    return scores


def _matches(runner: 'WeatherRunner', sets: list[tuple[list[dict], str]], title: str) -> list[dict]:
    """For each set and its mode. On a CPU, each core takes photos of its own."""
    tasks = [(index, info, mode) for infos, mode in sets for index, info in enumerate(infos)]
    count = min(workers.count(None), len(tasks), _MAX_WORKERS) if runner.on_cpu else 1
    found = iter(workers.mapped(runner.found_in, tasks, title, count, threads=count == 1))
    return [runner.matches(infos, [*islice(found, len(infos))]) for infos, _ in sets]


def _sources(infos: list[dict]) -> list[str]:
    """The photo that each image was made from. `prepare` puts tiles in a folder of its name."""
    paths = [Path(info['img_path']) for info in infos]
    return [
        info.get('source')
        or str(path.parent if path.parent.suffix.lower() in images.SUFFIXES else path)
        for info, path in zip(infos, paths, strict=True)
    ]


def _require_free(out: Path) -> None:
    if out.suffix != '.json':
        raise UserError(f'{out}: the scores are JSON, so --out must end in .json')
    if out.exists() and out.stat().st_size and 'weather_mean' not in read_json(out):
        raise UserError(f'{out}: holds something other than scores; choose another --out')
    pages.require_own(out.with_suffix('.html'), 'Robustness', 'scores')


def _names(files: list[Path]) -> list[str]:
    """With as many folders as tell the files apart."""
    for depth in range(1, max((len(file.parts) for file in files), default=1) + 1):
        names = ['/'.join(file.parts[-depth:]) for file in files]
        if len(set(names)) == len(set(files)):
            break
    return names


def _load(
    config: str | Path, checkpoint: str | Path, data: Path | None, split: str, named: Sequence[str]
) -> _Loaded:
    cfg = configs.load_detector(config)
    compat.require('imagecorruptions')
    from mmcfm.compat import checkpoint_fit, checkpoints
    from mmcfm.evaluation import inference, weather_scores

    if data:
        config_data.use_detection_data(cfg, data, [split])
    stored = checkpoints.load(str(checkpoint))
    config_fit.apply(cfg, config_fit.stored_in(stored))
    dataset = unseen.build_dataset(cfg[f'{split}_dataloader'].dataset)
    infos = [dataset.get_data_info(index) for index in range(len(dataset))]
    instances = [instance for info in infos for instance in info.get('instances', [])]
    if all(instance['ignore_flag'] for instance in instances):
        raise UserError(f'{data or cfg.filename}: its {split} split has no boxes to score against')

    listed = tuple(dataset.metainfo['classes'])
    learnt = checkpoint_fit.trained_classes(stored) or listed
    classes = learnt if sorted(learnt) == sorted(listed) else listed  # their order may differ
    for instance in instances:
        instance['bbox_label'] = classes.index(listed[instance['bbox_label']])
    model = inference.build(cfg.model, stored, classes, str(checkpoint)).to(ranks.device())
    pipeline = getattr(dataset, 'datasets', [dataset])[0].pipeline
    photos = [
        Photo(Path(), [Box(classes[each['bbox_label']], tuple(each['bbox'])) for each in boxes])
        for boxes in (info.get('instances', []) for info in infos)
    ]
    defects = roles.defects_of(stored, Dataset(list(classes), photos), named)
    runner = weather_scores.WeatherRunner(model, pipeline, len(classes))
    parents, digest = roles.parents_of(stored), checkpoint_fit.weights_digest(stored)
    return _Loaded(runner, infos, classes, defects, parents, digest, unseen.fingerprints_in(stored))


def _records(name: str, dataset: Dataset, classes: tuple[str, ...]) -> list[dict]:
    """A further set in the form of MMDetection's datasets."""
    used = {box.label for photo in dataset.photos for box in photo.boxes if not box.is_crowd}
    if not used & {*classes}:
        raise UserError(f'{name}: has no box of the classes {list(classes)}')
    if unknown := sorted(used - {*classes}):
        log.warning('%s: the detector does not know %s, so those are not scored', name, unknown)
    if problems := [each for each in dataset.problems if each.action != PASSED_OVER]:
        first = problems[0]
        log.warning('%s: %d problems, such as %s: %s', name, len(problems), first.file, first.cause)
    return [
        dict(
            img_path=str(photo.path),
            img_id=index,
            decode_here=bool(photo.resave_as or photo.orientation > 1),
            source=photo.notes.get('source'),
            instances=[
                dict(
                    bbox=list(box.xyxy),
                    bbox_label=classes.index(box.label),
                    ignore_flag=int(box.is_crowd),
                )
                for box in photo.boxes
                if box.label in classes
            ],
        )
        for index, photo in enumerate(dataset.photos)
    ]


def _entries(
    scored: dict, reference: dict | None, classes: Sequence[str], sets: dict[str, Dataset]
) -> dict:
    """`scored` has scores for each weather and severity. A further set's severity is -1."""
    from mmcfm.evaluation import intervals, suite

    def entry(keys: list) -> dict[str, Any]:
        own, other = (
            each and intervals.mean([each[key] for key in keys]) for each in (scored, reference)
        )
        return own.entry(classes, other)  # type: ignore[union-attr,arg-type]

    def keys_of(*weathers: str) -> list:
        return [key for key in scored if key[0] in weathers and key[1] >= 0]

    def with_severities(weather: str) -> dict[str, Any]:
        keys = keys_of(weather)
        return entry(keys) | dict(severities={str(key[1]): entry([key]) for key in keys if key[1]})

    further = {
        name: entry([(name, -1)])
        | dict(
            photos=len(each.photos),
            simulated=any('source_sha256' in photo.notes for photo in each.photos),
        )
        for name, each in sets.items()
    }
    return dict(
        clear=entry([('clear', 0)]),
        weathers={name: with_severities(name) for name in suite.WEATHERS},
        weather_mean=entry(keys_of(*suite.WEATHERS)),
        further_weathers={name: with_severities(name) for name in suite.FURTHER},
        sets=further,
    )

"""Print the detector tables in Markdown, training whatever has no scores yet."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, stdev

import detector_runs as runs
from commands import mmcfm
from detector_runs import Run
from recipes import DESIGNS

Row = list[str]
SCORES = ['Clear', 'Fog', 'Snow', 'Frost', 'SFID fog', 'Weather mean']


def points(scores: dict) -> list[float]:
    entries = scores['clear'], *scores['weathers'].values(), scores['weather_mean']
    return [entry['mAP'] for entry in entries]


def cells(scores: dict) -> Row:
    return [f'{value:.1f}' for value in points(scores)]


def final(args: argparse.Namespace) -> Iterator[Row]:
    yield ['Config', *SCORES, 'Clear, by seed', 'Weather, by seed']
    for name in args.only or runs.SHIPPED:
        folders = {seed: args.work_dirs / 'final' / f'{name}_seed{seed}' for seed in args.seeds}
        each = (Run(folders[seed], args.data, runs.shipped(name), {}, seed) for seed in folders)
        columns = list(zip(*(points(run.scores()) for run in each), strict=True))
        means = [f'{fmean(column):.1f}' for column in columns]
        for at in (0, -1) if len(folders) > 1 else ():
            means[at] += f' ± {stdev(columns[at]):.1f}'
        by_seed = (', '.join(f'{value:.1f}' for value in columns[at]) for at in (0, -1))
        yield [f'`{name}`', *means, *by_seed]


def design(args: argparse.Namespace) -> Iterator[Row]:
    yield ['Augmentation', *SCORES]
    data = runs.design_split(args.data, args.work_dirs / 'design_split')
    for name in args.only or [*DESIGNS, 'hict']:
        folder = args.work_dirs / 'design' / name
        if name == 'hict':
            made = tuple(_hict_copies(data, weather, args) for weather in ('fog', 'snow'))
            title, run = 'HICT', Run(folder, data, *runs.iterations_as_for(data), extra=made)
        else:
            title, changes = DESIGNS[name]
            run = Run(folder, data, runs.shipped('baseline'), changes)
        yield [title, *cells(run.scores('--quick'))]


def _hict_copies(data: Path, weather: str, args: argparse.Namespace) -> Path:
    folder = args.hict / f'hict_{weather}'
    if not (folder / 'last_checkpoint').exists():
        raise SystemExit(f'{folder}: no HICT here; `realism.py --train-only` trains it')
    checkpoint = (folder / 'last_checkpoint').read_text()
    model = '--config', folder / f'hict_{weather}.py', '--checkpoint', checkpoint
    return runs.copies(data, args.work_dirs / f'hict_{weather}', *model)


def idd(args: argparse.Namespace) -> Iterator[Row]:
    yield ['Faster R-CNN on IDD', *SCORES]
    for name in args.only or runs.SHIPPED:
        run = Run(args.work_dirs / 'idd' / name, args.idd, runs.shipped(name), {})
        yield [f'`{name}`', *cells(run.scores())]


def retinanet(args: argparse.Namespace) -> Iterator[Row]:
    yield ['RetinaNet on CPLID', *SCORES]
    for name in args.only or runs.SHIPPED:
        changes = runs.pipeline(*runs.steps_of(name)[3:-2])
        run = Run(args.work_dirs / 'retinanet' / name, args.data, runs.RETINANET, changes)
        yield [f'`{name}`', *cells(run.scores('--quick'))]


def leak(args: argparse.Namespace) -> Iterator[Row]:
    """One detector, trained on a random split of photos and their copies, and scored twice."""
    yield ['Scored on', 'mAP50:95', '95% interval', 'AP50', 'Defect AP']
    data = runs.design_split(args.data, args.work_dirs / 'design_split')
    folder = args.work_dirs / 'leak'
    pool, unseen = (runs.with_copies(data, split, folder / split) for split in ('train', 'val'))
    if not (folder / 'random' / 'val.json').exists():
        mmcfm('prepare', pool, '--group-by', 'none', '--out', folder / 'random')
    run = Run(folder / 'run', folder / 'random', *runs.iterations_as_for(data))
    scores = run.scores('--quick', '--real', unseen)
    rows = {
        'its own random split': scores['clear'],
        'unseen photos': [*scores['sets'].values()][-1],
    }
    for title, entry in rows.items():
        interval = '{:.1f} to {:.1f}'.format(*entry['interval'])
        others = (f'{value:.1f}' for value in (entry['AP50'], entry['classes']['defect']))
        yield [title, f'{entry["mAP"]:.1f}', interval, *others]


TABLES = {table.__name__: table for table in (final, design, idd, retinanet, leak)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help='CPLID, prepared')
    parser.add_argument('idd', type=Path, help='IDD, prepared')
    parser.add_argument('--tables', nargs='+', choices=TABLES, default=[*TABLES])
    parser.add_argument('--only', nargs='+', metavar='ROW', help='configs, or names in recipes.py')
    parser.add_argument('--seeds', type=int, nargs='+', default=[0, 1, 2], help='for `final`')
    parser.add_argument('--hict', type=Path, default=Path('work_dirs/realism'))
    parser.add_argument('--work-dirs', type=Path, default=Path('work_dirs/detectors'))
    args = parser.parse_args()
    for name in args.tables:
        header, *rows = TABLES[name](args)
        for row in header, ['---', *['--:'] * (len(header) - 1)], *rows:
            print(f'| {" | ".join(row)} |')
        print(flush=True)


if __name__ == '__main__':
    main()

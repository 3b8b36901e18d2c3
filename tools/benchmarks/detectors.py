"""Print the detector tables in Markdown, training whatever has no scores yet."""

import argparse
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev

from recipes import TABLES


def on_insulators(scores: dict) -> dict[str, float]:
    row = {}
    for title, entry in ('clear', scores['clear']), ('weather', scores['weather_mean']):
        defects = fmean(entry['classes'][name] for name in scores['defects'])
        row[f'Defects, {title}'] = defects
        row[f'Insulators, {title}'] = entry['classes']['insulator']
        row[f'All, {title}'] = entry['mAP']
    row['Defects, clear, AP50'] = fmean(
        scores['clear']['classes_AP50'][name] for name in scores['defects']
    )
    return dict(sorted(row.items(), key=lambda item: ('DIA'.index(item[0][0]), item[0])))


def on_cars(scores: dict) -> dict[str, float]:
    real = {name.split('/')[0].title(): entry['mAP'] for name, entry in scores['sets'].items()}
    return {'Clear': scores['clear']['mAP'], **real, 'DAWN mean': fmean(real.values())}


def cell(values: list[float]) -> str:
    return f'{fmean(values):.1f}' + (f' ± {stdev(values):.1f}' if values[1:] else '')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('root', type=Path, help='holds idd/, cplid/, cars/ and dawn/, as COCO')
    parser.add_argument('--tables', nargs='+', choices=TABLES, default=[*TABLES])
    parser.add_argument('--seeds', type=int, default=1, help='runs for each row')
    parser.add_argument('--work-dirs', type=Path, default=Path('work_dirs/detectors'))
    args = parser.parse_args()
    for name in args.tables:
        lines = []
        for title, run in TABLES[name]:
            columns = on_cars if run.data == 'cars' else on_insulators
            runs = (replace(run, seed=seed) for seed in range(args.seeds))
            rows = [columns(each.scores(args.root, args.work_dirs.absolute())) for each in runs]
            lines.append([title, *(cell([row[key] for row in rows]) for key in rows[0])])
        header = ['Training', *rows[0]]
        for line in header, ['---', *['--:'] * (len(header) - 1)], *lines:
            print(f'| {" | ".join(line)} |')
        print(flush=True)


if __name__ == '__main__':
    main()

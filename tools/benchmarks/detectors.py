"""Train and score the three CPU configs, and print a Markdown table. Finished runs are skipped."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

RECIPES = ('baseline', 'albu', 'mmcfm')
MMCFM = Path(sys.executable).with_name('mmcfm')


def scores_of(recipe: str, seed: int, data: Path, work_dirs: Path) -> dict:
    config = f'faster-rcnn_r18_cpu_{recipe}'
    folder = work_dirs / f'{config}_seed{seed}'
    scores, checkpoint = folder / 'robustness.json', folder / 'epoch_10.pth'
    if not checkpoint.exists():
        flags = ['--work-dir', folder, '--resume', '--cfg-options', f'randomness.seed={seed}']
        subprocess.run(
            [MMCFM, 'train', config, '--data', data, *flags], check=True, stdout=sys.stderr
        )
    if not scores.exists():
        flags = ['--data', data, '--out', scores]
        subprocess.run(
            [MMCFM, 'robustness', config, checkpoint, *flags], check=True, stdout=sys.stderr
        )
    return json.loads(scores.read_text())


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help='a prepared folder')
    parser.add_argument('--recipes', nargs='+', choices=RECIPES, default=RECIPES)
    parser.add_argument('--seeds', type=int, nargs='+', default=[0])
    parser.add_argument('--work-dirs', type=Path, default=Path('work_dirs'))
    args = parser.parse_args()
    print('| Config | Seed | Clear | Fog | Snow | Frost | SFID fog | Weather mean |')
    print('|---|--:|--:|--:|--:|--:|--:|--:|')
    for recipe in args.recipes:
        for seed in args.seeds:
            scores = scores_of(recipe, seed, args.data, args.work_dirs)
            entries = [scores['clear'], *scores['weathers'].values(), scores['weather_mean']]
            cells = [f'`{recipe}`', str(seed), *(f'{entry["mAP"]:.1f}' for entry in entries)]
            print(f'| {" | ".join(cells)} |', flush=True)

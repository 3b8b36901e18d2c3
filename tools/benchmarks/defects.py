"""What painted defects are worth to the `mmcfm` detector. Finished runs are skipped."""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import few_defects
import numpy as np
from commands import mmcfm
from detector_runs import Run
from detectors import cell, on_insulators

from mmcfm.configuration import configs
from mmcfm.data import output, source
from mmcfm.data.boxes import share_inside
from mmcfm.data.text import read_json
from mmcfm.jobs.augment import painting
from mmcfm.jobs.detector import Detector

PAINTER, DETECTOR = 'cfm-gan_defects', 'faster-rcnn_r18_cpu_mmcfm'
GLAZE_SHARES = {'no-gan': 0.0, 'painted': 0.5}
ARMS = ('none', 'copy-paste', *GLAZE_SHARES)
COLUMNS = 'Defects, clear', 'Defects, clear, AP50', 'Defects, weather', 'Insulators, clear'


@dataclass
class Study:
    data: Path  # a prepared folder
    folder: Path
    steps: int
    epoch_steps: int  # the fit to the data would shorten the long epochs of a few photos

    def painter(self) -> Path:
        """One checkpoint serves every seed."""
        folder, epochs = self.folder / 'painter', configs.load(PAINTER).train_cfg.max_epochs
        if not (file := folder / f'epoch_{epochs}.pth').exists():
            mmcfm('train', PAINTER, '--data', self.data, '--work-dir', folder, '--resume')
        return file

    def images(self, arm: str, seed: int, split: str = 'train') -> Path:
        """Every arm gets the same photos, copies and defects an image."""
        out = self.folder / f'images_{arm}_{split}_seed{seed}'
        if (out / 'annotations.json').exists():
            return out
        cfg = configs.load(PAINTER)
        if arm == 'copy-paste':
            copies = painting.copy_count(None, source.read(self.data / 'train.json'))
            few_defects.write_copy_paste(
                self.data, out, copies=copies, per_image=cfg.painting.defects, seed=seed
            )
        else:
            cfg.painting.reglaze = GLAZE_SHARES[arm]
            output.write_bytes(config := self.folder / f'{arm}.py', cfg.pretty_text.encode())
            model = '--config', config, '--checkpoint', self.painter()
            mmcfm('augment', self.data, '--split', split, '--out', out, *model, '--seed', seed)
        return out

    def scores(self, arm: str, seed: int) -> dict[str, float]:
        loop = dict(max_epochs=self.steps // self.epoch_steps, val_begin=10**6)
        changes = dict(fit=dict(epoch_steps=self.epoch_steps), train_cfg=loop)
        extra = [] if arm == 'none' else ['--extra', self.images(arm, seed)]
        folder = self.folder / f'{arm}_{self.steps}_seed{seed}'
        run = Run(arm, self.data.name, 'mmcfm', seed, changes)
        return on_insulators(run.scores_on(self.data, folder, extra, ['--quick']))

    def alarms(self, arm: str, seed: int) -> str:
        """On painted `val` photos: at healthy spots that were repainted, at the same spots
        untouched, and at painted defects.
        """
        checkpoint = self.folder / f'{arm}_{self.steps}_seed{seed}' / 'last_checkpoint'
        detector, hits = Detector(DETECTOR, checkpoint.read_text()), defaultdict(list)
        out = self.images('no-gan', 0, 'val')
        records = {
            each['file_name']: each for each in read_json(out / 'annotations.json')['images']
        }
        for photo in source.read(out).photos:
            after, before = (
                [box.xyxy for box in detector(path) if box.label in detector.defects]
                for path in (photo.path, self.data / 'images' / photo.notes['source'])
            )
            healthy = [
                np.add(box, [0, 0, *box[:2]]) for box in records[photo.name]['repainted_healthy']
            ]
            painted = [box.xyxy for box in photo.boxes if box.coco.get('painted')]
            hits['repainted'] += [_meets(spot, after) for spot in healthy]
            hits['untouched'] += [_meets(spot, before) for spot in healthy]
            hits['defects'] += [_meets(spot, after) for spot in painted]
        return ', '.join(f'{name}: {sum(each)} of {len(each)}' for name, each in hits.items())


def _meets(spot: tuple, boxes: list[tuple]) -> bool:
    return any(max(share_inside(spot, box), share_inside(box, spot)) > 0.5 for box in boxes)


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help='a prepared folder')
    parser.add_argument('--defects', type=int, help='keep only so many real ones')
    parser.add_argument('--arms', nargs='+', choices=ARMS, default=ARMS)
    parser.add_argument('--seeds', type=int, nargs='+', default=[0, 1])
    parser.add_argument('--steps', type=int, default=2400)
    parser.add_argument('--alarms', action='store_true', help='count them at repainted spots')
    parser.add_argument('--work-dirs', type=Path, default=Path('work_dirs/defects'))
    args = parser.parse_args()
    folder = args.work_dirs.absolute() / f'{args.data.name}_{args.defects or "all"}'
    data, epoch_steps = (folder / 'data', 60) if args.defects else (args.data, args.steps // 10)
    study = Study(data, folder, args.steps, epoch_steps)
    if args.defects and not (study.data / 'train.json').exists():
        few_defects.write_subset(args.data, study.data, args.defects)
    for arm in args.arms:
        rows = [study.scores(arm, seed) for seed in args.seeds]
        cells = [cell([row[key] for row in rows]) for key in COLUMNS]
        cells += [study.alarms(arm, seed) for seed in args.seeds if args.alarms]
        print(f'| {arm} | {" | ".join(cells)} |', flush=True)

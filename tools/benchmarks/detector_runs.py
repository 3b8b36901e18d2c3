"""Train and score one small detector. Finished work is skipped, and a stopped run resumes."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import detector_data
import quick_masks
import weather_copies
from commands import mmcfm

from mmcfm.configuration import configs
from mmcfm.data import output


@dataclass(frozen=True)
class Run:
    """`config` is the end of a `faster-rcnn_r18_cpu_*` name, or a file in configs/ here."""

    name: str
    data: str
    config: str
    seed: int = 0
    changes: dict = field(default_factory=dict)
    target: bool = False
    copies: str | None = None  # what makes weathered copies for `--extra`
    masks: bool = False

    def scores(self, root: Path, work_dirs: Path) -> dict:
        """On the benchmark's own split of `data`."""
        sets = work_dirs / 'data'
        data = detector_data.dataset(root, self.data, sets)
        data = quick_masks.with_masks(data) if self.masks else data
        training, scoring = [], [] if self.data == 'cplid' else ['--quick']
        if cars := self.data.startswith('cars'):
            scoring += ['--real', *detector_data.dawn(root, sets, half='design' in self.data)]
        if self.target:
            photos = detector_data.dawn_unlabelled(root, sets) if cars else data / 'unlabelled'
            training = ['--target', photos]
        if self.copies:
            made = weather_copies.folders(data, self.copies, sets / f'{self.data}-copies')
            training = ['--extra', *made]
        folder = work_dirs / self.data / f'{self.name}_seed{self.seed}'
        return self.scores_on(data, folder, training, scoring)

    def scores_on(self, data: Path, folder: Path, training: list, scoring: list) -> dict:
        """What `mmcfm robustness` writes. The lists are further flags of the two commands."""
        if not (file := folder / 'robustness.json').exists():
            config = self._write_config(folder)
            mmcfm('train', config, '--data', data, *training, '--work-dir', folder, '--resume')
            checkpoint = (folder / 'last_checkpoint').read_text()
            mmcfm('robustness', config, checkpoint, '--data', data, '--out', file, *scoring)
        return json.loads(file.read_text())

    def _write_config(self, folder: Path) -> Path:
        own = Path(__file__).with_name('configs') / f'{self.config}.py'
        base = own if own.exists() else configs.find(f'faster-rcnn_r18_cpu_{self.config}')
        settings = dict(_base_=str(base.resolve()), randomness=dict(seed=self.seed))
        settings |= dict(train_cfg=dict(val_begin=10**6))  # `robustness` scores it
        lines = (f'{key} = {value!r}\n' for key, value in (settings | self.changes).items())
        output.write_bytes(file := folder / 'given' / 'config.py', ''.join(lines).encode())
        return file

"""Train and score one small detector, and make the data that it needs. Finished work is skipped."""

import functools
import json
import math
from dataclasses import dataclass, replace
from pathlib import Path

from commands import mmcfm

from mmcfm.data import checking, coco, output, source
from mmcfm.jobs import configs

HERE = Path(__file__).parent
SHIPPED = ('baseline', 'albu', 'mmcfm')
RETINANET = HERE / 'configs' / 'retinanet.py'
BATCH, EPOCHS = 4, 10


def names_in(file: Path) -> list[str]:
    return [image['file_name'] for image in json.loads(file.read_text())['images']]


def design_split(data: Path, out: Path) -> Path:
    """`data`'s training photos, with three in ten held out as `val`. Twins stay on one side."""
    if not (out / 'val.json').exists():
        thirds = out.with_name(f'{out.name}_thirds')
        mmcfm('prepare', data / 'train.json', '--out', thirds)
        lists = out.with_name(f'{out.name}_lists')
        for name, parts in dict(train=['train'], val=['val', 'test']).items():
            names = (each for part in parts for each in names_in(thirds / f'{part}.json'))
            output.write_bytes(lists / f'{name}.txt', '\n'.join(names).encode())
        mmcfm('prepare', data / 'train.json', '--splits', lists, '--out', out)
    return out


def copies(data: Path, out: Path, *flags: object) -> Path:
    if not (out / 'annotations.json').exists():
        mmcfm('augment', data, '--out', out, *flags)
    return out


def with_copies(data: Path, split: str, out: Path) -> Path:
    """One COCO file that lists a split's photos, and a foggy and a snowy copy of each."""
    file = out / 'annotations.json'
    if not file.exists():
        made = copies(data, out.with_name(f'{out.name}_copies'), '--split', split)
        photos = []
        for part, labels in dict(a=data / f'{split}.json', b=made / 'annotations.json').items():
            dataset = checking.check(source.read(labels))
            for photo in dataset.photos:
                photos.append(replace(photo, name=f'{part}/{photo.name}', notes={}))
                output.write_bytes(out / 'images' / photos[-1].name, photo.path.read_bytes())
        output.write_json(file, coco.document(dataset.classes, photos))
    return file


def pipeline(*steps: dict) -> dict:
    """The baseline's, with `steps` between its resize and its flip."""
    *before, flip, pack = steps_of('baseline')
    return dict(train_dataloader=dict(dataset=dict(pipeline=[*before, *steps, flip, pack])))


@dataclass(frozen=True)
class Run:
    folder: Path
    data: Path
    config: Path
    changes: dict
    seed: int = 0
    extra: tuple[Path, ...] = ()

    def scores(self, *flags: object) -> dict:
        """What `mmcfm robustness` writes when given `flags`."""
        file, config = self.folder / 'robustness.json', self.folder / 'recipe.py'
        if not file.exists():
            settings = dict(_base_=str(self.config.resolve()), randomness=dict(seed=self.seed))
            lines = (f'{key} = {value!r}\n' for key, value in (settings | self.changes).items())
            output.write_bytes(config, ''.join(lines).encode())
            extra = ('--extra', *self.extra) if self.extra else ()
            mmcfm(
                'train', config, '--data', self.data, *extra, '--work-dir', self.folder, '--resume'
            )
            checkpoint = (self.folder / 'last_checkpoint').read_text()
            detector = RETINANET if self.config == RETINANET else shipped('baseline')
            mmcfm('robustness', detector, checkpoint, '--data', self.data, '--out', file, *flags)
        return json.loads(file.read_text())


def shipped(name: str) -> Path:
    return configs.find(f'faster-rcnn_r18_cpu_{name}')


@functools.cache
def steps_of(name: str) -> list[dict]:
    return configs.load(shipped(name)).to_dict()['train_pipeline']


def iterations_as_for(data: Path) -> tuple[Path, dict]:
    """A config and its changes that train for as many steps as ten epochs of `data` take."""
    steps = EPOCHS * math.ceil(len(names_in(data / 'train.json')) / BATCH)
    return HERE / 'configs' / 'few_defects.py', dict(train_cfg=dict(max_iters=steps))

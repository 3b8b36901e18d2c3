"""Small datasets as labelling tools save them, and what `prepare` made of them."""

import json
import os
from collections import Counter
from pathlib import Path

from PIL import Image


def put(path, content=None):
    """Write text, or without it a 100x50 photo."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if content is None:
        Image.effect_noise((100, 50), 40).convert('RGB').save(path)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content), 'utf-8')


def voc(*objects, size=(100, 50)):
    box = '<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>'
    items = ''.join(
        f'<object><name>{name}</name>{box.format(*xyxy)}</object>' for name, *xyxy in objects
    )
    return '<annotation><size><width>{}</width><height>{}</height></size>{}</annotation>'.format(
        *size, items
    )


def coco(names, categories=('insulator', 'defect'), **annotation):
    return dict(
        categories=[dict(id=number, name=name) for number, name in enumerate(categories)],
        images=[
            dict(id=number, file_name=name, width=100, height=50)
            for number, name in enumerate(names)
        ],
        annotations=[
            dict(
                id=number,
                image_id=number,
                category_id=categories.index('defect'),
                bbox=[10, 5, 20.5, 30],
            )
            | annotation
            for number in range(len(names))
        ],
    )


def labels(out, *split_names):
    """file_name -> [(class, bbox)], as written."""
    found = {}
    for split in split_names or ('train', 'val', 'test'):
        document = json.loads((out / f'{split}.json').read_text())
        names = {category['id']: category['name'] for category in document['categories']}
        for image in document['images']:
            assert (out / 'images' / image['file_name']).is_file()
            found[image['file_name']] = [
                (names[box['category_id']], box['bbox'])
                for box in document['annotations']
                if box['image_id'] == image['id']
            ]
    return found


def actions(out):
    return Counter(problem['action'] for problem in json.loads((out / 'problems.json').read_text()))


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in Path(folder).rglob('*')
        if path.is_file()
    }


class Trap:
    """Makes a folder if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)

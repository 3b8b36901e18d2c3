"""A training set with few defects, and the copy-paste augmentation that painting is set against."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mmcfm.data import checking, images, output, source
from mmcfm.data.formats import coco
from mmcfm.data.records import Box, Dataset, Photo

PARENT_CLASS = 'insulator'


def defects_of(photo: Photo) -> list[Box]:
    return [box for box in photo.boxes if box.label != PARENT_CLASS]


def read(file: Path) -> Dataset:
    return checking.check(source.read(file))


def write_subset(data: Path, out: Path, count: int) -> None:
    """`train` keeps the defect-free photos, and whole photos that hold `count` defects, shared
    between the classes.
    """
    train = read(data / 'train.json')
    quota = count // (len(train.classes) - 1)
    kept, held = [], Counter()
    for index in np.random.default_rng(0).permutation(len(train.photos)):
        photo = train.photos[index]
        total = held + Counter(box.label for box in defects_of(photo))
        if all(number <= quota for number in total.values()):
            kept, held = [*kept, photo], total
    shutil.copytree(data / 'images', out / 'images', dirs_exist_ok=True)
    shutil.copy(data / 'val.json', out)
    output.write_json(out / 'train.json', coco.document(train.classes, kept))


def write_copy_paste(few: Path, out: Path, *, copies: int, per_image: int, seed: int) -> None:
    """Paste real defect rectangles, mirrored and rescaled at random, inside insulator boxes."""
    train, rng = read(few / 'train.json'), np.random.default_rng(seed)
    patches = [
        (box.label, Image.fromarray(images.read_rgb(photo.path)).crop(box.xyxy))
        for photo in train.photos
        for box in defects_of(photo)
    ]
    made = []
    for photo in train.photos * copies:
        image, boxes = Image.fromarray(images.read_rgb(photo.path)), list(photo.boxes)
        carriers = [np.array(box.xyxy) for box in boxes if box.label == PARENT_CLASS]
        for _ in range(50 if carriers else 0):
            label, patch = patches[rng.integers(len(patches))]
            size = (np.array(patch.size) * rng.uniform(0.8, 1.25)).round().astype(int)
            carrier = carriers[rng.integers(len(carriers))]
            room = carrier[2:] - carrier[:2] - size
            corner = (carrier[:2] + rng.random(2) * room).round().astype(int)
            taken = (np.array(box.xyxy) for box in boxes if box.label != PARENT_CLASS)
            if room.min() < 0 or any(
                (corner < other[2:]).all() and (other[:2] < corner + size).all() for other in taken
            ):
                continue
            patch = patch.resize(tuple(size))
            image.paste(ImageOps.mirror(patch) if rng.random() < 0.5 else patch, tuple(corner))
            boxes.append(Box(label, (*corner.tolist(), *(corner + size).tolist())))
            if len(boxes) == len(photo.boxes) + per_image:
                break
        name = f'{len(made)}.jpg'
        output.write_bytes(out / 'images' / name, images.encode_jpeg(np.asarray(image)))
        made.append(replace(photo, name=name, boxes=boxes, notes=dict(source=photo.name)))
    output.write_json(out / 'annotations.json', coco.document(train.classes, made))

"""A sheet of 50 random painted defects, to count those that convince. Dots mark each box."""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from mmcfm.data import images, source
from mmcfm.data.boxes import centre_of, half_size_of

SIDE, COLUMNS, ROWS = 150, 10, 5

if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('made', type=Path, help='an output folder of `augment`')
    parser.add_argument('out', type=Path, help='a .png file')
    args = parser.parse_args()
    photos = source.read(args.made).photos
    painted = [(each, box) for each in photos for box in each.boxes if box.coco.get('painted')]
    sheet = Image.new('RGB', (COLUMNS * SIDE, ROWS * SIDE))
    for cell, at in enumerate(np.random.default_rng(0).permutation(len(painted))[: COLUMNS * ROWS]):
        photo, box = painted[at]
        centre, half = centre_of(box.xyxy), half_size_of(box.xyxy)
        reach = max(2 * half.max(), 20)
        view = images.decode(photo.path).image.crop((*centre - reach, *centre + reach))
        view = view.resize((SIDE, SIDE), Image.Resampling.BICUBIC)
        for signs in product((-1, 1), repeat=2):
            ImageDraw.Draw(view).circle(tuple(SIDE / 2 * (1 + half * signs / reach)), 1, 'lime')
        sheet.paste(view, (cell % COLUMNS * SIDE, cell // COLUMNS * SIDE))
    sheet.save(args.out)

"""Pictures with boxes, for the pages."""

import base64
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from mmcfm.data import images
from mmcfm.data.boxes import Xyxy, longer_side
from mmcfm.data.records import Box

_CARD = 480, 360


def whole(
    image: Image.Image,
    boxes: Sequence[Box],
    colours: dict[str, str],
    within_wh: tuple[int, int] = _CARD,
    *,
    enlarge: bool = True,
    names: Sequence[str] = (),
) -> Image.Image:
    """`names` are written over the boxes."""
    within = within_wh if enlarge else np.minimum(within_wh, image.size).tolist()
    return _window(image, (0, 0, *image.size), within, boxes, colours, names)


def around(
    image: Image.Image, box: Box, colours: dict[str, str], within_wh: tuple[int, int] = _CARD
) -> Image.Image:
    pad = max(0.2 * longer_side(box.xyxy), 30) * np.array([-1, -1, 1, 1])
    window = (box.xyxy + pad).clip(0, image.size * 2)
    return _window(image, tuple(window.tolist()), within_wh, [box], colours)


def _window(
    image: Image.Image,
    window: Xyxy,
    within_wh: Sequence[int],
    boxes: Sequence[Box],
    colours: dict[str, str],
    names: Sequence[str] = (),
) -> Image.Image:
    left, top, right, bottom = window
    scale = min(within_wh[0] / (right - left), within_wh[1] / (bottom - top))
    size = max(1, round((right - left) * scale)), max(1, round((bottom - top) * scale))
    image = image.resize(size, box=(left, top, right, bottom), reducing_gap=1)
    draw = ImageDraw.Draw(image)
    for at, box in enumerate(boxes):
        x1, y1, x2, y2 = ((np.array(box.xyxy) - (left, top) * 2) * scale).tolist()
        colour = colours.get(box.label, 'white')  # a marked spot that is of no class
        draw.rectangle((x1, y1, max(x1, x2), max(y1, y2)), outline=colour, width=2)
        if names:
            text = names[at].encode('ascii', 'ignore').decode()  # all that the built-in font has
            draw.text((x1, max(y1 - 12, 0)), text, colour)
    return image


def jpeg(picture: Image.Image) -> bytes:
    return images.encode_jpeg(np.asarray(picture), quality=85)


def data_url(picture: Image.Image) -> str:
    return f'data:image/jpeg;base64,{base64.b64encode(jpeg(picture)).decode()}'

"""The one image reader. It turns photos upright by their EXIF tag, as the hosts' loaders do."""

import hashlib
import io
import warnings
import zlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mmcfm.errors import UserError

SUFFIXES = {'.jpg', '.jpeg', '.png', '.bmp', '.tif', '.tiff', '.webp'}
_ORIENTATION_TAG = 0x0112

# Survey photos reach 100 megapixels, where Pillow warns. It still refuses past 178.
warnings.filterwarnings('ignore', category=Image.DecompressionBombWarning)


def _decode(path: Path, at_least_wh: tuple[int, int] | None) -> tuple[Image.Image, tuple[int, int]]:
    try:
        with Image.open(path) as image:
            width, height = image.size
            turned = image.getexif().get(_ORIENTATION_TAG) in (5, 6, 7, 8)
            if at_least_wh:
                image.draft(None, at_least_wh)
            upright = ImageOps.exif_transpose(image)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise UserError(f'{path}: not a readable image ({error})') from error
    return upright, (height, width) if turned else (width, height)


def checked_size(path: Path) -> tuple[int, int]:
    """The upright (width, height), after decoding the whole file at the cheapest scale."""
    return _decode(path, (1, 1))[1]


def read_rgb(path: Path, *, at_least_wh: tuple[int, int] | None = None) -> np.ndarray:
    """With `at_least_wh`, a JPEG may come at a half, a quarter or an eighth of its size."""
    image, _ = _decode(path, at_least_wh)
    if image.mode.startswith('I'):  # 16-bit grey, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.array(image if image.mode == 'RGB' else image.convert('RGB'))


def encode_jpeg(rgb: np.ndarray, *, quality: int = 95) -> bytes:
    """The file carries no metadata, so a photo's GPS position stays behind."""
    buffer = io.BytesIO()
    Image.fromarray(rgb).save(buffer, 'JPEG', quality=quality)
    return buffer.getvalue()


def encode_png(rgb: np.ndarray) -> bytes:
    """For images in which most pixels have to stay exactly as they were. No metadata either."""
    buffer = io.BytesIO()
    Image.fromarray(rgb).save(buffer, 'PNG', compress_type=zlib.Z_RLE)  # fast, and suits photos
    return buffer.getvalue()


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()

"""The one image reader. It turns photos upright by their EXIF tag, as the hosts' loaders do."""

import hashlib
import io
import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from mmcfm.data.orientation import upright_image, upright_size
from mmcfm.errors import UserError

SUFFIXES = {'.jpg', '.jpeg', '.png', '.bmp', '.tif', '.tiff', '.webp'}
MAX_MEGAPIXELS = 178  # where Pillow stops
_FORMATS = ('JPEG', 'PNG', 'BMP', 'TIFF', 'WEBP', 'GIF')  # others would start outside programs
_ORIENTATION_TAG = 0x0112

# Survey photos reach 100 megapixels, where Pillow warns.
warnings.filterwarnings('ignore', category=Image.DecompressionBombWarning)


class Unreadable(UserError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f'{self.path}: {self.cause}'


@dataclass(frozen=True)
class Decoded:
    image: Image.Image  # upright, in RGB
    size_wh: tuple[int, int]  # upright and whole, where `image` may be smaller
    orientation: int
    # The format to save it in if the hosts' OpenCV might see another picture in the file itself.
    resave_as: str | None


def decode(path: Path, at_least_wh: tuple[int, int] | None = None) -> Decoded:
    """With `at_least_wh`, a JPEG may come at a half, a quarter or an eighth of its size."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            kind, size_wh = image.format, image.size
            orientation = _orientation(image)
            if at_least_wh:
                image.draft(None, at_least_wh)
            image.load()
            if kind == 'TIFF':  # which Pillow turns as it loads
                upright, size_wh = _rgb(image), image.size
            else:
                upright = upright_image(_rgb(image), orientation)
                size_wh = upright_size(size_wh, orientation)
    except Image.DecompressionBombError as error:
        raise Unreadable(path, f'over the limit of {MAX_MEGAPIXELS} megapixels') from error
    except UnidentifiedImageError as error:
        raise Unreadable(path, 'not a readable image (empty, or of another kind)') from error
    except (OSError, SyntaxError, ValueError) as error:
        reason = getattr(error, 'strerror', None) or error
        raise Unreadable(path, f'not a readable image ({reason})') from error
    plain = kind in ('JPEG', 'MPO') or (orientation == 1 and image.mode in ('RGB', 'L'))
    return Decoded(upright, size_wh, orientation, None if plain else kind)


def _orientation(image: Image.Image) -> int:
    """From EXIF alone. Pillow would also take XMP's, which neither OpenCV nor a browser does."""
    if image.format == 'TIFF':
        exif = image.getexif()
    else:
        if image.format == 'PNG':  # its EXIF may follow the pixels
            image.load()
        exif = Image.Exif()
        try:
            exif.load(image.info.get('exif', b''))
        except (SyntaxError, ValueError):  # a damaged block, in a photo that is fine
            return 1
    return int(value) if (value := exif.get(_ORIENTATION_TAG, 1)) in range(1, 9) else 1


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode == 'F':
        raise ValueError('its pixels are floating-point numbers')
    if image.mode.startswith('I'):  # 16-bit grey, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image.info.pop('transparency', None)  # alpha is dropped, without a warning
    return image if image.mode == 'RGB' else image.convert('RGB')


def read_rgb(path: Path, *, at_least_wh: tuple[int, int] | None = None) -> np.ndarray:
    return np.array(decode(path, at_least_wh).image)


def encode_jpeg(rgb: np.ndarray, *, quality: int = 95) -> bytes:
    """The file carries no metadata, so a photo's GPS position stays behind."""
    return encode(rgb, 'JPEG', quality=quality)


def encode_png(rgb: np.ndarray) -> bytes:
    """For images in which most pixels have to stay exactly as they were. No metadata either."""
    return encode(rgb, 'PNG', compress_type=zlib.Z_RLE)  # fast, and suits photos


def encode(rgb: np.ndarray, kind: str, **options: object) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(rgb).save(buffer, kind, **options)
    return buffer.getvalue()


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()

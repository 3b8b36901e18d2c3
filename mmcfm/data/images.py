"""The one image reader. It turns photos upright by their EXIF tag, as OpenMMLab's loaders do."""

import hashlib
import io
import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from mmcfm.data import bit_depth, metadata
from mmcfm.data.orientation import upright_image, upright_size
from mmcfm.errors import UserError

SUFFIXES = {'.jpg', '.jpeg', '.jpe', '.jfif', '.mpo', '.png', '.bmp', '.tif', '.tiff', '.webp'}
UNREAD_SUFFIXES = {
    '.heic', '.heif', '.hif', '.avif', '.jxl', '.jp2', '.gif', '.ppm', '.pgm', '.exr', '.psd',
    '.dng', '.raw', '.cr2', '.cr3', '.nef', '.arw', '.raf', '.orf', '.rw2', '.iiq',
    '.mp4', '.mov', '.avi', '.mkv',
}  # fmt: skip
MAX_MEGAPIXELS = 178  # where Pillow stops
_FORMATS = ('JPEG', 'PNG', 'BMP', 'TIFF', 'WEBP', 'GIF')  # others would start outside programs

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
    # The format to save it in, if MMDetection's OpenCV might see another picture in the file,
    # or if its metadata cannot be cut out.
    resave_as: str | None
    position: tuple[float, float] | None
    taken_at: str | None


def decode(path: Path, at_least_wh: tuple[int, int] | None = None) -> Decoded:
    """With `at_least_wh`, a JPEG may come at a half, a quarter or an eighth of its size."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            kind, size_wh = image.format, image.size
            deep_colour = bit_depth.is_deep_colour(image)
            exif = _exif(image)
            orientation, position = _orientation(exif), metadata.position(exif)
            taken_at = metadata.taken_at(exif)
            if at_least_wh:
                image.draft(None, at_least_wh)
            image.load()
            upright = (
                bit_depth.to_8_bits(bit_depth.colour_values(path, image))
                if deep_colour
                else _rgb(image)
            )
            if kind == 'TIFF':  # which Pillow turns as it loads
                size_wh = image.size
            else:
                upright = upright_image(upright, orientation)
                size_wh = upright_size(size_wh, orientation)
    except MemoryError as error:  # no fault of the photo, so it is not skipped
        raise out_of_memory(path) from error
    except Image.DecompressionBombError as error:
        raise Unreadable(path, f'over the limit of {MAX_MEGAPIXELS} megapixels') from error
    except UnidentifiedImageError as error:
        raise Unreadable(path, 'not a readable image (empty, or of another kind)') from error
    except (OSError, SyntaxError, ValueError) as error:
        reason = getattr(error, 'strerror', None) or error
        raise Unreadable(path, f'not a readable image ({reason})') from error
    simple = kind != 'TIFF' and orientation == 1 and image.mode in ('RGB', 'L') and not deep_colour
    resave_as = None if simple or kind in ('JPEG', 'MPO') else kind
    return Decoded(upright, size_wh, orientation, resave_as, position, taken_at)


def out_of_memory(path: Path) -> UserError:
    return UserError(f'{path}: not enough memory for this photo; allow more, or shrink the photo')


def _exif(image: Image.Image) -> Image.Exif:
    """Pillow's own would take XMP's orientation too, which neither OpenCV nor a browser does."""
    if image.format == 'TIFF':
        return image.getexif()
    if image.format == 'PNG':  # its EXIF may follow the pixels
        image.load()
    exif = Image.Exif()
    try:
        exif.load(image.info.get('exif', b''))
    except (SyntaxError, ValueError):  # a damaged block, in a photo that is fine
        return Image.Exif()
    return exif


def _orientation(exif: Image.Exif) -> int:
    return int(value) if (value := exif.get(metadata.ORIENTATION_TAG, 1)) in range(1, 9) else 1


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode == 'F':
        raise ValueError('its pixels are floating-point numbers')
    if image.mode.startswith('I'):  # 16-bit grey, which `convert` would clip to white
        image = bit_depth.to_8_bits(np.asarray(image))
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

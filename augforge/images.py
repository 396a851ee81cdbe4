"""Image files to upright RGB arrays and back."""

import io
import warnings
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

MAX_PIXELS = 170_000_000
THUMBNAIL = 32
SUFFIXES = frozenset(
    {
        ".jpg",
        ".jpeg",
        ".jpe",
        ".jfif",
        ".mpo",
        ".png",
        ".webp",
        ".tif",
        ".tiff",
        ".bmp",
        ".gif",
        ".avif",
        ".ppm",
        ".pgm",
    }
)
# Pillow knows more formats, some of which it decodes by running other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM")

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is the limit


class UnreadableImage(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class Probe:
    """The upright size, the EXIF orientation and a grey thumbnail of a file that decodes."""

    width: int
    height: int
    orientation: int
    thumbnail: np.ndarray


def probe(data: bytes) -> Probe:
    try:
        image = _open(data)
        orientation = _orientation(image)
        width, height = image.size
        if orientation > 4 and image.format != "TIFF":  # Pillow turns a TIFF itself
            width, height = height, width
        image.draft("L", (THUMBNAIL, THUMBNAIL))  # a JPEG then decodes at an eighth of its size
        if orientation > 1:
            ImageOps.exif_transpose(image, in_place=True)
        grey = _flatten(image, "L").resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BOX)
    except Image.UnidentifiedImageError as error:
        raise UnreadableImage("the file is empty" if not data else "not an image in a known format") from error
    except Image.DecompressionBombError as error:
        raise UnreadableImage(f"larger than the limit of {MAX_PIXELS:,} pixels") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise UnreadableImage(f"damaged image ({error})") from error
    return Probe(width, height, orientation, np.asarray(grey))


def decode(data: bytes, alpha: bool = False) -> np.ndarray:
    image = _open(data)
    ImageOps.exif_transpose(image, in_place=True)
    return np.asarray(image.convert("RGBA") if alpha else _flatten(image, "RGB"))


def encode(image: np.ndarray, lossless: bool, quality: int = 95) -> bytes:
    suffix, settings = (".png", []) if lossless else (".jpg", [cv2.IMWRITE_JPEG_QUALITY, quality])
    done, data = cv2.imencode(suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR), settings)
    if not done:
        raise ValueError(f"an image of shape {image.shape} cannot be stored as {suffix}")
    return bytes(data.tobytes())


def is_lossless(data: bytes) -> bool:
    if data[8:12] == b"WEBP":
        at = 12
        while at < len(data) and data[at : at + 4] not in (b"VP8 ", b"VP8L"):
            size = int.from_bytes(data[at + 4 : at + 8], "little")
            at += 8 + size + size % 2
        return data[at : at + 4] == b"VP8L"
    return not data.startswith(b"\xff\xd8") and data[4:8] != b"ftyp"  # JPEG, AVIF


def portable(data: bytes) -> tuple[bytes, str]:
    """Bytes and a suffix that every trainer reads as the same upright picture, re-encoded only if need be."""
    image = _open(data)
    plain = image.mode in ("RGB", "L") and "transparency" not in image.info
    if not (plain and image.format in ("JPEG", "PNG") and _orientation(image) == 1):
        data = encode(decode(data), is_lossless(data))
    return data, ".png" if is_lossless(data) else ".jpg"


def _open(data: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(data), formats=_FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    return image


def _orientation(image: Image.Image) -> int:
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return int(orientation) if orientation in range(1, 9) else 1


def _flatten(image: Image.Image, mode: str) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow would clip 16 bits at 255, not scale them
        image = Image.fromarray(np.clip(np.rint(np.asarray(image) / 257), 0, 255).astype(np.uint8))
    elif image.mode == "F":
        raise ValueError("floating-point pixels have no fixed range; save it with 8 or 16 bits")
    elif image.has_transparency_data:  # on white, as a labelling tool shows it
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)

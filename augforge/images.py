"""Image files to upright RGB arrays and back."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import cv2
import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageOps

MAX_PIXELS = 170_000_000
MAX_SIDE = 32_766  # OpenCV warps no more
LARGE_PIXELS = 1_000_000
THUMBNAIL = 32
DRAFT = 3 * THUMBNAIL
GREY = 114  # the padding that detectors already learn to ignore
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
        ".heic",
        ".heif",
        ".hif",
        ".ppm",
        ".pgm",
    }
)
# Pillow knows more formats, some of which it decodes by running other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF", "PPM")
_HEAD = struct.Struct("<IIBB")

pi_heif.register_heif_opener()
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
    xmp_orientation: int = 1  # one that only XMP states, and that is not applied

    def to_bytes(self) -> bytes:
        return _HEAD.pack(self.width, self.height, self.orientation, self.xmp_orientation) + self.thumbnail.tobytes()

    @staticmethod
    def from_bytes(data: bytes) -> Probe:
        width, height, orientation, xmp_orientation = _HEAD.unpack_from(data)
        return Probe(
            width, height, orientation, np.ndarray((THUMBNAIL,) * 2, np.uint8, data, _HEAD.size), xmp_orientation
        )


@contextmanager
def reporting_damage(data: bytes) -> Iterator[None]:
    try:
        yield
    except UnreadableImage:
        raise
    except Image.UnidentifiedImageError as error:
        raise UnreadableImage("the file is empty" if not data else "not an image in a known format") from error
    except Image.DecompressionBombError as error:
        raise UnreadableImage(f"larger than the limit of {MAX_PIXELS:,} pixels") from error
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        raise UnreadableImage(f"damaged image ({error})") from error


def probe(data: bytes) -> Probe:
    with reporting_damage(data):
        image = open_image(data)
        orientation = _orientation(image)
        width, height = image.size
        if orientation > 4 and image.format != "TIFF":  # Pillow rotates a TIFF itself
            width, height = height, width
        xmp_orientation = image.info.get("xmp_orientation", 1)
        # A JPEG then decodes at down to an eighth of its size. Any smaller, and its blocks would alias the thumbnail,
        # so that a resized copy would not be recognised.
        drafted = image.draft("L", (DRAFT, DRAFT))
        if drafted and drafted[1][2:] != image.size:  # its last row or column is partly padding
            image = transposed(
                image.convert("L").resize((DRAFT, DRAFT), Image.Resampling.BICUBIC, drafted[1]), orientation
            )
        else:
            image = upright(image)
        grey = np.asarray(_flatten(image, "L"))
    return Probe(width, height, orientation, thumbnail(grey), xmp_orientation)


def thumbnail(image: np.ndarray) -> np.ndarray:
    """The small grey copy of an RGB or grey image by which near-duplicates are found."""
    grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.resize(grey, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA))


def decode(data: bytes, alpha: bool = False) -> np.ndarray:
    image = open_image(data)
    if not alpha and _is_large_plain_jpeg(image, data):
        # The same decoder, but straight into the array. Pillow's copies take twice as long as the decoding.
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
        if pixels is not None:
            return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, pixels)
    image = upright(image)
    return np.asarray(image.convert("RGBA") if alpha else _flatten(image, "RGB"))


def decode_small(data: bytes, side: int) -> np.ndarray:
    """For a picture that will be shrunk to `side`. A JPEG then decodes at down to an eighth of its size."""
    image = open_image(data)
    image.draft(None, (side, side))
    return np.asarray(_flatten(upright(image), "RGB"))


def _is_large_plain_jpeg(image: Image.Image, data: bytes) -> bool:
    whole = data.endswith(b"\xff\xd9")  # OpenCV would fill in what a truncated file lacks
    large = image.width * image.height >= LARGE_PIXELS
    return whole and large and (image.format, image.mode, _orientation(image)) == ("JPEG", "RGB", 1)


def reencode(data: bytes, orientation: int = 1) -> bytes:
    """The upright picture, rotated further by `orientation`, as a JPEG or PNG that has no tags."""
    with reporting_damage(data):
        image = transposed(upright(open_image(data)), orientation)
        alpha = image.has_transparency_data
        return save(image.convert("RGBA" if alpha else "RGB"), alpha or is_lossless(data))


def save(image: Image.Image, lossless: bool) -> bytes:
    buffer = io.BytesIO()
    image.info = {}
    if lossless:
        image.save(buffer, "PNG", compress_level=1)
    else:
        image.save(buffer, "JPEG", quality=95, subsampling=0)
    return buffer.getvalue()


def encode(image: np.ndarray, lossless: bool, quality: int = 95) -> bytes:
    suffix, settings = (".png", []) if lossless else (".jpg", [cv2.IMWRITE_JPEG_QUALITY, quality])
    done, data = cv2.imencode(suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR), settings)
    if not done:
        raise ValueError(f"an image of shape {image.shape} cannot be stored as {suffix}")
    return bytes(data.tobytes())


def painted_grey(image: np.ndarray, hide: np.ndarray, spare: np.ndarray) -> np.ndarray:
    """A copy in which the `hide` boxes are grey, but for what lies in the `spare` ones. Both are xyxy."""
    hidden = np.zeros(image.shape[:2], bool)
    for boxes, value in ((hide, True), (spare, False)):
        for left, top, right, bottom in boxes.clip(min=0).round().astype(int):
            hidden[top:bottom, left:right] = value
    return np.where(hidden[..., None], np.uint8(GREY), image)


def is_heif_or_avif(data: bytes) -> bool:
    return data[4:8] == b"ftyp"


def is_lossless(data: bytes) -> bool:
    if data[8:12] == b"WEBP":
        at = 12
        while at < len(data) and data[at : at + 4] not in (b"VP8 ", b"VP8L"):
            size = int.from_bytes(data[at + 4 : at + 8], "little")
            at += 8 + size + size % 2
        return data[at : at + 4] == b"VP8L"
    return not data.startswith(b"\xff\xd8") and not is_heif_or_avif(data)


def portable(data: bytes) -> tuple[bytes, str]:
    """Bytes and a suffix that every trainer reads as the same upright picture, re-encoded only if need be."""
    image = open_image(data)
    plain = image.mode in ("RGB", "L") and not image.info.keys() & {"transparency", "xmp_orientation"}
    if not (plain and image.format in ("JPEG", "PNG") and _orientation(image) == 1):
        data = encode(decode(data), is_lossless(data))
    return data, ".png" if is_lossless(data) else ".jpg"


def open_image(data: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(data), formats=_FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if max(image.size) > MAX_SIDE:
        raise UnreadableImage(
            f"{image.width:,}x{image.height:,} is past the limit of {MAX_SIDE:,} pixels a side. Cut it up or shrink it"
        )
    _set_xmp_orientation_aside(image)
    return image


def upright(image: Image.Image) -> Image.Image:
    if _orientation(image) > 1:
        ImageOps.exif_transpose(image, in_place=True)
    return image


def transposed(image: Image.Image, orientation: int) -> Image.Image:
    """A picture that has no orientation of its own, as this EXIF orientation shows it."""
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return upright(image)


def _set_xmp_orientation_aside(image: Image.Image) -> None:
    """Pillow takes an orientation from XMP if EXIF has none. Browsers, OpenCV and so labelling tools do not."""
    stated = _orientation(image)
    xmp = [image.info.pop(key, None) for key in ("xmp", "XML:com.adobe.xmp")]
    getattr(image, "tag_v2", {}).pop(ExifTags.Base.XMLPacket, None)  # Pillow would look for it in `info` again
    if stated == 1 or not any(xmp):
        return
    without_xmp = Image.new("1", (1, 1))
    without_xmp.info = image.info
    if ExifTags.Base.Orientation not in getattr(image, "tag_v2", without_xmp.getexif()):
        del image.getexif()[ExifTags.Base.Orientation]
        image.info["xmp_orientation"] = stated
        if tags := getattr(image, "tag_v2", None):  # Pillow 13 has swapped a TIFF's sides already
            image._size = tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength]


def _orientation(image: Image.Image) -> int:
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return int(orientation) if orientation in range(1, 9) else 1


def _flatten(image: Image.Image, mode: str) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow would clip 16 bits at 255, not scale them
        image = Image.fromarray(np.clip(np.rint(np.asarray(image) / 257), 0, 255).astype(np.uint8))
    elif image.mode == "F":
        raise ValueError("floating-point pixels have no fixed range")
    elif image.has_transparency_data:  # on white, as a labelling tool shows it
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)

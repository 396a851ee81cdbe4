"""Images of more than 8 bits. A 12-bit or thermal camera fills a small part of 16, so the data must give the range."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image

from augforge.images import UnreadableImage, open_image, reporting_damage, save, transposed, upright

PNG = b"\x89PNG"
FULL = 65535


class ValueRange(NamedTuple):
    low: float
    high: float
    is_float: bool


def deep_pixels(data: bytes) -> np.ndarray | None:
    """The upright grey, RGB or RGBA values of an image that has more than 8 bits a channel, or else None."""
    is_tiff = data.startswith((b"II", b"MM"))
    if not (is_tiff or data.startswith(b"P") or (data.startswith(PNG) and data[24:25] == b"\x10")):
        return None
    with reporting_damage(data):
        image = open_image(data)
        if image.mode.startswith(("I", "F")):
            return np.asarray(upright(image))
        tags = image.getexif()
        if not (data.startswith(PNG) or np.max(tags.get(ExifTags.Base.BitsPerSample, 8)) > 8):
            return None
        # Pillow keeps only the top 8 bits of colour. OpenCV rotates a TIFF, but not a PNG.
        orientation = 1 if is_tiff else tags.get(ExifTags.Base.Orientation, 1)
        image.load()
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise UnreadableImage("its 16-bit colour cannot be decoded")
    channels = [Image.fromarray(each) for each in cv2.split(pixels)]
    return np.dstack([np.asarray(transposed(each, orientation)) for each in channels[2::-1] + channels[3:]])


def value_range(pixels: np.ndarray) -> ValueRange | None:
    """The darkest and brightest values, leaving out dead pixels and the fill around a picture."""
    values = _colour(pixels).astype(np.float32)
    finite = np.isfinite(values)
    values = cv2.medianBlur(np.where(finite, values, 0), 3)
    values = values[finite & (values != 0) & (values != FULL)]
    return ValueRange(float(values.min()), float(values.max()), pixels.dtype.kind == "f") if values.size else None


def common_range(ranges: Iterable[ValueRange | None]) -> tuple[float, float]:
    """One range for all images, so that one value is one grey in each. Data that fills 16 bits keeps their range."""
    if not (found := [each for each in ranges if each]):
        return 0, FULL
    low, high = min(each.low for each in found), max(each.high for each in found)
    if not any(each.is_float for each in found) and low >= 0 and high <= FULL and high - low > FULL / 2:
        return 0, FULL
    # Rounded as it is shown, so that `pixel_range` with the same numbers gives the same pixels.
    low, high = float(f"{low:g}"), float(f"{high:g}")
    return (low, high) if low < high else (min(low, 0), max(high, 0))


def to_png(pixels: np.ndarray, low: float, high: float) -> bytes:
    scaled = (np.nan_to_num(_colour(pixels).astype(np.float32), nan=low).clip(low, high) - low) * (255 / (high - low))
    if pixels.ndim == 3 and pixels.shape[2] == 4:
        scaled = np.dstack([scaled, pixels[..., 3] / 257])
    return save(Image.fromarray(np.rint(scaled).astype(np.uint8)), lossless=True)


def _colour(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.ndim == 2 else pixels[..., :3]

"""Parts of images: objects, patches of background, or the whole frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import cv2
import numpy as np

from augforge.boxes import Boxes
from augforge.data.records import Record
from augforge.images import THUMBNAIL, decode, encode
from augforge.seeds import derive_seed

MIN_SIDE = 4  # px; less shows nothing
TRIES = 30
BLANK = 3  # grey level of the fill that a rotation leaves


@dataclass(frozen=True, slots=True)
class Crop:
    record: Record
    box: tuple[int, int, int, int] | None
    label: int

    @property
    def key(self) -> list[object]:
        return [self.record.digest, self.box, self.label]


def worth_cropping(boxes: Boxes) -> Boxes:
    """Single objects that are large enough to show something."""
    single = boxes.without_crowd()
    return single[single.sizes.min(axis=1) >= MIN_SIDE]


def object_crops(records: Sequence[Record]) -> list[Crop]:
    crops = []
    for record in records:
        if record.boxes:
            boxes = worth_cropping(record.boxes)
            windows = map(tuple, boxes.windows(record.width, record.height).tolist())
            crops += [Crop(record, *pair) for pair in zip(windows, boxes.labels.tolist(), strict=True)]
    return crops


def background_crops(record: Record, label: int) -> list[Crop]:
    """One for each object, of its size, so that size tells nothing; clear of all objects and of blank borders."""
    rng = np.random.default_rng(derive_seed("background", record.digest))
    frame, crops = np.array([record.width, record.height]), []
    for crop in object_crops([record]):
        assert crop.box and record.boxes and record.thumbnail is not None
        size = np.subtract(crop.box[2:], crop.box[:2])
        for start in rng.integers(0, frame - size + 1, (TRIES, 2)):
            end, taken = start + size, record.boxes.xyxy
            (left, top), (right, bottom) = start * THUMBNAIL // frame, -(-end * THUMBNAIL // frame)
            blank = (record.thumbnail[top:bottom, left:right] < BLANK).mean() > 0.25
            if not blank and not ((start < taken[:, 2:]) & (end > taken[:, :2])).all(axis=1).any():
                crops.append(Crop(record, (int(start[0]), int(start[1]), int(end[0]), int(end[1])), label))
                break
    return crops


def crop_pixels(crops: Sequence[Crop]) -> Iterator[np.ndarray]:
    for record, chosen in groupby(crops, lambda crop: crop.record):
        image = decode(record.read())
        for crop in chosen:
            left, top, right, bottom = crop.box or (0, 0, None, None)
            yield image[top:bottom, left:right]


def read_crops(crops: Sequence[Crop], side: int | None = None) -> Iterator[bytes]:
    """Encoded, which is how features are cached. Whole frames keep their bytes."""
    if side:
        squeezed = (cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA) for pixels in crop_pixels(crops))
        return (encode(pixels, lossless=False) for pixels in squeezed)  # as JPEG, like a sampler's outputs
    if all(crop.box is None for crop in crops):
        return (crop.record.read() for crop in crops)
    return (encode(pixels, lossless=True) for pixels in crop_pixels(crops))

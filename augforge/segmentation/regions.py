"""Cut an object out with its surroundings."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from augforge.boxes import Boxes

MAX_SIDE = 384  # px
CONTEXT = 0.2  # of the box, on each side
MAX_SHARED = 0.1  # of a neighbour's polygon, that may lie in an object's own


class ObjectRegion(NamedTuple):
    """What a segmenter is given: an object with its surroundings. `box` and the `others` are integer xyxy in it."""

    image: np.ndarray
    box: np.ndarray
    others: np.ndarray


def inside(picture: np.ndarray, box: np.ndarray) -> np.ndarray:
    return picture[box[1] : box[3], box[0] : box[2]]


def region_window(image: np.ndarray, boxes: Boxes, index: int) -> tuple[np.ndarray, np.ndarray]:
    """An object's surroundings as integer xyxy, and the factors by which they are shrunk."""
    box = boxes.xyxy[index]
    margin = np.maximum(CONTEXT * (box[2:] - box[:2]), 4)
    window = np.maximum([*box[:2] - margin, *box[2:] + margin], 0).round().astype(int)
    size = inside(image, window).shape[1::-1]
    return window, np.divide(_limited(size), size)


def region_of(image: np.ndarray, boxes: Boxes, index: int) -> ObjectRegion:
    window, scale = region_window(image, boxes, index)
    origin = np.tile(window[:2], 2)
    moved = ((boxes.xyxy - origin) * np.tile(scale, 2)).round().astype(int)
    part = at_region_size(inside(image, window))
    near = ((moved[:, :2] < part.shape[1::-1]) & (moved[:, 2:] > 0)).all(axis=1)
    others = [other for other in np.flatnonzero(near).tolist() if other != index]
    if boxes.polygons is not None and not boxes.column("oriented")[index]:
        others = [other for other in others if not _are_apart(boxes.polygons[index], boxes.polygons[other])]
    return ObjectRegion(part, moved[index], moved[others])


def _are_apart(own: Any, other: Any) -> bool:
    """Two polygons show it even where their boxes overlap."""
    return bool(own and other and own.buffer(0).intersection(other.buffer(0)).area <= MAX_SHARED * other.area)


def _limited(size: tuple[int, ...]) -> list[int]:
    return [max(1, round(side * min(1, MAX_SIDE / max(size)))) for side in size]


def at_region_size(image: np.ndarray) -> np.ndarray:
    return np.asarray(cv2.resize(image, _limited(image.shape[1::-1]), interpolation=cv2.INTER_AREA))

"""Which pixels of a crop are the object, and whether to trust the answer."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

FULL, NEARLY_EMPTY = 0.95, 0.1  # of the box
MAIN_PART = 0.85  # of the mask
SPAN = 0.6  # of the box, each way
NEIGHBOUR = 0.3  # of another object's box, which an outline can cross without taking any of that object
BOX_NEIGHBOUR = 0.1
GRABCUT_SIDE = 96
SOFT_EDGE = 0.15  # of the way from a box's edge to its middle


class Crop(NamedTuple):
    """An object with its surroundings. `box` and the `others` are whole-pixel xyxy within the crop."""

    image: np.ndarray
    box: np.ndarray
    others: np.ndarray


def inside(picture: np.ndarray, box: np.ndarray) -> np.ndarray:
    return picture[box[1] : box[3], box[0] : box[2]]


def box_masks(crops: Sequence[Crop]) -> Iterator[np.ndarray]:
    """The whole box, with round corners and soft edges."""
    for crop in crops:
        mask = np.zeros(crop.image.shape[:2], np.float32)
        down, across = (np.abs(np.linspace(-1, 1, side + 2)[1:-1]) ** 5 for side in inside(mask, crop.box).shape)
        inside(mask, crop.box)[:] = np.clip((1.05 - (down[:, None] + across) ** 0.2) / SOFT_EDGE, 0, 1)
        yield mask


def grabcut_masks(crops: Sequence[Crop]) -> Iterator[np.ndarray]:
    for crop in crops:
        height, width = crop.image.shape[:2]
        small = cv2.resize(crop.image, (GRABCUT_SIDE, GRABCUT_SIDE), interpolation=cv2.INTER_AREA)
        box = np.clip(crop.box * GRABCUT_SIDE // (width, height, width, height), 1, GRABCUT_SIDE - 1)
        verdicts = np.full(small.shape[:2], cv2.GC_BGD, np.uint8)
        inside(verdicts, box)[:] = cv2.GC_PR_FGD
        if verdicts.any():
            cv2.setRNGSeed(0)  # it starts from k-means
            cv2.grabCut(small, verdicts, None, None, None, 3, cv2.GC_INIT_WITH_MASK)
        yield cv2.resize(cv2.GaussianBlur((verdicts == cv2.GC_PR_FGD).astype(np.float32), (3, 3), 0), (width, height))


def tidied(mask: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Within the box, and without crumbs."""
    kept = np.zeros_like(mask)
    inside(kept, box)[:] = inside(mask, box)
    return np.asarray(kept * large_parts(kept > 0.5))


def large_parts(solid: np.ndarray) -> np.ndarray:
    """1 on them and their rims, and 0 on crumbs, which would stretch a pasted object's box."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats(solid.view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    large = np.append(False, areas > min(0.05 * areas.sum(), areas.max(initial=0) / 2))
    return np.asarray(cv2.dilate(large[parts].view(np.uint8), np.ones((3, 3), np.uint8)))


def fault_of(mask: np.ndarray, crop: Crop, outlined: bool) -> str | None:
    solid = (inside(mask, crop.box) > 0.5).view(np.uint8)
    if outlined and solid.mean() > FULL:
        return "fills the box"
    if solid.mean() < NEARLY_EMPTY:
        return "nearly empty"
    areas = cv2.connectedComponentsWithStats(solid)[2][1:, cv2.CC_STAT_AREA]
    if areas.max() < MAIN_PART * areas.sum():
        return "falls apart"
    if min(solid.any(axis=0).mean(), solid.any(axis=1).mean()) < SPAN:
        return "only a part"
    limit = NEIGHBOUR if outlined else BOX_NEIGHBOUR
    for other in crop.others:
        if inside(mask, np.maximum(other, 0)).sum() > limit * (other[2:] - other[:2]).prod():
            return "holds another object"  # which would be pasted without its box
    return None

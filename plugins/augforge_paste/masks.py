"""Segment an object within its box, and reject masks that cannot be right."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

FULL, NEARLY_EMPTY = 0.95, 0.1  # of the box
MIN_MAIN_COMPONENT = 0.85  # of the mask
MIN_SPAN = 0.6  # of the box, each way
MAX_NEIGHBOUR_COVER = 0.3  # of another object's box, which a mask can cross without taking any of that object
MAX_NEIGHBOUR_COVER_FOR_BOXES = 0.1
FILLS_THE_BOX = "fills the box"
GRABCUT_SIDE = 96
SOFT_EDGE = 0.15  # of the way from a box's edge to its middle


class ObjectRegion(NamedTuple):
    """What a segmenter is given: an object with its surroundings. `box` and the `others` are integer xyxy in it."""

    image: np.ndarray
    box: np.ndarray
    others: np.ndarray


def inside(picture: np.ndarray, box: np.ndarray) -> np.ndarray:
    return picture[box[1] : box[3], box[0] : box[2]]


def box_masks(regions: Sequence[ObjectRegion]) -> Iterator[np.ndarray]:
    """The whole box, with round corners and soft edges."""
    for region in regions:
        mask = np.zeros(region.image.shape[:2], np.float32)
        down, across = (np.abs(np.linspace(-1, 1, side + 2)[1:-1]) ** 5 for side in inside(mask, region.box).shape)
        inside(mask, region.box)[:] = np.clip((1.05 - (down[:, None] + across) ** 0.2) / SOFT_EDGE, 0, 1)
        yield mask


def grabcut_masks(regions: Sequence[ObjectRegion]) -> Iterator[np.ndarray]:
    for region in regions:
        height, width = region.image.shape[:2]
        small = cv2.resize(region.image, (GRABCUT_SIDE, GRABCUT_SIDE), interpolation=cv2.INTER_AREA)
        box = np.clip(region.box * GRABCUT_SIDE // (width, height, width, height), 1, GRABCUT_SIDE - 1)
        trimap = np.full(small.shape[:2], cv2.GC_BGD, np.uint8)
        inside(trimap, box)[:] = cv2.GC_PR_FGD
        if trimap.any():
            cv2.setRNGSeed(0)  # it starts from k-means
            cv2.grabCut(small, trimap, None, None, None, 3, cv2.GC_INIT_WITH_MASK)
        yield cv2.resize(cv2.GaussianBlur((trimap == cv2.GC_PR_FGD).astype(np.float32), (3, 3), 0), (width, height))


def clean_mask(mask: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Within the box, and without small components."""
    kept = np.zeros_like(mask)
    inside(kept, box)[:] = inside(mask, box)
    return np.asarray(kept * large_components(kept > 0.5))


def large_components(solid: np.ndarray) -> np.ndarray:
    """1 on large connected components and their rims, and 0 on specks, which would stretch a pasted object's box."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats(solid.view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    large = np.append(False, areas > min(0.05 * areas.sum(), areas.max(initial=0) / 2))
    return np.asarray(cv2.dilate(large[parts].view(np.uint8), np.ones((3, 3), np.uint8)))


def fault_of(mask: np.ndarray, region: ObjectRegion, segmented: bool, room: float = 1) -> str | None:
    """`room` is the share of the box that the object can fill, which is small for a slanting oriented box."""
    solid = (inside(mask, region.box) > 0.5).view(np.uint8)
    if segmented and solid.mean() > FULL:
        return FILLS_THE_BOX
    if solid.mean() < NEARLY_EMPTY * room:
        return "nearly empty"
    areas = cv2.connectedComponentsWithStats(solid)[2][1:, cv2.CC_STAT_AREA]
    if areas.max() < MIN_MAIN_COMPONENT * areas.sum():
        return "falls apart"
    if min(solid.any(axis=0).mean(), solid.any(axis=1).mean()) < MIN_SPAN:
        return "only a part"
    return neighbour_fault(mask, region, segmented)


def neighbour_fault(mask: np.ndarray, region: ObjectRegion, segmented: bool) -> str | None:
    limit = MAX_NEIGHBOUR_COVER if segmented else MAX_NEIGHBOUR_COVER_FOR_BOXES
    for other in region.others:
        if inside(mask, np.maximum(other, 0)).sum() > limit * (other[2:] - other[:2]).prod():
            return "holds another object"  # which would be pasted without its box
    return None

"""Reject masks that cannot be right."""

import cv2
import numpy as np

from augforge.plugin import ObjectRegion, inside, mask_span

FULL, NEARLY_EMPTY = 0.95, 0.1  # of the box
MIN_MAIN_COMPONENT = 0.85  # of the mask
MIN_SPAN = 0.6  # of the box, each way
MAX_NEIGHBOUR_COVER = 0.3  # of another object's box, which a mask can cross without taking any of that object
MAX_NEIGHBOUR_COVER_FOR_BOXES = 0.1
FILLS_THE_BOX = "fills the box"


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
    if mask_span(solid) < MIN_SPAN:
        return "only a part"
    return neighbour_fault(mask, region, segmented)


def neighbour_fault(mask: np.ndarray, region: ObjectRegion, segmented: bool) -> str | None:
    limit = MAX_NEIGHBOUR_COVER if segmented else MAX_NEIGHBOUR_COVER_FOR_BOXES
    for other in region.others:
        if inside(mask, np.maximum(other, 0)).sum() > limit * (other[2:] - other[:2]).prod():
            return "holds another object"  # which would be pasted without its box
    return None

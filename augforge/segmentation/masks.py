"""Segment an object within its box."""

from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from augforge.segmentation.regions import ObjectRegion, inside
from augforge.segmentation.sam import Sam

MaskMethod = Literal["sam", "grabcut", "box"]
MASK_SECONDS = {"sam": 0.33, "grabcut": 0.05, "box": 0.002}
GRABCUT_SIDE = 96
SOFT_EDGE = 0.15  # of the way from a box's edge to its middle


class Segmenter:
    """Gives a region a soft mask of its own size, from 0 to 1."""

    def __init__(self, method: MaskMethod, device: str = "cpu") -> None:
        self.method, self.device = method, device

    @cached_property
    def _sam(self) -> Sam:
        return Sam(self.device)

    def __call__(self, region: ObjectRegion) -> np.ndarray:
        if self.method == "sam":
            return self._sam.mask(region)
        return _grabcut_mask(region) if self.method == "grabcut" else _box_mask(region)


def _box_mask(region: ObjectRegion) -> np.ndarray:
    """The whole box, with round corners and soft edges."""
    mask = np.zeros(region.image.shape[:2], np.float32)
    down, across = (np.abs(np.linspace(-1, 1, side + 2)[1:-1]) ** 5 for side in inside(mask, region.box).shape)
    inside(mask, region.box)[:] = np.clip((1.05 - (down[:, None] + across) ** 0.2) / SOFT_EDGE, 0, 1)
    return mask


def _grabcut_mask(region: ObjectRegion) -> np.ndarray:
    height, width = region.image.shape[:2]
    small = cv2.resize(region.image, (GRABCUT_SIDE, GRABCUT_SIDE), interpolation=cv2.INTER_AREA)
    box = np.clip(region.box * GRABCUT_SIDE // (width, height, width, height), 1, GRABCUT_SIDE - 1)
    trimap = np.full(small.shape[:2], cv2.GC_BGD, np.uint8)
    inside(trimap, box)[:] = cv2.GC_PR_FGD
    if trimap.any():
        cv2.setRNGSeed(0)  # it starts from k-means
        cv2.grabCut(small, trimap, None, None, None, 3, cv2.GC_INIT_WITH_MASK)
    soft = cv2.GaussianBlur((trimap == cv2.GC_PR_FGD).astype(np.float32), (3, 3), 0)
    return np.asarray(cv2.resize(soft, (width, height)))


def clean_mask(mask: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Within the box, and without small components."""
    kept = np.zeros_like(mask)
    inside(kept, box)[:] = inside(mask, box)
    return np.asarray(kept * large_components(kept > 0.5))


def mask_span(solid: np.ndarray) -> float:
    """The smaller of the shares of its rows and of its columns that a mask reaches."""
    return float(min(solid.any(axis=0).mean(), solid.any(axis=1).mean())) if solid.size else 0


def large_components(solid: np.ndarray) -> np.ndarray:
    """1 on large connected components and their rims, and 0 on specks, which would stretch a pasted object's box."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats(solid.view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    large = np.append(False, areas > min(0.05 * areas.sum(), areas.max(initial=0) / 2))
    return np.asarray(cv2.dilate(large[parts].view(np.uint8), np.ones((3, 3), np.uint8)))

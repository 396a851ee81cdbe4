"""Lift the objects out of a frame, and put them back once the rest has been translated.

The networks never see them, so they can neither erase one nor leave a halo of the old background around it.
"""

import cv2
import numpy as np

from augforge.plugin import (
    Boxes,
    Segmenter,
    clean_mask,
    inside,
    mask_of,
    mask_span,
    region_of,
    region_window,
    survival_score,
)
from augforge_gan.images import resized

MIN_SEGMENTED_SIDE = 12  # px; a smaller object keeps its whole box
MIN_SPAN, MIN_FILL = 0.4, 0.03  # of its box. With a smaller mask the object keeps its whole box too
RIM = 0.0125  # of the frame's longer side: an object's shadow, and any edge that its mask missed
FILL_SIDE, MOST_LIGHT_CELLS = 192, 12
DARK = 10  # grey levels, added to each light so that black surroundings divide safely
LEAST_GAIN, MOST_GAIN = 0.5, 1.2
# Tried in turn for an object that is hard to see: its contrast, and the haze over the new background near it.
REMEDIES = ((1.0, 0.0), (1.15, 0.4), (1.3, 0.65), (1.5, 0.85), (1.7, 1.0))
MARGIN = 0.01  # over the least survival score, for what JPEG takes


def object_mask(image: np.ndarray, boxes: Boxes, segmenter: Segmenter) -> np.ndarray:
    """(H, W), from 0 to 1: each object's own polygon, or else the segmenter's mask."""
    height, width = image.shape[:2]
    mask, whole_box = np.zeros((height, width), np.float32), Segmenter("box")
    for index, (crowd, segmented) in enumerate(zip(boxes.column("crowd"), boxes.segmented, strict=True)):
        if segmented:
            mask[mask_of(boxes.column("polygons")[index], width, height)] = 1
            continue
        region, found = region_of(image, boxes[index], 0), None
        if not crowd and boxes.sizes[index].min() >= MIN_SEGMENTED_SIDE:
            found = clean_mask(segmenter(region), region.box)
        if found is None or not _holds_object(inside(found, region.box) > 0.5):
            found = whole_box(region)
        window = inside(mask, region_window(image, boxes, index)[0])
        np.maximum(window, cv2.resize(found, window.shape[::-1]), out=window)
    return mask


def _holds_object(solid: np.ndarray) -> bool:
    return mask_span(solid) >= MIN_SPAN and solid.mean() >= MIN_FILL


def without_objects(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The objects and their rims are inpainted."""
    height, width = mask.shape
    hole = cv2.distanceTransform((mask < 0.1).view(np.uint8), cv2.DIST_L2, 3) <= RIM * max(height, width)
    size = [max(1, round(side * min(1, FILL_SIDE / max(height, width)))) for side in (width, height)]
    small_hole = resized(hole.astype(np.float32), *size) > 0.25
    filled = cv2.inpaint(resized(image, *size), small_hole.view(np.uint8), 3, cv2.INPAINT_TELEA)
    return np.where(hole[..., None], cv2.resize(filled, (width, height)), image)


def _light(image: np.ndarray, boxes: Boxes) -> np.ndarray:
    """Smooth across the largest object, or the background's shapes would be printed on it."""
    cells = np.clip(2 * np.divide(image.shape[1::-1], boxes.sizes.max(axis=0) + 1), 1, MOST_LIGHT_CELLS).astype(int)
    return cv2.resize(
        cv2.resize(image, cells.tolist(), interpolation=cv2.INTER_AREA).astype(np.float32), image.shape[1::-1]
    )


def with_objects(
    source: np.ndarray, boxes: Boxes, mask: np.ndarray, before: np.ndarray, after: np.ndarray, survival: float
) -> np.ndarray:
    """`after` with the objects and their shadows in its light. `before` is the source without them."""
    old_light, new_light = _light(before, boxes), _light(after, boxes)
    gain = (new_light + DARK) / (old_light + DARK)
    strongest = gain.max(axis=2, keepdims=True)
    detail = (source - old_light) * gain * (strongest.clip(LEAST_GAIN, MOST_GAIN) / strongest)
    darker = (source.astype(np.float32) - before).mean(axis=2) * (1 - mask)
    shadow = 1 + np.minimum(cv2.GaussianBlur(darker, (0, 0), 1.5), 0) / (old_light.mean(axis=2) + DARK)
    remedies = np.zeros(len(boxes), int)
    while True:
        contrast, haze = (_spread(boxes, values, mask.shape) for values in np.array(REMEDIES)[remedies].T)
        background = (after + haze * (new_light - after)) * shadow.clip(0)[..., None]
        objects = new_light + np.maximum(contrast, 1) * detail
        image = (background + mask[..., None] * (objects - background)).round().clip(0, 255).astype(np.uint8)
        faint = np.array([survival_score(source, image, box) < survival + MARGIN for box in boxes.xyxy])
        if not (faint := faint & (remedies < len(REMEDIES) - 1)).any():
            return np.asarray(image)
        remedies += faint


def _spread(boxes: Boxes, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(H, W, 1): each box's value, which falls away over a quarter of the frame so that it outlines nothing."""
    side, margin = 32, 3
    grid = np.zeros((side, side), np.float32)
    cells = boxes.xyxy / np.tile(shape[::-1], 2) * side + (-margin, -margin, margin + 1, margin + 1)
    for index in np.argsort(values).tolist():
        inside(grid, cells[index].clip(0).astype(int))[:] = values[index]
    return cv2.resize(cv2.GaussianBlur(grid, (0, 0), 2), shape[::-1])[..., None]

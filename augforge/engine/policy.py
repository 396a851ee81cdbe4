"""The one box policy, and the checks on what a plugin returns."""

from dataclasses import dataclass

import numpy as np

from augforge.boxes import Boxes
from augforge.recipe.schema import BoxPolicy
from augforge.sample import Sample

WHOLE = 0.9999


@dataclass(frozen=True, slots=True)
class Ruling:
    boxes: Boxes | None
    clipped: int = 0
    dropped: int = 0


def judge(before: Boxes | None, after: Boxes | None, policy: BoxPolicy) -> Ruling | None:
    """The boxes to keep, or None if the draw must be made again."""
    if after is None or not (before or after):
        return Ruling(after)
    sides = after.sizes.min(axis=1)
    # A box that was tiny in the source is the user's label, not a remnant, until something shrinks it.
    given = dict(zip(before.ids.tolist(), before.sizes.min(axis=1).tolist(), strict=True)) if before else {}
    floor = np.array([min(policy.min_size, given.get(key, np.inf) - 1e-3) for key in after.ids.tolist()])
    keep = (after.visible >= policy.min_visible) & (sides >= floor) & (sides > 0)
    if not keep.all():
        if (sides[~keep] >= policy.plain_size).any():
            return None  # that object would show without a box
        after = after[keep]
    if before and not after:
        return None
    return Ruling(after, int((after.visible < WHOLE).sum()), len(given.keys() - set(after.ids.tolist())))


def validated(result: object, given: Sample | None, class_count: int) -> Sample:
    """A step's result, clipped to its image. Raises ValueError for one that would corrupt the dataset.

    A sampler is given nothing.
    """
    if not isinstance(result, Sample):
        raise ValueError(f"it must return a Sample, not {type(result).__name__}")
    image, boxes = result.image, result.boxes
    if not isinstance(image, np.ndarray):
        raise ValueError(f"image must be a numpy array, not {type(image).__name__}")
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise ValueError(f"image must be uint8 of shape (H, W, 3), not {image.dtype} of shape {image.shape}")
    if given and given.label is not None and result.label is None:
        raise ValueError("it lost the image's label")
    if result.label is not None and not 0 <= result.label < class_count:
        raise ValueError(f"label must be from 0 to {class_count - 1}, not {result.label}")
    if boxes is None:
        if given and given.boxes is not None:
            raise ValueError("it lost the image's boxes")
        return result
    if not isinstance(boxes, Boxes):
        raise ValueError(f"boxes must be Boxes, not {type(boxes).__name__}")
    if not boxes:
        if given and given.boxes is None:
            raise ValueError("it turned an image that is not annotated into a background")
        return result
    if not np.isfinite(boxes.xyxy).all() or (boxes.sizes < 0).any():
        raise ValueError(f"boxes must be finite, with x1 <= x2 and y1 <= y2, not {boxes.xyxy.tolist()}")
    if boxes.labels.min() < 0 or boxes.labels.max() >= class_count:
        raise ValueError(f"box labels must be from 0 to {class_count - 1}, not {boxes.labels.tolist()}")
    return Sample(image, boxes.clipped(result.width, result.height), result.label)

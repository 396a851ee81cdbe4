"""Check what a step returns, before it can corrupt the dataset."""

from collections.abc import Collection

import numpy as np

from augforge.boxes import OPTIONAL_FIELDS, SHAPE_FIELDS, Boxes
from augforge.sample import Sample


def validated(result: object, given: Sample | None, class_count: int, adds: Collection[str] = ()) -> Sample:
    """A step's result, clipped to its image. Raises ValueError for one that would corrupt the dataset.

    A sampler is given nothing. `adds` are the optional fields of Boxes that the step declares.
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
    check_boxes(boxes, class_count)
    if not boxes:
        if given and given.boxes is None:
            raise ValueError("it turned an image that is not annotated into a background")
        return result
    boxes = _with_all_fields(boxes, given.boxes if given else None, adds)
    if boxes.has_shapes:
        _check_shapes(boxes)
        if given and given.boxes and _left_shapes_behind(boxes, given.boxes):
            boxes = boxes.without_shapes()
    return result.with_boxes(boxes.clipped(result.width, result.height))


def check_boxes(boxes: object, class_count: int) -> None:
    if not isinstance(boxes, Boxes):
        raise ValueError(f"boxes must be Boxes, not {type(boxes).__name__}")
    if not np.isfinite(boxes.xyxy).all() or (boxes.sizes < 0).any():
        raise ValueError(f"boxes must be finite, with x1 <= x2 and y1 <= y2, not {boxes.xyxy.tolist()}")
    if boxes and (boxes.labels.min() < 0 or boxes.labels.max() >= class_count):
        raise ValueError(f"box labels must be from 0 to {class_count - 1}, not {boxes.labels.tolist()}")


def _check_shapes(boxes: Boxes) -> None:
    for polygon, oriented in zip(boxes.column("polygons"), boxes.column("oriented"), strict=True):
        kind = type(polygon).__name__
        if polygon is not None and (kind not in ("Polygon", "MultiPolygon") or not polygon):
            raise ValueError(f"each of `polygons` must be a Shapely polygon or None, not {str(polygon)[:40]}")
        if oriented and not (polygon and kind == "Polygon" and len(polygon.exterior.coords) == 5):
            raise ValueError("an oriented box must have a polygon of four corners")


def _left_shapes_behind(boxes: Boxes, given: Boxes) -> bool:
    """Whether boxes moved while their shapes stayed, as when a step writes new corners into `xyxy`."""
    _, new, old = np.intersect1d(boxes.ids, given.ids, return_indices=True)
    change = (boxes.xyxy[new] - given.xyxy[old]) * (-1, -1, 1, 1)
    if not change.any():
        return False
    pairs = zip(boxes.column("polygons")[new], given.column("polygons")[old], change.any(axis=1), strict=True)
    if any(after is not None and after is before and moved for after, before, moved in pairs):
        return True
    if boxes.keypoints is None or given.keypoints is None:
        return False
    # A cover shrinks a box and moves no keypoint, so here only growth tells.
    after, before = boxes.keypoints[new], given.keypoints[old]
    stayed = np.array_equal(after, before, equal_nan=True) and (after[..., 2] > 0).any()
    return bool(stayed and (change > 1e-3).any())


def _with_all_fields(boxes: Boxes, given: Boxes | None, adds: Collection[str]) -> Boxes:
    """A step that builds new Boxes from corners and labels would turn a crowd into one object.

    It may go without the shapes, since boxes alone are still right.
    """
    for name in OPTIONAL_FIELDS:
        had, has = getattr(given, name, None) is not None, getattr(boxes, name) is not None
        if has and not had and name not in adds:
            raise ValueError(f'it gave boxes `{name}`, so its class must say adds_fields = ("{name}",)')
        if given and had and not has and name not in SHAPE_FIELDS:
            if not (np.array_equal(boxes.labels, given.labels) or np.array_equal(boxes.xyxy, given.xyxy)):
                raise ValueError(f"it lost the boxes' `{name}`. Index the given Boxes, or use its methods")
            boxes = boxes.replace(**{name: given.column(name)})
    return boxes

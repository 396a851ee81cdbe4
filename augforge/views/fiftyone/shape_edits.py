"""Make one object of a box and its shapes, whichever of them a person has edited.

The App keeps its own copy of an opened sample, so its labels cannot be brought into step while it is open. An edit
shows by comparison with `drawn`: the labels that the documents were written from.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from augforge.boxes import SHAPE_FIELDS, Boxes
from augforge.engine.labels import Labels
from augforge.geometry.keypoints import UNLABELLED, Skeleton
from augforge.views.fiftyone.shape_documents import (
    KEYPOINTS,
    KINDS,
    ORIENTED,
    Document,
    Object,
    fields_of,
    rings_of,
    shapes_of,
    shown_keypoints,
    shown_rings,
)

SAME_PX = 0.01
SAME_OBJECT_IOU = 0.5


@dataclass
class Shown:
    """An object's `box` as it is now, the object as it was `drawn`, and its shapes' documents by field."""

    box: Object
    drawn: Object
    shapes: dict[str, Document] = field(default_factory=dict)


def with_shapes(
    boxes: Sequence[tuple[Any, Object]], drawn: Labels, sample: Document, size: tuple[int, int]
) -> list[dict[str, Any]]:
    """Each box comes with its `index`. A new outline that belongs to none of them is a new object, after them."""
    unclaimed = dict(enumerate(drawn.objects or ()))
    shown = [Shown(box, unclaimed.pop(index, {})) for index, box in boxes]
    by_index = {index: each for (index, _), each in zip(boxes, shown, strict=True) if each.drawn}
    new = []
    for name in KINDS:
        for document in shapes_of(sample, name):
            owner = by_index.get(index := document.get("index"))
            if owner and name not in owner.shapes:
                owner.shapes[name] = document
            elif index not in unclaimed:  # else its box was deleted, and it goes with that
                new.append((name, document))
    for name, document in new:
        (_give_keypoints if name == KEYPOINTS else _give_outline)(shown, name, document, size)
    # A whole field that is gone was not a judgement on its shapes.
    cleared = {name for name in KINDS if sample.get(name) is None}
    return [found for each in shown if (found := _object(each, cleared, drawn.skeleton, size))]


def _give_outline(shown: list[Shown], name: str, document: Document, size: tuple[int, int]) -> None:
    if not (rings := shown_rings(document, size)):
        return
    low, high = np.vstack(rings).min(axis=0), np.vstack(rings).max(axis=0)

    def iou(each: Shown) -> float:
        start, sides = np.reshape(each.box["bbox"], (2, 2))
        shared = (np.minimum(high, start + sides) - np.maximum(low, start)).clip(0).prod()
        return float(shared / max(sides.prod() + (high - low).prod() - shared, 1e-9))

    owner = max((each for each in shown if not each.shapes.keys() - {KEYPOINTS}), key=iou, default=None)
    if not owner or iou(owner) < SAME_OBJECT_IOU:
        shown.append(owner := Shown({"class": document.get("label") or "", "bbox": [*low, *(high - low)]}, {}))
    owner.shapes[name] = document


def _give_keypoints(shown: list[Shown], name: str, document: Document, size: tuple[int, int]) -> None:
    points = shown_keypoints(document, size)
    free = [each for each in shown if name not in each.shapes and _held(points, each.box)]
    if free:
        max(free, key=lambda each: (_held(points, each.box), -np.prod(each.box["bbox"][2:]))).shapes[name] = document


def _held(keypoints: np.ndarray, box: Object) -> int:
    """How many labelled keypoints lie in the box."""
    start, sides = np.reshape(box["bbox"], (2, 2))
    inside = ((keypoints[:, :2] >= start) & (keypoints[:, :2] <= start + sides)).all(axis=1)
    return int((inside & (keypoints[:, 2] > UNLABELLED)).sum())


def _same(first: Any, second: Any) -> bool:
    return np.shape(first) == np.shape(second) and np.allclose(first, second, 0, SAME_PX)


def _object(each: Shown, cleared: set[str], skeleton: str | None, size: tuple[int, int]) -> dict[str, Any] | None:
    """None if its new outline lies outside the picture."""
    box, drawn = dict(each.box), each.drawn
    kept = {name for name in fields_of(drawn) if name in each.shapes or name in cleared}
    moved = bool(kept) and not _same(box["bbox"], drawn["bbox"])
    followed = _following(drawn, box["bbox"], skeleton, size) if moved else drawn
    if kept - {KEYPOINTS}:
        box |= {name: followed[name] for name in ("bbox", "polygons", "oriented") if name in followed}
    for name, document in each.shapes.items():
        if name in kept and box["class"] == drawn["class"]:
            box["class"] = document.get("label") or box["class"]
        if name == KEYPOINTS or not (rings := shown_rings(document, size)):
            continue
        before = rings_of(drawn) if name in kept else []
        if len(rings) != len(before) or not all(map(_same, rings, before, strict=True)):
            if not (outline := _outline(rings, name == ORIENTED, size)):
                return None
            box = {key: box[key] for key in box if key not in SHAPE_FIELDS} | dict(outline)
    return box | _keypoints(each, box, KEYPOINTS in kept, followed, skeleton, size)


def _keypoints(
    each: Shown, box: Object, kept: bool, followed: Object, skeleton: str | None, size: tuple[int, int]
) -> dict[str, Any]:
    """They mark places in the picture, so they stay when a box is adjusted, and follow one that leaves them all."""
    before = np.reshape(each.drawn["keypoints"] if kept else (), (-1, 3))
    if skeleton and KEYPOINTS in each.shapes:
        points = shown_keypoints(each.shapes[KEYPOINTS], size)
        is_whole = len(points) == len(Skeleton.from_json(skeleton).names)
        if is_whole and not _same(points, before * (before[:, 2:] > UNLABELLED)):
            inside = ((points[:, :2] >= 0) & (points[:, :2] <= size)).all(axis=1, keepdims=True)
            return {"keypoints": np.where(inside, points, 0).ravel().tolist()}
    if not kept:
        return {}
    left_behind = _held(before, each.drawn) and not _held(before, box)
    return {"keypoints": (followed if left_behind else each.drawn)["keypoints"]}


def _following(drawn: Object, bbox: Sequence[float], skeleton: str | None, size: tuple[int, int]) -> Object:
    """The object, moved and stretched into another box."""
    (old_start, old_sides), (start, sides) = np.reshape(drawn["bbox"], (2, 2)), np.reshape(bbox, (2, 2))
    matrix = np.diag([*(scale := sides / old_sides), 1])
    matrix[:2, 2] = start - 0.5 - scale * (old_start - 0.5)
    boxes = Labels([dict(drawn)], skeleton=skeleton).boxes([drawn["class"]])
    return _described(boxes and boxes.warped(matrix, *size)) or drawn


def _outline(rings: list[np.ndarray], oriented: bool, size: tuple[int, int]) -> Object:
    import shapely

    from augforge.geometry.polygons import from_rings

    polygon = shapely.oriented_envelope(shapely.multipoints(np.vstack(rings))) if oriented else from_rings(rings)
    if not shapely.convex_hull(polygon).area:
        return {}
    return _described(Boxes([polygon.bounds], [0], polygons=[polygon], oriented=[oriented]).clipped(*size))


def _described(boxes: Boxes | None) -> Object:
    """One object's box and shapes."""
    (found,) = Labels.of_boxes(boxes, [""]).objects or [{}]
    return {name: found[name] for name in ("bbox", *SHAPE_FIELDS) if name in found}

"""Polygons, oriented boxes and keypoints as FiftyOne's labels. Each has the `index` of its object's box."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from bson import ObjectId

from augforge.geometry.keypoints import UNLABELLED, VISIBLE

POLYGONS, ORIENTED, KEYPOINTS = "polygons", "oriented_boxes", "keypoints"
# Each field's kind of label. A field's list of them is called by its plural.
KINDS = {POLYGONS: "Polyline", ORIENTED: "Polyline", KEYPOINTS: "Keypoint"}
COLUMNS = {POLYGONS: "polygons", ORIENTED: "oriented", KEYPOINTS: "keypoints"}

Document = dict[str, Any]
Object = Mapping[str, Any]  # as `Labels` holds it


def label_document(kind: str, name: str) -> Document:
    return {"_id": ObjectId(), "_cls": kind, "tags": [], "label": name}


def list_name(field: str) -> str:
    return f"{KINDS[field].lower()}s"


def shapes_of(sample: Document, field: str) -> list[Document]:
    return list((sample.get(field) or {}).get(list_name(field)) or ())


def fields_of(each: Object) -> list[str]:
    """The fields that show an object's shapes."""
    outline = [ORIENTED if each.get("oriented") else POLYGONS] * ("polygons" in each)
    return outline + [KEYPOINTS] * ("keypoints" in each)


def shape_fields(objects: Sequence[Object], size: tuple[int, int]) -> Document:
    fields: Document = {}
    for index, each in enumerate(objects):
        for field in fields_of(each):
            shape = _keypoint(each, size) if field == KEYPOINTS else _polyline(each, size)
            labels = fields.setdefault(field, {"_cls": f"{KINDS[field]}s", list_name(field): []})[list_name(field)]
            labels.append(label_document(KINDS[field], each["class"]) | {"index": index} | shape)
    return fields


def _polyline(each: Object, size: tuple[int, int]) -> Document:
    points = [(ring / size).tolist() for ring in rings_of(each)]
    # FiftyOne would fill a hole too.
    return {"points": points, "closed": True, "filled": len(points) == len(each["polygons"])}


def _keypoint(each: Object, size: tuple[int, int]) -> Document:
    table = np.reshape(each["keypoints"], (-1, 3))
    points = np.where(table[:, 2:] > UNLABELLED, table[:, :2] / size, np.nan)
    return {"points": points.tolist(), "visible": table[:, 2].astype(int).tolist()}


def rings_of(each: Object) -> list[np.ndarray]:
    return [np.reshape(ring, (-1, 2)) for part in each.get("polygons", ()) for ring in part]


def shown_rings(polyline: Document, size: tuple[int, int]) -> list[np.ndarray]:
    """In pixels. A ring that is still being drawn is left out."""
    rings = (np.array(ring, float).reshape(-1, 2) * size for ring in polyline.get("points") or ())
    return [ring.round(8) for ring in rings if len(ring) > 2 and np.isfinite(ring).all()]


def shown_keypoints(keypoint: Document, size: tuple[int, int]) -> np.ndarray:
    """(K, 3), in pixels. A point that has a place is visible, unless `visible` says that it is occluded."""
    points = np.array(keypoint.get("points") or (), float).reshape(-1, 2) * size
    flags = keypoint.get("visible") or ()
    flags = [flag or VISIBLE for flag in flags] if len(flags) == len(points) else [VISIBLE] * len(points)
    return np.where(np.isfinite(points).all(axis=1, keepdims=True), np.column_stack([points.round(8), flags]), 0)

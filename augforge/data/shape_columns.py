"""Shapes as columns of `objects`, in a run and in an imagefolder export."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from augforge.boxes import Boxes
from augforge.geometry.keypoints import Skeleton

# Each column's type, and how many lists deep that lies within `objects`.
SHAPE_TYPES = {
    "polygons": ("float64", 4),  # objects, their parts, each part's outline and holes, and x and y in turn
    "oriented": ("bool", 1),
    "keypoints": ("float64", 2),  # objects, and x, y and visibility in turn
    "skeleton": ("string", 0),  # JSON, once for the image
}


def shape_types(fields: Collection[str]) -> dict[str, tuple[str, int]]:
    """The columns that hold these fields of Boxes."""
    return {name: kind for name, kind in SHAPE_TYPES.items() if name.replace("skeleton", "keypoints") in fields}


def arrow_type(dtype: str, depth: int) -> pa.DataType:
    return pa.list_(arrow_type(dtype, depth - 1)) if depth else pa.type_for_alias(dtype)


def shape_columns(boxes: Boxes, fields: Collection[str]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    if "polygons" in fields:
        from augforge.geometry.polygons import to_parts

        columns["polygons"] = [
            polygon and [[ring.ravel().tolist() for ring in part] for part in to_parts(polygon)]
            for polygon in boxes.column("polygons")
        ]
    if "oriented" in fields:
        columns["oriented"] = boxes.column("oriented").tolist()
    if "keypoints" in fields:
        rows = [np.ravel(each).tolist() for each in boxes.column("keypoints")]
        columns["keypoints"] = [None if math.isnan(row[0]) else row for row in rows]
        columns["skeleton"] = boxes.skeleton and boxes.skeleton.to_json()
    return columns


def shape_fields(objects: Mapping[str, Any]) -> dict[str, Any]:
    """The way back: arguments for Boxes."""
    fields: dict[str, Any] = {}
    if any(objects.get("polygons") or ()):
        from augforge.geometry.polygons import from_parts

        fields["polygons"] = [parts and from_parts(parts) for parts in objects["polygons"]]
        fields["oriented"] = objects["oriented"] if any(objects.get("oriented") or ()) else None
    if any(objects.get("keypoints") or ()):
        fields["skeleton"] = skeleton = Skeleton.from_json(objects["skeleton"])
        absent = [math.nan] * 3 * len(skeleton.names)
        fields["keypoints"] = np.reshape([row or absent for row in objects["keypoints"]], (-1, len(skeleton.names), 3))
    return fields

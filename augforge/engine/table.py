"""The Parquet layout of a run's dataset. `datasets` opens it, and is not needed to write it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from augforge.boxes import OPTIONAL_FIELDS, Boxes
from augforge.data.shape_columns import arrow_type, shape_columns, shape_fields, shape_types

FORMAT_VERSION = 2
SOURCES = "sources"  # the training split as it came, which checks train their baseline on
# Each optional field of Boxes that is not a shape: its name within `objects`, and its type.
OBJECT_COLUMNS = {"scores": ("score", "float64"), "crowd": ("iscrowd", "bool")}

Row = dict[str, Any]


def boxes_of(objects: Mapping[str, Any] | None) -> Boxes | None:
    """A row's `objects` as Boxes. A field that none of its boxes has is left out."""
    if objects is None:
        return None
    optional: dict[str, Any] = {
        field: [OPTIONAL_FIELDS[field] if value is None else value for value in objects[name]]
        for field, (name, _) in OBJECT_COLUMNS.items()
        if any(value is not None and value is not False for value in objects.get(name) or ())
    }
    return Boxes.from_xywh(objects["bbox"], objects["category"], **optional, **shape_fields(objects))


@dataclass(frozen=True)
class Layout:
    classes: tuple[str, ...]
    has_labels: bool
    fields: tuple[str, ...] = ()  # the optional fields of Boxes that the run holds

    def objects(self, boxes: Boxes | None) -> dict[str, Any] | None:
        if boxes is None:
            return None
        objects = {"bbox": boxes.xywh.tolist(), "category": boxes.labels.tolist()}
        for field in filter(OBJECT_COLUMNS.get, self.fields):  # NaN is stored as null
            objects[OBJECT_COLUMNS[field][0]] = [
                each if each == each else None for each in boxes.column(field).tolist()
            ]
        return objects | shape_columns(boxes, self.fields)

    @property
    def _optional(self) -> dict[str, tuple[str, int]]:
        """Each column's type, and how many lists deep that lies."""
        flat = {name: (kind, 1) for field, (name, kind) in OBJECT_COLUMNS.items() if field in self.fields}
        return flat | shape_types(self.fields)

    def schema(self) -> pa.Schema:
        optional = [(name, arrow_type(*kind)) for name, kind in self._optional.items()]
        objects = pa.struct([("bbox", pa.list_(pa.list_(pa.float64()))), ("category", pa.list_(pa.int64())), *optional])
        columns = [
            ("id", pa.string()),
            ("source_id", pa.string()),
            ("branch", pa.string()),
            ("image", pa.struct([("bytes", pa.binary()), ("path", pa.string())])),
            ("width", pa.int32()),
            ("height", pa.int32()),
            ("objects", objects),
            *([("label", pa.int64())] if self.has_labels else []),
            ("trace", pa.string()),
            ("parents", pa.list_(pa.string())),
            ("group", pa.string()),
            ("leaked", pa.bool_()),
        ]
        return pa.schema(columns, {"huggingface": self.schema_json()})

    def schema_json(self) -> str:
        def value(dtype: str) -> dict[str, str]:
            return {"dtype": dtype, "_type": "Value"}

        def many(feature: object, depth: int = 1) -> object:
            return {"feature": many(feature, depth - 1), "_type": "List"} if depth else feature

        # `datasets` reads a ClassLabel without names as broken.
        label = {"names": self.classes, "_type": "ClassLabel"} if self.classes else value("int64")
        features = {
            "id": value("string"),
            "source_id": value("string"),
            "branch": value("string"),
            "image": {"_type": "Image"},
            "width": value("int32"),
            "height": value("int32"),
            "objects": {"bbox": many(many(value("float64"))), "category": many(label)}
            | {name: many(value(kind), depth) for name, (kind, depth) in self._optional.items()},
            **({"label": label} if self.has_labels else {}),
            "trace": value("string"),
            "parents": many(value("string")),
            "group": value("string"),
            "leaked": value("bool"),
        }
        return json.dumps({"info": {"features": features}})

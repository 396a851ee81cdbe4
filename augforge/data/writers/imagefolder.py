"""Hugging Face `imagefolder`: a folder for each split, with a metadata file in it."""

import io
import json
import math
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet

from augforge.boxes import SHAPE_FIELDS, Boxes
from augforge.data.names import quoted, safe_names
from augforge.data.records import Record
from augforge.data.shape_columns import SHAPE_TYPES, arrow_type, shape_columns, shape_types
from augforge.data.writers.base import Files, Splits, Writer

INFERRED_FROM_BYTES = 10 << 20  # `datasets` takes the types of a metadata.jsonl from this much of it
OBJECT_TYPES = {
    "id": ("int64", 1),
    "area": ("float64", 1),
    "bbox": ("float64", 2),
    "category": ("int64", 1),
    "iscrowd": ("bool", 1),
    "score": ("float64", 1),
    **SHAPE_TYPES,
}


class ImageFolderWriter(Writer):
    """Hugging Face `imagefolder`. Labelled images also lie in class folders, which torchvision reads."""

    needs_boxes = False
    holds_crowd = True
    tasks = ("detect", "segment", "pose", "obb")

    def prepare(self) -> None:
        self.class_folders = safe_names(self.classes)

    def image_folder(self, split: str, record: Record) -> str:
        return split if record.label is None else f"{split}/{self.class_folders[record.label]}"

    def annotations(self, splits: Splits) -> Files:
        records = [record for each in splits.values() for record in each.values()]
        fields = _object_fields([record.boxes for record in records if record.boxes is not None])
        has_labels = any(record.label is not None for record in records)
        ids = count(1)
        rows = {
            split: [_row(path, self.image_ids[path], record, fields, has_labels, ids) for path, record in each.items()]
            for split, each in splits.items()
        }
        schema = _schema(fields, has_labels)
        texts = {split: "".join(f"{json.dumps(row)}\n" for row in each).encode() for split, each in rows.items()}
        # `datasets` refuses splits whose inferred types differ, as those of a split with no box or no label do.
        # Parquet states its types.
        if all(_shows_its_types(text, schema) for text in texts.values()):
            yield from ((f"{split}/metadata.jsonl", text) for split, text in texts.items())
        else:
            yield from ((f"{split}/metadata.parquet", _parquet(each, schema)) for split, each in rows.items())
        yield "README.md", self._card(splits, fields, has_labels)

    def _card(self, splits: Splits, fields: list[str], has_labels: bool) -> str:
        label = {"class_label": {"names": self.classes}} if self.classes else "int64"
        objects = [_feature(name, label) for name in fields]
        features: list[dict[str, Any]] = [{"name": "image", "dtype": "image"}]
        features += [{"name": "image_id", "dtype": "int64"}, {"name": "objects", "struct": objects}] if fields else []
        features += [{"name": "label", "dtype": label}] if has_labels else []
        # Named files keep `datasets` from taking a split's name out of an image's.
        files = [{"split": split, "path": f"{split}/**"} for split in splits]
        header = {
            "configs": [{"config_name": "default", "data_files": files, "features": features}],
            "dataset_info": {"features": features},
            "box_format": "xywh",
        }
        body = "Open it with `datasets.load_dataset(path)`. Boxes are `[x, y, width, height]` in pixels."
        return f"---\n{quoted(header, indent=1)}\n---\n\n{body}\n"


def _feature(name: str, label: Any) -> dict[str, Any]:
    """A column of `objects`, as a card states it."""
    dtype, depth = OBJECT_TYPES[name]
    kind: Any = label if name == "category" else dtype
    for _ in range(depth):
        kind = {"list": kind}
    return {"name": name, **(kind if depth else {"dtype": kind})}


def _object_fields(annotated: list[Boxes]) -> list[str]:
    present = {
        **dict.fromkeys(("id", "area", "bbox", "category"), bool(annotated)),
        "iscrowd": any(boxes.has_crowd for boxes in annotated),
        "score": any(math.isfinite(score) for boxes in annotated for score in boxes.column("scores")),
    }
    shapes = {name for boxes in annotated for name in SHAPE_FIELDS if name in boxes.columns()}
    return [*(name for name, is_present in present.items() if is_present), *shape_types(shapes)]


def _row(
    path: str, number: int, record: Record, fields: list[str], has_labels: bool, ids: Iterator[int]
) -> dict[str, Any]:
    row: dict[str, Any] = {"file_name": path.partition("/")[2]}
    if fields:
        row["image_id"] = number
        row["objects"] = None if record.boxes is None else _objects(record.boxes, fields, ids)
    if has_labels:
        row["label"] = record.label
    return row


def _objects(boxes: Boxes, fields: list[str], ids: Iterator[int]) -> dict[str, Any]:
    columns = {
        "id": list(islice(ids, len(boxes))),
        "area": boxes.sizes.prod(axis=1).round(4).tolist(),
        "bbox": boxes.xywh.round(4).tolist(),
        "category": boxes.labels.tolist(),
        "iscrowd": boxes.column("crowd").tolist(),
        "score": [score if math.isfinite(score) else None for score in boxes.column("scores").tolist()],
        **shape_columns(boxes, fields),
    }
    return {name: columns[name] for name in fields}


def _schema(fields: list[str], has_labels: bool) -> pa.Schema:
    columns = {"file_name": pa.string()}
    if fields:
        columns["image_id"] = pa.int64()
        columns["objects"] = pa.struct({name: arrow_type(*OBJECT_TYPES[name]) for name in fields})
    if has_labels:
        columns["label"] = pa.int64()
    return pa.schema(columns)


def _shows_its_types(text: bytes, schema: pa.Schema) -> bool:
    """Whether `datasets` would infer this schema from these JSON lines."""
    head = text[: text.find(b"\n", INFERRED_FROM_BYTES) + 1 or None]
    return bool(
        pyarrow.json.read_json(io.BytesIO(head), pyarrow.json.ReadOptions(block_size=len(head))).schema == schema
    )


def _parquet(rows: list[dict[str, Any]], schema: pa.Schema) -> bytes:
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows, schema), buffer)
    return buffer.getvalue()

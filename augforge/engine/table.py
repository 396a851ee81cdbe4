"""The Parquet layout of a run's dataset, and its card. `datasets` opens them; it is not needed to write them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

FORMAT_VERSION = 1
MARK = "<!-- written by augforge -->"


@dataclass(frozen=True)
class Layout:
    classes: tuple[str, ...]
    has_labels: bool

    def schema(self) -> pa.Schema:
        objects = pa.struct([("bbox", pa.list_(pa.list_(pa.float64()))), ("category", pa.list_(pa.int64()))])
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
            ("group", pa.string()),
            ("leaked", pa.bool_()),
        ]
        return pa.schema(columns, {"huggingface": self.schema_json()})

    def schema_json(self) -> str:
        def value(dtype: str) -> dict[str, str]:
            return {"dtype": dtype, "_type": "Value"}

        def many(feature: object) -> dict[str, object]:
            return {"feature": feature, "_type": "List"}

        # `datasets` reads a ClassLabel without names as broken.
        label = {"names": self.classes, "_type": "ClassLabel"} if self.classes else value("int64")
        features = {
            "id": value("string"),
            "source_id": value("string"),
            "branch": value("string"),
            "image": {"_type": "Image"},
            "width": value("int32"),
            "height": value("int32"),
            "objects": {"bbox": many(many(value("float64"))), "category": many(label)},
            **({"label": label} if self.has_labels else {}),
            "trace": value("string"),
            "group": value("string"),
            "leaked": value("bool"),
        }
        return json.dumps({"info": {"features": features}})


def card(files: Mapping[str, Sequence[str]], rows: Mapping[str, int]) -> str:
    """Every file is listed by name: with a pattern, `load_dataset` would not notice a missing one."""
    header: dict[str, Any] = {
        "tags": ["augforge"],
        "configs": [
            {
                "config_name": "default",
                "data_files": [
                    {"split": split, "path": [path.removeprefix("dataset/") for path in paths]}
                    for split, paths in files.items()
                ],
            }
        ],
    }
    counts = "\n".join(f"| {split} | {count:,} |" for split, count in rows.items())
    return f"""---
{json.dumps(header, indent=1)}
---
{MARK}

# Augmented dataset

Open it with `datasets.load_dataset(path)`. Only `train` is augmented. The source data's licence and
credit apply to it.

| Split | Rows |
|---|---|
{counts}

`objects.bbox` is `[x, y, width, height]` in pixels of the upright picture. Empty lists mean a known
background, and null means not annotated. `leaked` marks a held-out image with a near-duplicate in `train`.
"""

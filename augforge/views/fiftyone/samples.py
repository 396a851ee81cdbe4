"""A run's rows as FiftyOne samples."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import fiftyone as fo
from bson import ObjectId

from augforge.engine.run import StoredRun
from augforge.engine.table import SOURCES
from augforge.images import portable
from augforge.progress import progress
from augforge.seeds import digest

MAX_FIELDS = 150  # of drawn parameters, and of the checks' values
MAX_LIST_ITEMS = 4  # a longer list, such as a matrix, is no use as a filter
TINY_PX = 3
BATCH = 500
FIELDS = {str: fo.StringField, float: fo.FloatField, bool: fo.BooleanField}


def field_name(*parts: object) -> str:
    """Letters, digits and underscores, which MongoDB and FiftyOne both accept."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", "_".join(map(str, parts))).strip("_")
    return name if name[:1].isalpha() else f"x_{name}"


def relative(box: list[float], width: int, height: int) -> list[float]:
    return [value / side for value, side in zip(box, (width, height) * 2, strict=True)]


class Importer:
    """Writes each image into `media`, upright, and each row straight into the dataset's collection.

    That is how FiftyOne imports its own format. `add_samples` validates field by field, and is many times slower.
    """

    def __init__(self, dataset: Any, run: StoredRun, media: Path) -> None:
        self.dataset, self.run, self.media = dataset, run, media
        self.values = {check: run.row_values(check) for check in run.checks}
        self.types: dict[str, dict[str, type]] = defaultdict(dict)
        self.labels_by_picture: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        now = datetime.now(UTC)
        self.common = {
            "_dataset_id": dataset._doc.id,
            "_media_type": "image",
            "created_at": now,
            "last_modified_at": now,
        }

    def add_rows(self) -> None:
        manifest = self.run.manifest
        counts = {split: each["rows"] for split, each in manifest["splits"].items()}
        if any(name.startswith(f"{SOURCES}/") for name in manifest["source_files"]):  # no branch holds them
            counts[SOURCES] = manifest["splits"]["train"]["sources"]
        documents = (self._document(split, row) for split in counts for row in self.run.rows(split))
        self.dataset.media_type = "image"
        with progress("Importing", sum(counts.values())) as advance:
            while batch := list(islice(documents, BATCH)):
                self.dataset._sample_collection.insert_many(batch)
                advance(len(batch))
        self._declare_fields()

    def contradicted(self) -> list[str]:
        """Ids of the rows whose image has a byte-identical copy with different labels."""
        families = [family for family in self.labels_by_picture.values() if len(family) > 1]
        return [key for family in families for keys in family.values() for key in keys]

    def _declare_fields(self) -> None:
        add = self.dataset.add_sample_field
        for name, kind in (self.types["row"] | self.types["check"] | {"source": str}).items():
            add(name, FIELDS[kind])
        for name in ("steps", "doubts"):
            add(name, fo.ListField, subfield=fo.StringField)
        for name, kind in self.types["labels"].items():
            add(name, fo.EmbeddedDocumentField, embedded_doc_type=kind)
        add("drawn", fo.EmbeddedDocumentField, embedded_doc_type=fo.DynamicEmbeddedDocument)
        for name, kind in self.types["drawn"].items():
            add(f"drawn.{name}", FIELDS[kind])

    def _document(self, split: str, row: dict[str, Any]) -> dict[str, Any]:
        checksum, trace = digest(row["image"]["bytes"]), json.loads(row["trace"])
        data, suffix = portable(row["image"]["bytes"])
        path = self.media / f"{row['id']}-{checksum[:8]}{suffix}"
        path.write_bytes(data)
        drawn = [(str(each.get("transform", step["step"])), each) for step in trace for each in step["drawn"]]
        found = {check: values.get(row["id"], {}) for check, values in self.values.items()}
        origin = {
            "row_id": row["id"],
            "digest": checksum,
            "split": split,
            "branch": row["branch"],
            "source": row["source_id"],
            "family": f"{'train' if split == SOURCES else split}: {row['source_id'] or row['id']}",
            "synthetic": bool(trace),
            "leaked": row["leaked"]
            or any(each.get("leaked") for each in found.values()),  # or a near-duplicate of an output
            "model_labelled": any(each.get("model_labelled") for _, each in drawn),
        }
        parameters = self._flat({name: each | {"transform": None} for name, each in drawn}, "drawn")
        return {
            **self.common,
            "_rand": int(checksum[:8], 16) / 2**32,  # for the App's shuffle
            "filepath": str(path),
            "tags": [],
            "metadata": {
                "_cls": "ImageMetadata",
                "width": row["width"],
                "height": row["height"],
                "size_bytes": len(data),
            },
            **self._flat(origin, "row"),
            **self._flat({check: each | {"leaked": None} for check, each in found.items()}, "check"),
            "steps": list(dict.fromkeys([*(step["step"] for step in trace), *(name for name, _ in drawn)])),
            "drawn": {"_cls": "DynamicEmbeddedDocument", **parameters},
            **self._labels(row, checksum),
        }

    def _labels(self, row: dict[str, Any], checksum: str) -> dict[str, Any]:
        def label(kind: str, index: int) -> dict[str, Any]:
            return {"_id": ObjectId(), "_cls": kind, "tags": [], "label": self.run.manifest["classes"][index]}

        fields: dict[str, Any] = {}
        boxes = list(zip(row["objects"]["category"], row["objects"]["bbox"], strict=True)) if row["objects"] else []
        if row["objects"]:
            size = row["width"], row["height"]
            found = [label("Detection", index) | {"bounding_box": relative(box, *size)} for index, box in boxes]
            # FiftyOne's evaluation ignores a region that has `iscrowd`, as COCO does.
            for column, attribute in (("score", "confidence"), ("iscrowd", "iscrowd")):
                for detection, value in zip(found, row["objects"].get(column, ()), strict=False):
                    detection |= {attribute: value} if value else {}
            fields["ground_truth"] = {"_cls": "Detections", "detections": found}
            self.types["labels"]["ground_truth"] = fo.Detections
        if row.get("label") is not None:
            fields["label"] = label("Classification", row["label"])
            self.types["labels"]["label"] = fo.Classification
        if fields:
            rounded = sorted((index, [round(value) for value in box]) for index, box in boxes)
            self.labels_by_picture[checksum][str([row.get("label"), rounded])].append(row["id"])
        tiny = any(min(box[2:]) < TINY_PX for _, box in boxes)
        return fields | {"doubts": [f"a box is under {TINY_PX} px across"] * tiny}

    def _flat(self, groups: Mapping[str, Any], scope: str) -> dict[str, Any]:
        """`{"Affine": {"scale": {"x": 1.1}}}` gives `Affine_scale_x`. A field keeps the first type that it has."""
        flat, types = {}, self.types[scope]
        for path, value in (leaf for name, group in groups.items() for leaf in _leaves(group, (name,))):
            name, value = field_name(*path), value if isinstance(value, bool | str) else float(value)
            if len(types) < MAX_FIELDS:
                types.setdefault(name, type(value))
            if types.get(name) is type(value):
                flat[name] = value
        return flat


def _leaves(value: Any, path: tuple[object, ...]) -> Iterator[tuple[tuple[object, ...], Any]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    elif isinstance(value, list):
        if len(value) <= MAX_LIST_ITEMS and not any(isinstance(item, list) for item in value):
            for index, item in enumerate(value):
                yield from _leaves(item, (*path, index))
    elif value is not None:
        yield path, value

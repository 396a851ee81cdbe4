"""A run's rows as FiftyOne samples."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import fiftyone as fo

from augforge.engine.plan import SOURCES
from augforge.engine.run import Run
from augforge.images import portable
from augforge.seeds import digest

MAX_FIELDS = 150  # of drawn parameters, and of the checks' values
MAX_LIST_ITEMS = 4  # a longer list, such as a matrix, is no use as a filter
TINY_PX = 3


def field_name(*parts: object) -> str:
    """Letters, digits and underscores, which MongoDB and FiftyOne both accept."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", "_".join(map(str, parts))).strip("_")
    return name if name[:1].isalpha() else f"x_{name}"


def relative(box: list[float], width: int, height: int) -> list[float]:
    return [value / side for value, side in zip(box, (width, height) * 2, strict=True)]


def splits_of(run: Run) -> list[str]:
    """With the sources, unless a branch already holds them all."""
    apart = any(name.startswith(f"{SOURCES}/") for name in run.manifest["source_files"])
    return [*run.manifest["files"], *([SOURCES] if apart else [])]


class Converter:
    """Writes each image into `media`, upright, and gives every field one type."""

    def __init__(self, run: Run, media: Path) -> None:
        self.run, self.media = run, media
        self.values = {check: run.row_values(check) for check in run.checks}
        self.types: dict[str, dict[str, type]] = defaultdict(dict)
        self.labels_by_picture: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))

    def samples(self) -> Iterator[Any]:
        for split in splits_of(self.run):
            for row in self.run.rows(split):
                yield self._sample(split, row)

    def contradicted(self) -> list[str]:
        """The rows whose very bytes occur again under other labels."""
        families = [family for family in self.labels_by_picture.values() if len(family) > 1]
        return [key for family in families for keys in family.values() for key in keys]

    def _sample(self, split: str, row: dict[str, Any]) -> Any:
        checksum, trace, objects = digest(row["image"]["bytes"]), json.loads(row["trace"]), row["objects"]
        data, suffix = portable(row["image"]["bytes"])
        # A file for each row: the App ties some of its state to the path.
        path = self.media / f"{row['id']}-{checksum[:8]}{suffix}"
        path.write_bytes(data)
        drawn = [(each.get("transform", step["step"]), each) for step in trace for each in step["drawn"]]
        size, classes = (row["width"], row["height"]), self.run.classes
        fields: dict[str, Any] = {
            "row_id": row["id"],
            "digest": checksum,
            "split": split,
            "branch": row["branch"],
            "source": row["source_id"],
            "family": f"{'train' if split == SOURCES else split}: {row['source_id'] or row['id']}",
            "steps": list(dict.fromkeys([*(step["step"] for step in trace), *(str(name) for name, _ in drawn)])),
            "synthetic": bool(trace),
            "leaked": row["leaked"],
            "model_labelled": any(each.get("model_labelled") for _, each in drawn),
            "drawn": fo.DynamicEmbeddedDocument(
                **self._flat({name: {**each, "transform": None} for name, each in drawn}, "drawn")
            ),
            **self._flat({check: values.get(row["id"], {}) for check, values in self.values.items()}, "check"),
        }
        if objects:
            found = [
                fo.Detection(label=classes[label], bounding_box=relative(box, *size))
                for box, label in zip(objects["bbox"], objects["category"], strict=True)
            ]
            fields["ground_truth"] = fo.Detections(detections=found)
            if any(min(box[2:]) < TINY_PX for box in objects["bbox"]):
                fields["doubts"] = [f"a box is under {TINY_PX} px across"]
        if row.get("label") is not None:
            fields["label"] = fo.Classification(label=classes[row["label"]])
        if objects or "label" in fields:
            boxes = sorted(zip(objects["category"], objects["bbox"], strict=True)) if objects else []
            labels = [row.get("label"), [(label, [round(value) for value in box]) for label, box in boxes]]
            self.labels_by_picture[checksum][str(labels)].append(row["id"])
        metadata = fo.ImageMetadata(width=size[0], height=size[1], size_bytes=len(data), num_channels=3)
        return fo.Sample(str(path), metadata=metadata, **fields)

    def _flat(self, groups: Mapping[Any, Mapping[str, Any]], scope: str) -> dict[str, Any]:
        """`{"Affine": {"scale": {"x": 1.1}}}` gives `Affine_scale_x`."""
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

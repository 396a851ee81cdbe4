"""The columns of a Hugging Face dataset that hold its objects' polygons, masks and keypoints."""

from typing import Any

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems
from augforge.data.readers.shape_values import keypoints_of, or_only_its_box, parts_of
from augforge.data.readers.values import is_set
from augforge.data.records import Annotation
from augforge.data.tree import BadFile
from augforge.geometry.keypoints import Skeleton

USUAL_NAMES = {
    "polygon": ("polygons", "polygon", "segmentation", "segmentations"),
    "counts": ("segmentation.counts",),
    "size": ("segmentation.size",),
    "oriented": ("oriented",),
    "keypoints": ("keypoints",),
    "skeleton": ("skeleton",),
}


def for_each(row: dict[str, Any], column: str | None, count: int) -> list[Any]:
    """A column's value for each of a row's boxes."""
    values = row.get(column or "")
    if not isinstance(values, list):
        return [values] * count
    if len(values) != count:
        raise BadFile(f"{column} must have one value for each of the {count} boxes.")
    return values


class RowShapes:
    """`paths` are the columns beside the boxes, whose names all start with `inside`."""

    def __init__(self, paths: list[str], inside: str, options: DatasetOptions, problems: Problems) -> None:
        found = ((role, inside + name) for role, names in USUAL_NAMES.items() for name in reversed(names))
        self.paths = {role: path for role, path in found if path in paths}
        self.columns = list(self.paths.values())
        self.wanted, self.problems = bool(self.paths) and options.task != "detect", problems
        self.skeleton: Skeleton | None = None

    def add(self, annotations: list[Annotation], row: dict[str, Any]) -> None:
        if not (self.wanted and annotations):
            return
        with or_only_its_box(self.problems, annotations[0].where):
            if not self.skeleton and isinstance(text := row.get(self.paths.get("skeleton", "")), str):
                self.skeleton = _parsed(text)
            roles = "polygon", "counts", "size", "oriented", "keypoints"
            columns = [self._values(row, role, len(annotations)) for role in roles]
            for annotation, polygon, counts, size, oriented, keypoints in zip(annotations, *columns, strict=True):
                with or_only_its_box(self.problems, annotation.where):
                    if counts or (polygon and polygon != [[]]):
                        annotation.polygon = parts_of({"counts": counts, "size": size} if counts else polygon)
                        annotation.oriented = is_set(oriented)
                    if keypoints:
                        annotation.keypoints = keypoints_of(keypoints, self.skeleton)

    def _values(self, row: dict[str, Any], role: str, count: int) -> list[Any]:
        path = self.paths.get(role, "")
        return for_each(row, path if row.get(path) != [] else None, count)


def _parsed(text: str) -> Skeleton:
    try:
        return Skeleton.from_json(text)
    except (ValueError, KeyError, TypeError) as error:
        raise BadFile("`skeleton` must be JSON with `names`, `flip_idx` and `edges`.") from error

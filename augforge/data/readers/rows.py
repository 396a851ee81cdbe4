"""Rows in the shapes that Hugging Face datasets use, turned into labels."""

import json
import math
from collections import Counter
from typing import Any

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems, Where
from augforge.data.readers.row_shapes import RowShapes, for_each
from augforge.data.readers.values import ANGLE, CROWD, declared_size, degrees, is_set, number, plain, sorted_names
from augforge.data.records import Annotation, Entry, Reading
from augforge.data.tree import BadFile
from augforge.errors import UserError, suggest

BBOX = ("bbox", "bboxes", "box", "boxes")
CATEGORY = ("category", "categories", "label", "labels", "class", "classes", "category_id", "class_id", "name")
LABEL = ("label", "labels", "class", "category")
OWN_COLUMNS = {"source_id", "branch", "trace"}  # a dataset that augforge made


def flatten(value: Any, prefix: str = "") -> dict[str, Any]:
    """A row by dotted paths. A list of objects and an object of lists come out alike."""
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        value = {key: [item.get(key) for item in value] for key in dict.fromkeys(key for item in value for key in item)}
    if not isinstance(value, dict):
        return {prefix: value}
    dot = "." if prefix else ""
    return {path: leaf for key, item in value.items() for path, leaf in flatten(item, f"{prefix}{dot}{key}").items()}


class RowReader:
    """`names` has every dotted path in the data, with the class names of those that declare any."""

    def __init__(
        self, names: dict[str, list[str] | None], options: DatasetOptions, where: Where, problems: Problems
    ) -> None:
        self.names, self.where, self.problems = names, where, problems
        self.rotation, columns = options.rotation, options.columns
        self.own = {path.partition(".")[0] for path in names} >= OWN_COLUMNS
        if isinstance(columns.bbox, list):
            raise UserError(f"{where}: `columns.bbox` must name one column here, not a list.")
        inside = f"{columns.objects}." if columns.objects else ""
        self.bbox = self._column("bbox", columns.bbox, BBOX, inside, anywhere=not inside)
        inside = self.bbox[: self.bbox.rfind(".") + 1] if self.bbox else inside
        self.category = self._column("category", columns.category, CATEGORY, inside) if self.bbox else None
        self.label = self._column("label", columns.label, () if self.bbox and not self.own else LABEL, "")
        spare = [path for path in names if path.startswith(inside) and path not in (self.bbox, self.category)]
        if not self.bbox and (columns.objects or any(path.startswith(("object", "annotation")) for path in names)):
            raise UserError(f"{where}: which column holds the boxes? Set `columns.bbox` to one of: {', '.join(spare)}.")
        if self.bbox and not self.category and any(names[path] for path in spare):
            raise UserError(
                f"{where}: which column holds the classes? Set `columns.category` to one of: {', '.join(spare)}."
            )
        if self.bbox and not self.category:
            problems.note(
                "one_class", where, 'no column gives the boxes a class, so all are "object". See `columns.category`.'
            )
        self.crowd, self.angle, self.score = (
            next((path for path in spare if self.bbox and plain(path[len(inside) :]) in usual), None)
            for usual in (CROWD, ANGLE, ("score", "scores"))
        )
        self.shapes = RowShapes(spare if self.bbox else [], inside, options, problems)
        spare = [path for path in spare if path not in (self.crowd, self.angle, self.score, *self.shapes.columns)]
        if inside and (extras := [path for path in spare if path[len(inside) :] not in ("id", "area", "bbox_id")]):
            problems.note("left_behind", where, f"columns left behind: {', '.join(extras)}.")
        self.area = f"{inside}area"
        self.areas: Counter[str] = Counter()

    def _column(
        self, role: str, given: str | None, usual: tuple[str, ...], inside: str, anywhere: bool = False
    ) -> str | None:
        if given:
            if found := [path for path in (inside + given, given) if path in self.names]:
                return found[0]
            if len(found := [path for path in self.names if path.endswith(f".{given}")]) == 1:
                return found[0]
            raise UserError(f'data.columns.{role}: {self.where} has no column "{given}".{suggest(given, self.names)}')
        for name in usual:
            found = [path for path in self.names if path == inside + name or (anywhere and path.endswith(f".{name}"))]
            if len(found) > 1:
                raise UserError(f"{self.where}: both {found[0]} and {found[1]} hold boxes. Choose with `columns.bbox`.")
            if found:
                return found[0]
        return None

    def annotate(self, entry: Entry, row: dict[str, Any], where: Where) -> None:
        entry.columns = {
            path: value for path, value in row.items() if isinstance(value, str | int | float) and path != "trace"
        }
        entry.declared = declared_size(row.get("width"), row.get("height"))
        try:
            if self.label and row.get(self.label) not in (None, -1, ""):  # -1 marks a hidden test label
                entry.label = self._name(self.label, row[self.label])
            if self.bbox:
                entry.annotations = self._annotations(self.bbox, row, where)
        except BadFile as error:
            entry.fail(self.problems, "bad_label", where, str(error))

    def _annotations(self, column: str, row: dict[str, Any], where: Where) -> list[Annotation] | None:
        boxes = row.get(column)
        if boxes is None:
            return [] if row.get(column.rpartition(".")[0]) == [] else None
        categories = row.get(self.category or "")
        if isinstance(boxes, list) and boxes and not isinstance(boxes[0], list):  # one box for the image
            boxes, categories = [boxes], categories if isinstance(categories, list) else [categories]
        if not isinstance(boxes, list) or not all(isinstance(box, list) and len(box) == 4 for box in boxes):
            raise BadFile(f"{column} must be a list of boxes of four numbers.")
        if self.category and boxes and (not isinstance(categories, list) or len(categories) != len(boxes)):
            raise BadFile(f"{self.category} must have one class for each of the {len(boxes)} boxes.")
        names = (
            [self._name(self.category, each) for each in categories or ()] if self.category else ["object"] * len(boxes)
        )
        annotations = [
            Annotation(name, tuple(map(number, box)), where) for name, box in zip(names, boxes, strict=False)
        ]
        for annotation, crowd, angle, score in zip(
            annotations,
            *(for_each(row, path, len(annotations)) for path in (self.crowd, self.angle, self.score)),
            strict=True,
        ):
            annotation.crowd, annotation.rotation = is_set(crowd), degrees(angle, self.rotation)
            annotation.score = score if isinstance(score, int | float) else None
        self.shapes.add(annotations, row)
        areas = row.get(self.area)
        for annotation, area in zip(annotations, areas if isinstance(areas, list) else (), strict=False):
            a, b, c, d = annotation.values
            fits = {"xywh cxcywh": c * d, "xyxy": (c - a) * (d - b)}
            self.areas.update(
                ["all", *(key for key, each in fits.items() if area and abs(each - number(area)) <= 0.02 * each)]
            )
        return annotations

    def _name(self, column: str, value: Any) -> str:
        names = self.names[column]
        if value is None or isinstance(value, list) or (isinstance(value, float) and math.isnan(value)):
            raise BadFile(f"{column} must be one class, not {json.dumps(value)[:40]}.")
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if names is not None and not (isinstance(value, str) and value in names):
            if not isinstance(value, int) or not 0 <= value < len(names):
                raise BadFile(f"class {value} has no name. The names go from 0 to {len(names) - 1}.")
            value = names[value]
        if not str(value).strip():
            raise BadFile(f"{column} gives a class whose name is empty.")
        return str(value)

    def reading(self, entries: list[Entry], box_format: str | None) -> Reading:
        declared = [name for column in (self.category, self.label) for name in self.names.get(column or "") or ()]
        seen = [annotation.name for entry in entries for annotation in entry.annotations or ()]
        seen += [entry.label for entry in entries if entry.label is not None]
        # An `area` column that matches width times height rules out corners, and the other way round.
        layouts = [key for key in ("xywh cxcywh", "xyxy") if self.areas[key] > 0.9 * self.areas["all"]]
        classes = list(dict.fromkeys([*filter(str.strip, declared), *sorted_names(seen)]))
        box_format = box_format or ("xywh" if self.own else None)
        return Reading(entries, classes, box_format, " ".join(layouts) or None, skeleton=self.shapes.skeleton)

"""One image's labels as `review.json` holds them: plain values, with classes by name."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from augforge.boxes import OPTIONAL_FIELDS, SHAPE_FIELDS, Boxes
from augforge.data.load import EVERY_OTHER_CLASS
from augforge.data.records import Record
from augforge.engine.table import Layout, Row, boxes_of
from augforge.errors import UserError
from augforge.geometry.keypoints import Skeleton
from augforge.seeds import fingerprint

FLAGS = ("iscrowd", "oriented")  # the columns in which an object that lacks the value has False


@dataclass(frozen=True)
class Labels:
    """`objects` is empty for a background and None if not annotated.

    An object has a `class`, a `bbox` in pixels, and its value in any other column of a row's `objects`.
    `skeleton` is the one column that is not a list: the JSON that names their keypoints.
    """

    objects: list[dict[str, Any]] | None = None
    label: str | None = None
    skeleton: str | None = None

    @classmethod
    def of_row(cls, row: Mapping[str, Any], classes: Sequence[str]) -> Self:
        label = None if row.get("label") is None else classes[row["label"]]
        if (columns := row["objects"]) is None:
            return cls(None, label)
        others = {name: column for name, column in columns.items() if name not in ("category", "skeleton") and column}
        objects = [
            {"class": classes[category]}
            | {
                name: column[at]
                for name, column in others.items()
                if column[at] is not None and column[at] is not False
            }
            for at, category in enumerate(columns["category"])
        ]
        return cls(objects, label, columns.get("skeleton"))

    @classmethod
    def of_boxes(cls, boxes: Boxes | None, classes: Sequence[str], label: int | None = None) -> Self:
        fields = tuple(name for name in OPTIONAL_FIELDS if boxes and name in boxes.columns())
        return cls.of_row({"objects": Layout(tuple(classes), True, fields).objects(boxes), "label": label}, classes)

    def as_row(self, classes: Sequence[str], columns: Collection[str]) -> Row:
        """A row's `objects`, with these columns, and its `label`."""
        label = None if self.label is None else classes.index(self.label)
        if self.objects is None:
            return {"objects": None, "label": label}
        objects = {
            name: self.skeleton
            if name == "skeleton"
            else [each.get(name, False if name in FLAGS else None) for each in self.objects]
            for name in columns
        }
        return {
            "objects": objects | {"category": [classes.index(each["class"]) for each in self.objects]},
            "label": label,
        }

    def boxes(self, classes: Sequence[str]) -> Boxes | None:
        columns = {"bbox", "skeleton", *(name for each in self.objects or () for name in each)}
        return boxes_of(self.as_row(classes, columns)["objects"])

    def give_to(self, record: Record, classes: Sequence[str], skeleton: Skeleton | None) -> None:
        """`skeleton` is the data's, whose mirror pairs may have been given since the review."""
        boxes = self.boxes(classes)
        if boxes and boxes.skeleton and skeleton:
            if boxes.skeleton.names not in (skeleton.names, Skeleton.numbered(len(skeleton.names)).names):
                raise UserError(
                    f"the review gives {record.original_id} the keypoints {', '.join(boxes.skeleton.names)}, and the "
                    f"data has {', '.join(skeleton.names)}. Restore it in `augforge view`, or edit review.json."
                )
            boxes = boxes.replace(skeleton=skeleton)
        record.boxes, record.label = boxes, None if self.label is None else classes.index(self.label)

    @property
    def has_shapes(self) -> bool:
        return any(name in each for each in self.objects or () for name in SHAPE_FIELDS)

    @property
    def annotated(self) -> bool:
        return self.objects is not None or self.label is not None

    @property
    def classes(self) -> set[str]:
        return {each["class"] for each in self.objects or ()} | ({self.label} if self.label is not None else set())

    def without_scores(self) -> Self:
        """A box that a person has checked is no longer a model's."""
        objects = self.objects and [{key: each[key] for key in each if key != "score"} for each in self.objects]
        return replace(self, objects=objects)

    def renamed(self, changes: Mapping[str, str | None], keep: Collection[str] = ()) -> Self:
        """As `data.classes` renames and drops classes. The names in `keep` have been through it already."""

        def new(name: str) -> str | None:
            return name if name in keep else changes.get(name, changes.get(EVERY_OTHER_CLASS, name))

        objects = self.objects and [
            each | {"class": name} for each in self.objects if (name := new(each["class"])) is not None
        ]
        return replace(self, objects=objects, label=self.label and new(self.label))

    def key(self) -> str:
        """The same for labels that differ only by rounding, or by the order of their boxes."""
        boxes = self.objects and sorted(
            (
                each["class"],
                _hundredths(each["bbox"]),
                each.get("iscrowd", False),
                each.get("score", -1),
                *_shapes(each),
            )
            for each in self.objects
        )
        return fingerprint(boxes, self.label)


def _shapes(each: Mapping[str, Any]) -> list[Any]:
    """Nothing for a plain box."""
    if not any(name in each for name in SHAPE_FIELDS):
        return []
    parts = [list(map(_hundredths, part)) for part in each.get("polygons", ())]
    return [parts, each.get("oriented", False), _hundredths(each.get("keypoints", ()))]


def _hundredths(values: Sequence[float]) -> list[int]:
    # Labels often lie on a half, which would round either way after a trip through relative coordinates.
    return [round(100 * value + 1e-4) for value in values]

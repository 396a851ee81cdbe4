"""One image's labels as `review.json` holds them: plain values, with classes by name."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from augforge.boxes import OPTIONAL_FIELDS
from augforge.data.load import EVERY_OTHER_CLASS
from augforge.data.records import Record
from augforge.engine.table import Layout, Row, boxes_of
from augforge.seeds import fingerprint


@dataclass(frozen=True)
class Labels:
    """`objects` is empty for a background and None if not annotated.

    An object has a `class`, a `bbox` in pixels, and its value in any other column of a row's `objects`.
    """

    objects: list[dict[str, Any]] | None = None
    label: str | None = None

    @classmethod
    def of_row(cls, row: Mapping[str, Any], classes: Sequence[str]) -> Self:
        label = None if row.get("label") is None else classes[row["label"]]
        if (columns := row["objects"]) is None:
            return cls(None, label)
        others = {name: column for name, column in columns.items() if name != "category" and column}
        objects = [
            {"class": classes[category]}
            | {
                name: column[at]
                for name, column in others.items()
                if column[at] is not None and column[at] is not False
            }
            for at, category in enumerate(columns["category"])
        ]
        return cls(objects, label)

    @classmethod
    def of_record(cls, record: Record, classes: Sequence[str]) -> Self:
        fields = tuple(name for name in OPTIONAL_FIELDS if record.boxes and name in record.boxes.columns())
        objects = Layout(tuple(classes), True, fields).objects(record.boxes)
        return cls.of_row({"objects": objects, "label": record.label}, classes)

    def as_row(self, classes: Sequence[str], columns: Collection[str]) -> Row:
        """A row's `objects`, with these columns, and its `label`."""
        label = None if self.label is None else classes.index(self.label)
        if self.objects is None:
            return {"objects": None, "label": label}
        objects = {
            name: [each.get(name, False if name == "iscrowd" else None) for each in self.objects] for name in columns
        }
        return {
            "objects": objects | {"category": [classes.index(each["class"]) for each in self.objects]},
            "label": label,
        }

    def give_to(self, record: Record, classes: Sequence[str]) -> None:
        row = self.as_row(classes, {"bbox", *(name for each in self.objects or () for name in each)})
        record.boxes, record.label = boxes_of(row["objects"]), row["label"]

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
            (each["class"], _hundredths(each["bbox"]), each.get("iscrowd", False), each.get("score", -1))
            for each in self.objects
        )
        return fingerprint(boxes, self.label)


def _hundredths(values: Sequence[float]) -> list[int]:
    # Labels often lie on a half, which would round either way after a trip through relative coordinates.
    return [round(100 * value + 1e-4) for value in values]

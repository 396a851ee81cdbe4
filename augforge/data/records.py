"""What a reader finds (entries), and what the rest of augforge works with (records)."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from augforge.boxes import Boxes
from augforge.data.problems import Problem, Problems, Where
from augforge.data.provenance import Provenance
from augforge.errors import UserError
from augforge.geometry.keypoints import Skeleton
from augforge.seeds import digest, fingerprint

SPLITS = ("train", "validation", "test")
Parts = list[list[np.ndarray]]  # for each part of a polygon, its outline and then its holes, as (N, 2) points
Keypoints = dict[str, tuple[float, ...]]  # x, y and COCO's visibility, by name


@dataclass(slots=True)
class Annotation:
    """One object as its file gives it. Its shapes are in the units of its box."""

    name: str
    values: tuple[float, ...]
    where: Where
    rotation: float = 0.0  # degrees clockwise about the box's centre
    crowd: bool = False
    score: float | None = None
    polygon: Parts | None = None
    oriented: bool = False  # its polygon, or else its rotated box, is an oriented box
    keypoints: Keypoints | None = None
    line: np.ndarray | None = None  # the (N, 2) points of an object that is marked only by a point or a line

    @property
    def has_shape(self) -> bool:
        return bool(self.polygon) or self.oriented or self.keypoints is not None or self.line is not None

    def shape_key(self) -> tuple[object, ...]:
        """Equal for equal shapes."""
        if not self.has_shape:
            return ()
        rings = [ring for part in self.polygon or () for ring in part] + ([] if self.line is None else [self.line])
        points = b"".join(ring.astype(np.float32).tobytes() for ring in rings)
        return points, self.rotation, *sorted((self.keypoints or {}).items())


@dataclass(slots=True)
class Entry:
    """One image as a reader found it. `annotations` is empty for a background and None if not annotated."""

    id: str
    path: str
    where: Where
    split: str = "train"
    annotations: list[Annotation] | None = None
    label: str | None = None
    declared: tuple[float, float] | None = None  # the width and height that the annotation states
    columns: dict[str, Any] = field(default_factory=dict)
    faulty: bool = False
    provenance: Provenance | None = None  # if it is a run's row
    faults: tuple[Problem, ...] = ()  # the errors that made it faulty

    @property
    def annotated(self) -> bool:
        """A label with a fault counts, so that what a label says never decides this."""
        return self.annotations is not None or self.label is not None or self.faulty

    def add(self, annotation: Annotation) -> None:
        self.annotations = self.annotations or []
        self.annotations.append(annotation)

    def fail(self, problems: Problems, kind: str, where: Where, message: str) -> None:
        """An image with one bad label goes whole: keeping its other boxes would leave an object unlabelled."""
        problems.error(kind, where, message)
        self.blame(problems[-1])

    def blame(self, fault: Problem) -> None:
        """As `fail`, for an error that has been reported already."""
        self.faulty, self.faults = True, (*self.faults, fault)


@dataclass
class Reading:
    entries: list[Entry]
    classes: list[str] = field(default_factory=list)
    box_format: str | None = None  # None where only the boxes themselves can tell
    layouts: str | None = None  # then, the layouts that the column names allow, such as "xywh cxcywh"
    keep_alive: object = None  # owns temporary files
    box_frame: str | None = None  # "stored" or "upright", where the user has said
    usual_frame: str | None = None  # what the labelling tool is known to do, if the boxes do not show it
    pixel_range: tuple[float, float] | None = None  # for images of more than 8 bits; measured if none is given
    all_images: list[str] = field(default_factory=list)  # what that is measured on, whichever entries are kept
    skeleton: Skeleton | None = None  # gives the keypoints their order, where the files state one
    task: str | None = None
    point_size: float | None = None
    credits: list[dict[str, str]] = field(default_factory=list)  # see credit.py


@dataclass(slots=True, eq=False)
class Record:
    """One sound image: its boxes lie inside the upright picture, and its labels index the classes."""

    id: str
    path: str
    digest: str
    width: int
    height: int
    boxes: Boxes | None
    label: int | None
    thumbnail: np.ndarray | None = None
    columns: dict[str, Any] = field(default_factory=dict)
    copies: int = -1  # the same number for near-duplicates
    group: str = ""  # the same for near-duplicates and for what `split:` ties together
    leaked: bool = False
    provenance: Provenance | None = None  # if it is a run's row
    frame: Record | None = None  # if it is a tile, what it was cut from

    def __post_init__(self) -> None:
        if self.boxes is not None:
            self.boxes = self.boxes.compact()

    @property
    def whole(self) -> Record:
        """What near-duplicates go by: tiles of one scene may not line up, and two of open water look alike."""
        return self.frame or self

    @property
    def annotated(self) -> bool:
        """Whether it has boxes or a label, or is a known background."""
        return self.boxes is not None or self.label is not None

    @property
    def original_id(self) -> str:
        """Its path in the user's data. A run's row has a number for an id, and keeps the path in its provenance."""
        return (self.provenance and self.provenance.source_id) or self.id

    @property
    def row_id(self) -> str:
        return self.provenance.row_id if self.provenance else ""

    @property
    def other_parents(self) -> list[str]:
        return self.provenance.other_parents if self.provenance else []

    def read(self) -> bytes:
        try:
            data = Path(self.path).read_bytes()
        except OSError as error:
            raise UserError(f"{self.id} can no longer be read ({error.strerror}). Run again.") from error
        if digest(data) != self.digest:
            raise UserError(f"{self.id} changed while augforge was running. Run again.")
        return data

    def labelled_image(self) -> list[object]:
        """All that a trainer sees."""
        if self.boxes is None:
            return [self.digest, None, self.label]
        columns = [_bytes(column) for name, column in self.boxes.columns().items() if name not in ("ids", "visible")]
        columns += [self.boxes.skeleton.to_json().encode()] if self.boxes.skeleton else []
        return [self.digest, digest(b"".join(columns)), self.label]

    def content(self) -> list[object]:
        """All that an output can depend on."""
        return [self.id, *self.labelled_image(), self.group, self.leaked, *self.other_parents]

    def class_counts(self) -> Counter[int]:
        if self.boxes is not None:
            return Counter(self.boxes.without_crowd().labels.tolist())
        return Counter([] if self.label is None else [self.label])

    def shows(self, classes: Iterable[int]) -> bool:
        """Whether it has an object, or the label, of any of these classes."""
        return not self.class_counts().keys().isdisjoint(classes)


def wholes(records: Iterable[Record]) -> list[Record]:
    """The same images, with each frame in place of its tiles."""
    return list(dict.fromkeys(record.whole for record in records))


def skeleton_of(records: Iterable[Record]) -> Skeleton | None:
    return next((each.boxes.skeleton for each in records if each.boxes and each.boxes.skeleton), None)


def _is_segmented(boxes: Boxes | None) -> bool:
    objects = boxes and boxes.polygons is not None and boxes.without_crowd()
    return bool(objects and objects.segmented.all())


def _bytes(column: np.ndarray) -> bytes:
    return b"".join(each.wkb if each else b"-" for each in column) if column.dtype == object else column.tobytes()


@dataclass
class Source:
    name: str
    format: str
    classes: list[str]
    splits: dict[str, list[Record]]
    problems: Problems
    keep_alive: list[object] = field(default_factory=list)
    credits: list[dict[str, str]] = field(default_factory=list)
    frames: dict[str, list[Record]] = field(default_factory=dict)  # if the splits hold tiles, what they held before

    def records(self) -> list[Record]:
        return [record for records in self.splits.values() for record in records]

    @property
    def has_boxes(self) -> bool:
        return any(record.boxes is not None for record in self.records())

    @property
    def has_labels(self) -> bool:
        return any(record.label is not None for record in self.records())

    @property
    def skeleton(self) -> Skeleton | None:
        return skeleton_of(self.records())

    def counts(self) -> dict[str, dict[str, int]]:
        """For each split: its images, those that leaked, and of the rest those with a box or a label.

        `segmented`, where there are any, are those labelled images in which every object has a polygon.
        """
        segmented = {
            split: sum(_is_segmented(record.boxes) and not record.leaked for record in records)
            for split, records in self.splits.items()
        }
        return {
            split: {
                "sources": len(records),
                "leaked": sum(record.leaked for record in records),
                "labelled": sum(bool(record.class_counts()) and not record.leaked for record in records),
            }
            | ({"segmented": segmented[split]} if segmented[split] else {})
            for split, records in self.splits.items()
        }

    def fingerprint(self) -> str:
        splits = {split: [record.content() for record in records] for split, records in self.splits.items()}
        return fingerprint(self.classes, splits)

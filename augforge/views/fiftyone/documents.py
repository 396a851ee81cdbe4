"""A sample's labels in FiftyOne's database, and the same labels as a review holds them."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from augforge.boxes import SHAPE_FIELDS
from augforge.engine.labels import Labels
from augforge.views.fiftyone.shape_documents import KINDS, Document, label_document, shape_fields
from augforge.views.fiftyone.shape_edits import SAME_PX, with_shapes

BOXES, LABEL, DOUBTFUL = "ground_truth", "label", "doubtful"
INDEXED = "indexed"  # for a sample with shapes, the labels that its documents were written from, in order of `index`
LABEL_FIELDS = (BOXES, LABEL, *KINDS, INDEXED)


@dataclass(frozen=True)
class AsBuilt:
    """What a sample keeps of its row, so that an edit can be saved or undone even after the run was rebuilt."""

    #: Whether it shows a real picture, and not an output.
    real: bool
    #: Whether it is a real training image that the data leaves unlabelled.
    frame: bool
    model_labelled: bool
    #: Of the row's own image, which is painted where the sample's is not.
    digest: str
    #: Before any review.
    labels: Labels
    doubtful: Labels
    #: For a training image, the key of the labels that its outputs were made from.
    outputs_from: str | None

    @classmethod
    def of(cls, sample: Document) -> Self:
        values = json.loads(sample["as_built"])
        return cls(**values | {name: Labels(**values[name]) for name in ("labels", "doubtful")})

    def text(self) -> str:
        return json.dumps(asdict(self))


def synced_text(tags: Sequence[str], labels: Labels) -> str:
    """A sample's tags and labels as they last stood in `review.json` too. A change on either side shows from it.

    Scores are left out: the App's editor writes back those that it loaded, which is nobody's edit.
    """
    return json.dumps([list(tags), labels.without_scores().key()])


def size_of(sample: Document) -> tuple[int, int]:
    return sample["metadata"]["width"], sample["metadata"]["height"]


def relative(box: Sequence[float], width: int, height: int) -> list[float]:
    return [value / side for value, side in zip(box, (width, height) * 2, strict=True)]


def same_box(first: Sequence[float], second: Sequence[float]) -> bool:
    return all(math.isclose(a, b, abs_tol=SAME_PX) for a, b in zip(first, second, strict=True))


def detections_of(sample: Document, field: str = BOXES) -> list[Document]:
    return list((sample.get(field) or {}).get("detections") or ())


def detections_field(labels: Labels, size: tuple[int, int]) -> Document | None:
    if labels.objects is None:
        return None
    has_shapes = labels.has_shapes
    detections = [
        label_document("Detection", each["class"])
        | ({"index": index} if has_shapes else {})
        | {"bounding_box": relative(each["bbox"], *size)}
        # FiftyOne's evaluation ignores a region that has `iscrowd`, as COCO does.
        | {name: each[key] for key, name in (("score", "confidence"), ("iscrowd", "iscrowd")) if key in each}
        for index, each in enumerate(labels.objects)
    ]
    return {"_cls": "Detections", "detections": detections}


def label_fields(labels: Labels, size: tuple[int, int]) -> Document:
    label = None if labels.label is None else label_document("Classification", labels.label)
    indexed = Labels(labels.objects if labels.has_shapes else None, skeleton=labels.skeleton)
    fields = {
        BOXES: detections_field(labels, size),
        LABEL: label,
        INDEXED: indexed != Labels() and json.dumps(vars(indexed)),
    }
    return {name: value for name, value in fields.items() if value} | shape_fields(labels.objects or (), size)


def indexed_labels(sample: Document) -> Labels:
    return Labels(**json.loads(sample.get(INDEXED) or "{}"))


def shown_boxes(sample: Document) -> list[tuple[Document, list[float]]]:
    """The detections that lie in the picture, each with its box in pixels."""
    placed = ((each, _in_pixels(each.get("bounding_box"), *size_of(sample))) for each in detections_of(sample))
    return [(detection, box) for detection, box in placed if box]


def shown_labels(sample: Document, known: Sequence[Mapping[str, Any]] = ()) -> Labels:
    """Cut to the picture. A box that has not moved keeps its exact place and all else that `known` says of it."""
    label = (sample.get(LABEL) or {}).get("label")
    boxes, drawn = [], indexed_labels(sample)
    for detection, box in shown_boxes(sample):
        earlier = next((each for each in known if same_box(each["bbox"], box)), {"bbox": box})
        shown = {"score": detection.get("confidence"), "iscrowd": bool(detection.get("iscrowd")) or None}
        found = {"class": detection.get("label") or ""}
        found |= {key: earlier[key] for key in earlier if key not in ("class", *SHAPE_FIELDS)} | shown
        boxes.append((detection.get("index"), {key: value for key, value in found.items() if value is not None}))
    objects = with_shapes(boxes, drawn, sample, size_of(sample))
    return Labels(None if sample.get(BOXES) is None and not objects else objects, label, drawn.skeleton)


def _in_pixels(box: Sequence[float] | None, width: int, height: int) -> list[float] | None:
    if not box or not all(map(math.isfinite, box)):
        return None
    left, top = max(box[0], 0) * width, max(box[1], 0) * height
    right, bottom = min(box[0] + box[2], 1) * width, min(box[1] + box[3], 1) * height
    return (
        [round(each, 8) for each in (left, top, right - left, bottom - top)] if left < right and top < bottom else None
    )

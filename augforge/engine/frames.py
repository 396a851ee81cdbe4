"""Model-labelled frames as a person reviews them: the unpainted picture, with the model's boxes."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from augforge.boxes import Boxes
from augforge.engine.plan import FOOTAGE, PROPOSALS
from augforge.engine.review import Review
from augforge.engine.run_files import RunFiles, is_model_labelled
from augforge.engine.table import SOURCES, boxes_of
from augforge.interfaces.draw import OUTSIDE
from augforge.seeds import digest

ORIGINALS = (SOURCES, FOOTAGE)  # the splits that hold what branches started from
LABELLED = ("train", PROPOSALS)  # those that hold a model's boxes


@dataclass(frozen=True)
class Frame:
    """`name` is its path within the data or the footage. `image` is its file, and the boxes are in its pixels."""

    name: str
    image: bytes
    boxes: Boxes
    doubtful: Boxes
    review_priority: float


def shows_frame(row: Mapping[str, Any], original: Mapping[str, Any] | None) -> bool:
    """Whether a row is this unannotated original with a model's boxes, and no other step has touched it."""
    if original is None or original["objects"] is not None:
        return False
    same_size = (row["width"], row["height"]) == (original["width"], original["height"])
    return same_size and len(json.loads(row["trace"])) == 1 and is_model_labelled(row)


def doubtful_boxes(row: Mapping[str, Any]) -> Boxes:
    table = np.reshape(_traced(row, "doubtful") or (), (-1, 6))
    return Boxes(table[:, :4], table[:, 4], scores=table[:, 5])


def review_priority(row: Mapping[str, Any]) -> float:
    return float(_traced(row, "review_priority") or 0)


def _traced(row: Mapping[str, Any], name: str) -> Any:
    return next((each[name] for step in json.loads(row["trace"]) for each in step["drawn"] if name in each), None)


def frame_rows(run: RunFiles) -> dict[str, dict[str, Any]]:
    """By row id, the rows that show a frame, without their images."""
    columns = ["source_id", "width", "height", "objects", "trace"]
    originals = {
        row["source_id"]: row
        for split in ORIGINALS
        for row in run.stored_rows(split, columns)
        if row["objects"] is None
    }
    rows = (row for split in LABELLED if originals for row in run.stored_rows(split, columns))
    return {row["id"]: row for row in rows if shows_frame(row, originals.get(row["source_id"]))}


def unreviewed_frames(run: RunFiles) -> Iterator[Frame]:
    """Each model-labelled frame that nobody has accepted, corrected or rejected, once. Images are streamed."""
    review = Review.read(run.path)
    rows = {row["source_id"]: row for row in reversed(frame_rows(run).values())}
    for original in (each for split in ORIGINALS for each in run.find_stored(split, source_id=rows)):
        name, data = original["source_id"], original["image"]["bytes"]
        row, key = rows[name], digest(data)
        if key not in review.corrections and not review.rejects((name, key)):
            boxes = boxes_of(row["objects"]) or Boxes([], [])
            name = name.partition("/")[2] if name.startswith(OUTSIDE) else name
            yield Frame(name, data, boxes, doubtful_boxes(row), review_priority(row))

"""The frames that a tiled run's tiles were cut from, which are what its checks score."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields

import numpy as np

from augforge.boxes import Boxes
from augforge.data.box_policy import BoxPolicy
from augforge.data.records import Record
from augforge.data.tile_names import frame_name, place_of
from augforge.data.tile_options import TileOptions
from augforge.data.tile_plan import cut_boxes
from augforge.engine.box_filter import FULLY_VISIBLE
from augforge.engine.plan import frames_of
from augforge.engine.table import SOURCES
from augforge.evaluation.merging import SAME_OBJECT_IOU, TileBoxes
from augforge.evaluation.run_dataset import RunDataset
from augforge.geometry.windows import grid, iou, pairs

SAME_PX = 0.01


@dataclass(slots=True, eq=False)
class TiledFrame(Record):
    """A detector is shown the windows of its `grid`, which no label has a say in. `tiles` are its rows in the run."""

    grid: np.ndarray = field(default_factory=lambda: np.empty((0, 4), int))
    tiles: Sequence[Record] = ()


def whole_images(dataset: RunDataset, split: str) -> list[Record]:
    """A split's images as the data gave them, with the review's labels. `train` is the source training split."""
    run, stored = dataset.run, SOURCES if split == "train" else split
    rows = dataset.sources if split == "train" else dataset.split(split)
    if not run.files(frames_of(split)):
        return rows
    options, by_frame = TileOptions(**run.manifest["recipe"]["data"]["tile"]), defaultdict(list)
    for row in rows:
        by_frame[frame_name(row.id)].append(row)
    corrections, frames = run.corrections, list[Record]()
    rejected = {frame_name(row["source_id"]) for row in run.find_stored(stored, id=corrections.left_out)}
    for record in map(dataset.record, run.stored_rows(frames_of(split))):
        tiles, windows = by_frame.pop(record.id, []), grid(record.width, record.height, options.size, options.overlap)
        own = {each.name: getattr(record, each.name) for each in fields(Record)}
        frame = TiledFrame(**own, grid=windows, tiles=tiles)
        frame.leaked = any(tile.leaked for tile in tiles)
        if record.id in rejected:  # part of it is not to be trusted, so it is not scored
            frame.boxes = None
        elif frame.boxes is not None and (edited := [each for each in tiles if each.row_id in corrections.labels]):
            frame.boxes = _corrected(frame, frame.boxes, edited)
        frames.append(frame)
    return [*frames, *(row for left_over in by_frame.values() for row in left_over)]  # reviewed tiles of footage


def _window(tile: Record) -> list[int]:
    _, left, top = place_of(tile.original_id) or ("", 0, 0)
    return [left, top, left + tile.width, top + tile.height]


def _corrected(frame: Record, boxes: Boxes, tiles: Sequence[Record]) -> Boxes:
    """A tile speaks for the objects that are whole in it, and for new ones."""
    gone, added = [], []
    for tile in tiles:
        built, now = boxes.cropped(*_window(tile)), tile.boxes or Boxes([], [])
        old, new = pairs(built.xyxy, now.xyxy)
        is_whole = built.visible >= FULLY_VISIBLE
        same = (np.abs(built.xyxy[old] - now.xyxy[new]) <= SAME_PX).all(axis=1)
        same &= (built.labels[old] == now.labels[new]) & (built.column("crowd")[old] == now.column("crowd")[new])
        of_a_part = ~is_whole[old] & (iou(built.xyxy[old], now.xyxy[new]) >= SAME_OBJECT_IOU)
        gone += np.setdiff1d(built.ids[is_whole], built.ids[old[same]]).tolist()
        added.append(now[np.setdiff1d(np.arange(len(now)), new[same | of_a_part])])
    new_objects = TileBoxes(added, np.array(list(map(_window, tiles))), frame.width, frame.height).merged()
    return Boxes.concatenate([boxes[~np.isin(boxes.ids, gone)], new_objects])


def rows_of(image: Record) -> Sequence[Record]:
    """The run's rows that show a scored image."""
    return image.tiles if isinstance(image, TiledFrame) else [image]


def on_rows(image: Record, found: Boxes) -> list[tuple[Record, Boxes]]:
    """A scored image's detections, as each of its rows shows them."""
    if not isinstance(image, TiledFrame):
        return [(image, found)]
    return [(tile, cut_boxes(found, _window(tile), BoxPolicy())[0]) for tile in image.tiles]


def from_rows(image: Record, found: Mapping[str, Boxes]) -> Boxes:
    """A scored image's detections, from those on its rows. `found` is by row id or, outside a run, by name."""
    parts = [found[row.row_id or row.id] for row in rows_of(image)]
    if not isinstance(image, TiledFrame):
        return parts[0]
    if not parts:
        return Boxes([], [], scores=[])
    boxes = TileBoxes(parts, np.array(list(map(_window, image.tiles))), image.width, image.height)
    return boxes.merged(without=boxes.seen_better_elsewhere())

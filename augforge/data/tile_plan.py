"""Which tiles a frame gives, and their boxes. No pixel is read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from augforge.boxes import Boxes
from augforge.data.box_policy import BoxPolicy
from augforge.data.records import Record
from augforge.data.tile_names import tile_name
from augforge.data.tile_options import TileOptions
from augforge.geometry.keypoints import UNLABELLED
from augforge.geometry.windows import grid, members, windows_for_cut
from augforge.seeds import derive_seed


@dataclass(frozen=True, slots=True, eq=False)
class Tile:
    """`remnants` are the parts of objects that lost their boxes and still plainly show, as xyxy."""

    frame: Record
    window: list[int]
    boxes: Boxes | None
    remnants: np.ndarray

    @property
    def id(self) -> str:
        return tile_name(self.frame.id, *self.window[:2])


def plan_tiles(frame: Record, options: TileOptions) -> list[Tile]:
    """A grid, and one more tile for each object that fits in one and that the grid only cuts."""
    windows, boxes = grid(frame.width, frame.height, options.size, options.overlap), frame.boxes
    if not boxes:
        return [Tile(frame, window, boxes, np.empty((0, 4))) for window in windows.tolist()]
    windows = np.vstack([windows, windows_for_cut(windows, _extents(boxes.without_crowd(), options.size))])
    return [
        Tile(frame, window, *cut_boxes(boxes[near], window, options.policy))
        for window, near in zip(windows.tolist(), members(windows, boxes.xyxy), strict=True)
    ]


def _extents(boxes: Boxes, size: int) -> np.ndarray:
    """Each box, with the keypoints that lie outside it if a tile can hold those too."""
    if boxes.keypoints is None:
        return boxes.xyxy
    points = np.where(boxes.keypoints[..., 2:] > UNLABELLED, boxes.keypoints[..., :2], boxes.xyxy[:, None, :2])
    low, high = np.minimum(boxes.xyxy[:, :2], points.min(axis=1)), np.maximum(boxes.xyxy[:, 2:], points.max(axis=1))
    low, high = np.floor(low), np.ceil(high)
    return np.where((high - low <= size).all(axis=1, keepdims=True), np.hstack([low, high]), boxes.xyxy)


def cut_boxes(boxes: Boxes, window: Sequence[int], policy: BoxPolicy) -> tuple[Boxes, np.ndarray]:
    """The boxes that a tile keeps, which have their ids in the frame, and its remnants."""
    cut = boxes.cropped(*window)
    order = np.argsort(boxes.ids)
    sizes = boxes.sizes[order[np.searchsorted(boxes.ids, cut.ids, sorter=order)]]
    # An object that is larger than a tile is judged by the most that a tile could show, or none might keep its box.
    sides = np.subtract(window[2:], window[:2])
    most = (sides / np.maximum(sizes, sides)).prod(axis=1)
    keep = policy.keeps(boxes, cut.replace(visible=np.where(cut.column("crowd"), 1, cut.visible / most)))
    return cut[keep], cut.xyxy[~keep & policy.plainly_shown(cut)]


def for_training(tiles: Sequence[Tile], share: float, seed: int) -> list[Tile]:
    """Those that are worth training on. One that shows only remnants is neither an example nor a background."""
    useful = [tile for tile in tiles if tile.boxes or not len(tile.remnants)]
    return [useful[index] for index in with_few_empty(useful, share, seed)]


def with_few_empty(tiles: Sequence[Tile | Record], share: float, seed: int) -> list[int]:
    """The indices of all but the empty tiles that are past this share of the annotated ones, chosen by the seed."""
    empty = [index for index, tile in enumerate(tiles) if tile.boxes is not None and not tile.boxes]
    full = sum(bool(tile.boxes) for tile in tiles)
    count = int(full * share / (1 - share) + 1e-9) if full and share < 1 else len(empty)
    dropped = set(sorted(empty, key=lambda index: derive_seed(seed, "empty", tiles[index].id))[count:])
    return [index for index in range(len(tiles)) if index not in dropped]

"""The tiles that a starting recipe gets where objects are small beside their frames."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from augforge.data.object_sizes import typical_sizes
from augforge.data.options import DataOptions
from augforge.data.records import Record
from augforge.data.tile_options import TileOptions
from augforge.data.tile_plan import for_training, plan_tiles

USUAL_INPUT_PX, SMALL_PX = 640, 16  # a trainer's image side, and an object that is hard to find there
OBJECTS_ACROSS = 16  # a tile
SMALLEST, LARGEST = 320, 1280
FRAME_IN_TILES = 1.5  # across; a smaller frame gains too little
MOST_OVERLAP = 0.5


class TilePlan(NamedTuple):
    lines: list[str]  # under `data:`
    notes: list[str]
    images: int  # in the training split, once it is cut


def plan_tiling(train: Sequence[Record], options: DataOptions, seed: int) -> TilePlan:
    proposed = None if "tile" in options.model_fields_set else _proposal(train)
    if not (tile := options.tile or (proposed and proposed[0])):
        return TilePlan([], [], len(train))
    count = len(for_training([each for frame in train for each in plan_tiles(frame, tile)], tile.empty, seed))
    if not proposed:
        return TilePlan([], [], count)
    note = f"{proposed[1]} So the recipe cuts the frames into tiles of {tile.size} px: {count:,} to train on."
    return TilePlan([f"tile: {{size: {tile.size}, overlap: {tile.overlap}, empty: {tile.empty}}}"], [note], count)


def _proposal(train: Sequence[Record]) -> tuple[TileOptions, str] | None:
    """With the reason for it."""
    sizes = typical_sizes(train)
    if not sizes or sizes.object_share * USUAL_INPUT_PX >= SMALL_PX or any(each.label is not None for each in train):
        return None
    size = int(np.clip(32 * round(OBJECTS_ACROSS * sizes.object_px / 32), SMALLEST, LARGEST))
    if sizes.image_px < FRAME_IN_TILES * size:
        return None
    # An object that is no longer than the overlap is whole in some tile of the grid.
    longest = np.concatenate([each.boxes.without_crowd().sizes.max(axis=1) for each in train if each.boxes])
    overlap = np.clip(math.ceil(20 * np.percentile(longest, 90) / size) / 20, TileOptions().overlap, MOST_OVERLAP)
    reason = (
        f"A typical object is {sizes.object_px:.0f} px in a frame of {sizes.image_px:,.0f}, which leaves "
        f"{sizes.object_share * USUAL_INPUT_PX:.0f} px at a trainer's usual {USUAL_INPUT_PX}."
    )
    return TileOptions(size=size, overlap=float(overlap)), reason

"""`data.tile`: cut frames into tiles, whose files are kept in the cache."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import PIL

from augforge.batching import prefetch
from augforge.cache import cached_folder
from augforge.code_digest import module_digest
from augforge.data.records import Record, Source
from augforge.data.tile_names import tile_name
from augforge.data.tile_options import TileOptions
from augforge.data.tile_plan import Tile, for_training, plan_tiles
from augforge.devices import core_count
from augforge.errors import UserError, plural
from augforge.images import decode, encode, is_lossless, painted_grey, probe
from augforge.progress import progress, say
from augforge.seeds import digest, fingerprint


def tile_source(source: Source, options: TileOptions, seed: int) -> None:
    """Each split's frames give way to their tiles. Splits, groups and leaks have been settled on the frames."""
    if source.has_labels:
        raise UserError(f"data.tile: {source.name} has a class for each whole image, which a tile may not show.")
    source.frames, source.splits = source.splits, {}
    for split, frames in source.frames.items():
        tiles = [tile for frame in frames for tile in plan_tiles(frame, options)]
        # Without its empty tiles, a held-out split would hide false detections from any trainer that scores it.
        source.splits[split] = _cut(for_training(tiles, options.empty, seed) if split == "train" else tiles)
    counts = ", ".join(f"{split} {len(tiles):,}" for split, tiles in source.splits.items())
    say(f"Tiles of {options.size} px from {plural(sum(map(len, source.frames.values())), 'frame')}: {counts}.")


def tile_frames(frames: Sequence[Record], options: TileOptions) -> list[Record]:
    """Every tile of each frame."""
    return _cut([tile for frame in frames for tile in plan_tiles(frame, options)])


def _cut(tiles: Sequence[Tile]) -> list[Record]:
    """A frame is decoded once, and only as many are in memory as there are threads."""
    records: list[Record] = []
    by_frame = (list(each) for _, each in groupby(tiles, lambda tile: tile.frame))
    with progress("Cutting tiles", len(tiles)) as advance:
        for made in prefetch(_records, by_frame, core_count()):
            records += made
            advance(len(made))
    return records


def _records(tiles: list[Tile]) -> list[Record]:
    frame = tiles[0].frame
    if tiles[0].window == [0, 0, frame.width, frame.height]:  # it keeps its bytes
        return [_record(tiles[0], Path(frame.path))]

    def fill(folder: Path) -> None:
        image, lossless = decode(data := frame.read()), is_lossless(data)
        for index, tile in enumerate(tiles):
            (folder / f"{index}.{'png' if lossless else 'jpg'}").write_bytes(encode(_pixels(tile, image), lossless))

    content = [(tile.window, _painting(tile).tolist(), len(tile.remnants)) for tile in tiles]
    key = fingerprint(frame.digest, content, module_digest(__name__), cv2.__version__, PIL.__version__)
    files = {path.stem: path for path in cached_folder("tiles", key, fill).iterdir()}
    return [_record(tile, files[str(index)]) for index, tile in enumerate(tiles)]


def _kept(tile: Tile) -> np.ndarray:
    return tile.boxes.xyxy if tile.boxes else np.empty((0, 4))


def _painting(tile: Tile) -> np.ndarray:
    """The boxes that its pixels depend on."""
    return np.vstack([tile.remnants, _kept(tile)]) if len(tile.remnants) else tile.remnants


def _pixels(tile: Tile, image: np.ndarray) -> np.ndarray:
    """A tile cannot be drawn again as a step's output is, so an object that would show without a box is hidden."""
    left, top, right, bottom = tile.window
    part = image[top:bottom, left:right]
    return painted_grey(part, tile.remnants, _kept(tile)) if len(tile.remnants) else part


def _record(tile: Tile, path: Path) -> Record:
    frame, image = tile.frame, probe(data := path.read_bytes())
    provenance = frame.provenance
    if provenance and provenance.source_id:
        name = tile_name(provenance.source_id, *tile.window[:2])
        provenance = replace(provenance, source_id=name, parents=(name, *provenance.other_parents))
    return replace(
        frame,
        id=tile.id,
        path=str(path),
        digest=digest(data),
        width=image.width,
        height=image.height,
        # To a step, the tile is the image: all that is in it is in view.
        boxes=None if tile.boxes is None else tile.boxes.replace(ids=None, visible=None),
        thumbnail=image.thumbnail,
        provenance=provenance,
        frame=frame,
    )

"""A tile's name holds its frame's name and its place, which so outlast a run and an export."""

import posixpath
import re

_PLACE = re.compile(r"_tile_x(\d+)_y(\d+)$")


def tile_name(frame: str, left: int, top: int) -> str:
    start, suffix = posixpath.splitext(frame)
    return f"{start}_tile_x{left}_y{top}{suffix}"


def place_of(name: str) -> tuple[str, int, int] | None:
    """The frame's name, and the tile's left and top. None if it is not a tile's name."""
    start, suffix = posixpath.splitext(name)
    match = _PLACE.search(start)
    return (start[: match.start()] + suffix, int(match[1]), int(match[2])) if match else None


def frame_name(name: str) -> str:
    """That of the frame which a tile was cut from. Any other image's name is its own."""
    return (place_of(name) or (name,))[0]

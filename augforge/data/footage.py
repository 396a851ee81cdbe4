"""Unlabelled frames to train on: read them from images or video, and keep them apart from held-out images."""

import math
from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2

from augforge.cache import cached_folder, file_digest
from augforge.code_digest import module_digest
from augforge.data.archive import ARCHIVE_SUFFIX, unpack
from augforge.data.frames import extract
from augforge.data.links import last_part, without_secrets
from augforge.data.names import safe_names
from augforge.data.problems import Problems
from augforge.data.records import Record, Source, wholes
from augforge.data.split_options import SplitOptions
from augforge.data.splits import mark_groups, near_any
from augforge.data.tree import Tree, fold, suffix
from augforge.data.unlabelled import outside_images, path_and_split
from augforge.data.videos import VIDEO_SUFFIXES, Place, frame_number, places_in, video_of, videos_in
from augforge.errors import OptionError, plural
from augforge.interfaces.draw import OUTSIDE
from augforge.seeds import fingerprint

EVERY_S = 1.0


@dataclass(frozen=True)
class Frames:
    """The frames that may be trained on, and those that would give away a held-out image."""

    kept: list[Record]
    near_duplicates: Sequence[Record] = ()
    same_video: Sequence[Record] = ()

    def left_out(self) -> dict[str, int]:
        return {"near_duplicates": len(wholes(self.near_duplicates)), "same_video": len(wholes(self.same_video))}

    def without_labelled(self, source: Source, training: Sequence[Record]) -> Frames:
        """Footage still holds the frames that were picked from it, and a model's boxes would contradict the user's."""
        labelled = _plain_places(source, [record for record in training if record.annotated])
        return replace(self, kept=[frame for frame in self.kept if _plain_place(frame.id) not in labelled])


def describe_left_out(counts: Mapping[str, int]) -> str:
    """In words, what `Frames.left_out` counted."""
    reasons = {
        "near_duplicates": "with a near-duplicate in a held-out split",
        "same_video": "from a held-out video, or stretch of one",
    }
    return ", and ".join(f"{plural(count, 'frame')} {reasons[key]}" for key, count in counts.items() if count)


def unannotated_frames(source: Source, training: Sequence[Record], held_out: Sequence[Record]) -> Frames:
    frames = [record for record in training if not record.annotated]
    # Where the user's `pattern` or `column` cuts a video into groups, only the held-out groups count.
    taken = set(zip(videos_in(source, held_out), (record.group for record in held_out), strict=True))
    videos = zip(videos_in(source, frames), frames, strict=True)
    return _apart(frames, held_out, [bool(video) and (video, frame.group) in taken for video, frame in videos])


def outside_frames(footage: Source, source: Source, held_out: Sequence[Record], split: SplitOptions | None) -> Frames:
    """`footage` is from `read_footage`. Its frames get ids that none of the data's images can have."""
    frames, folder = footage.records(), Path(last_part(path_and_split(footage.name)[0])).expanduser().resolve().name
    taken, gap = sorted(_plain_places(source, held_out)), split.gap if split else None
    # A video that gives no training image stays held out whole, as a supplied test video must.
    trained = _plain_places(source, list(set(source.records()) - set(held_out))) if gap else ()
    gaps = {video: gap for video, _ in trained}

    def is_near(frame: Record) -> bool:
        # A bare `frame_12.jpg` is named after the folder that the user gave.
        if not (place := _plain_place(frame.original_id) or _plain_place(f"{folder}/{frame.id}")):
            return False
        after = bisect(taken, place)
        neighbours = taken[max(after - 1, 0) : after + 1]
        return any(
            video == place[0] and abs(number - place[1]) < (gaps.get(video) or math.inf) for video, number in neighbours
        )

    found = _apart(frames, held_out, list(map(is_near, frames)))
    return replace(found, kept=[replace(each, id=f"{OUTSIDE}{folder}/{each.id}") for each in found.kept])


def _plain_places(source: Source, records: Sequence[Record]) -> set[Place]:
    return {(_plain_name(video), number) for video, number in filter(None, places_in(source, records))}


def _plain_place(path: str) -> Place | None:
    return (_plain_name(video), frame_number(path)) if (video := video_of(path)) else None


def _plain_name(video: str) -> str:
    """Frame extraction writes `Dive 1.mp4` as `Dive_1`, and another tool may not."""
    return fold(safe_names([video])[0])


def _apart(frames: list[Record], held_out: Sequence[Record], same_video: list[bool]) -> Frames:
    marked = list(zip(frames, near_any(frames, held_out), same_video, strict=True))
    return Frames(
        [frame for frame, near, shared in marked if not (near or shared)],
        [frame for frame, near, _ in marked if near],
        [frame for frame, near, shared in marked if shared and not near],
    )


def read_footage(name: str, every_s: float | None = None) -> Source:
    """Any image set, a video file, or a folder or zip of videos, images or both. No label is read."""
    videos, has_images = _contents(name)
    if every_s and not videos:
        raise OptionError(
            f"it is for video, and {without_secrets(name)} holds none. To take fewer images, use `limit`.", ("every",)
        )
    parts = [("", outside_images(name, None, 0))] if has_images else []
    for place, video in videos.items():
        parts.append((place, outside_images(str(_cached_frames(video, every_s or EVERY_S)), None, 0)))
    records = [replace(record, id=f"{place}{record.id}") for place, part in parts for record in part.records()]
    footage = Source(without_secrets(name), "images", [], {"train": records}, Problems(), [part for _, part in parts])
    footage.credits = parts[0][1].credits if has_images else []
    mark_groups(footage, None)
    return footage


def holds_video(name: str) -> bool:
    return bool(_contents(name)[0])


def _contents(name: str) -> tuple[dict[str, Path], bool]:
    """The videos, each by what to put before its frames' names, and whether there are images to read as well."""
    path = Path(name).expanduser()
    if path.is_file() and suffix(name) in VIDEO_SUFFIXES:
        return {"": path}, False
    if path.is_file() and ARCHIVE_SUFFIX.search(name):
        path = unpack(path)
    if not path.is_dir():
        return {}, True
    tree = Tree(path, name)
    videos = {f"{file}/": tree.root / file for file in tree.with_suffix(*VIDEO_SUFFIXES)}
    return videos, bool(tree.images) or not videos


def _cached_frames(video: Path, every_s: float) -> Path:
    def fill(folder: Path) -> None:
        extract([video], folder, every_s)

    key = fingerprint(video.stem, file_digest(video), every_s, module_digest(extract.__module__), cv2.__version__)
    return cached_folder("frames", key, fill)

"""Which video an image is a frame of, and where in it, going by its path."""

import math
import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from augforge.data.records import Record, Source
from augforge.data.tree import basename, fold, split_of_folder, stem

Place = tuple[str, int]  # a video, and a frame's number in it
_CONTAINERS = ("mp4", "mov", "avi", "mkv", "webm", "m4v", "mpg", "mpeg", "wmv", "mts", "m2ts", "flv", "3gp")
VIDEO_SUFFIXES = tuple(f".{each}" for each in _CONTAINERS)
_GAP = r"[_\-. ]"
_CONTAINER = f"(?:{'|'.join(_CONTAINERS)})"
# No letter may come before the word: a `wireframe_3` is no frame.
_FRAME = re.compile(rf"(.*?){_GAP}*(?<![a-z])(?:key)?(?:frame|frm){_GAP}*(\d+)", re.I)
_CAMEL_CASE_FRAME = re.compile(r"(.+[a-z])Frame(\d+)")
# Roboflow writes `dive_mp4-12`, and VoTT `dive.mp4#t=12`.
_AFTER_CONTAINER = re.compile(rf"(.+?){_GAP}{_CONTAINER}(?:{_GAP}+(?:t-)?|#t=)(\d+)", re.I)
# Label Studio puts eight random hex digits before an upload's name. A date has eight digits too, and stays.
_UPLOAD_PREFIX = re.compile(r"^(?:(?!(?:19|20)\d\d[01]\d[0-3]\d)[0-9a-f]{8}(?:-|__)(?=.+(?i:frame)))+")
_CONTAINER_SUFFIX = re.compile(rf"{_GAP}{_CONTAINER}$", re.I)
_PLAIN_FOLDER = re.compile(
    rf"(?:(?:all|raw|extracted|jpeg|png){_GAP}?)?(?:images?|imgs?|img1|frames?|pictures|photos|data|dataset|default|rgb)"
    r"|obj(?:_\w+_data)?|\.*",
    re.I,
)


def video_of(image_id: str) -> str | None:
    """The video's name, the same in whichever split the frame lies. None if the path names no video."""
    if not (match := _match(image_id)):
        return None
    if match[1]:
        return _CONTAINER_SUFFIX.sub("", match[1])
    # A bare `frame_12` recurs across unrelated videos, and Roboflow puts them all in one folder.
    return None if ".rf." in stem(image_id) else _video_folder(image_id)


def frame_number(image_id: str) -> int:
    """Its place in the video that `video_of` names, and otherwise 0."""
    return int(match[2]) if (match := _match(image_id)) else 0


def _match(image_id: str) -> re.Match[str] | None:
    name = _UPLOAD_PREFIX.sub("", stem(image_id).partition(".rf.")[0])
    return _FRAME.match(name) or _CAMEL_CASE_FRAME.match(name) or _AFTER_CONTAINER.match(name)


def _video_folder(image_id: str) -> str | None:
    names: list[str] = []
    for folder in image_id.split("/")[:-1]:
        if _PLAIN_FOLDER.fullmatch(folder):
            continue
        # What lies above a split's folder names the dataset.
        names = [] if split_of_folder(folder) else [*names, folder]
    return "/".join(names) or None


def videos_in(source: Source, records: Sequence[Record]) -> list[str | None]:
    """Each record's video. A folder that gives its images their class is not one."""
    classes = set(map(fold, source.classes))

    def video(record: Record) -> str | None:
        path = record.original_id
        name = video_of(path)
        if name and record.label is not None and not video_of(basename(path)) and "/" not in name:
            return None if source.format == "classes" or fold(name) in classes else name
        return name

    return list(map(video, records))


def places_in(source: Source, records: Sequence[Record]) -> list[Place | None]:
    videos = zip(videos_in(source, records), records, strict=True)
    return [(video, frame_number(record.original_id)) if video else None for video, record in videos]


def distances(places: Sequence[Place | None]) -> dict[Place, float]:
    """In order, each frame's distance from the one before it. A video's first is infinitely far from any."""
    ordered = pairwise([("", 0), *sorted(set(filter(None, places)))])
    return {place: place[1] - before[1] if place[0] == before[0] else math.inf for before, place in ordered}


def stretches_in(source: Source, records: Sequence[Record], gap: int | None) -> Sequence[object]:
    """Each record's stretch of video, or None. A stretch ends with its video, or where the next frame is `gap` away."""
    if not gap:
        return videos_in(source, records)
    apart = distances(places := places_in(source, records))
    stretch_of = dict(zip(apart, accumulate(int(distance >= gap) for distance in apart.values()), strict=True))
    return [place and stretch_of[place] for place in places]


def sharing_a_video(source: Source) -> dict[str, int]:
    """For each held-out split, how many of its images are frames of a video that is also in train."""
    trained = set(videos_in(source, source.splits.get("train", ()))) - {None}
    return {
        split: sum(video in trained for video in videos_in(source, records))
        for split, records in source.splits.items()
        if split != "train"
    }

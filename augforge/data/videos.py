"""Which video an image is a frame of, going by its path."""

import re
from collections.abc import Sequence

from augforge.data.records import Record, Source
from augforge.data.tree import basename, fold, split_of_folder, stem

_CONTAINERS = ("mp4", "mov", "avi", "mkv", "webm", "m4v", "mpg", "mpeg", "wmv", "mts", "m2ts", "flv", "3gp")
VIDEO_SUFFIXES = tuple(f".{each}" for each in _CONTAINERS)
_GAP = r"[_\-. ]"
_CONTAINER = f"(?:{'|'.join(_CONTAINERS)})"
# No letter may come before the word: a `wireframe_3` is no frame.
_FRAME = re.compile(rf"(.*?){_GAP}*(?<![a-z])(?:key)?(?:frame|frm){_GAP}*\d", re.I)
_CAMEL_CASE_FRAME = re.compile(r"(.+[a-z])Frame\d")
# Roboflow writes `dive_mp4-12`, and VoTT `dive.mp4#t=12`.
_AFTER_CONTAINER = re.compile(rf"(.+?){_GAP}{_CONTAINER}(?:{_GAP}+(?:t-)?|#t=)\d", re.I)
_CONTAINER_SUFFIX = re.compile(rf"{_GAP}{_CONTAINER}$", re.I)
_PLAIN_FOLDER = re.compile(
    rf"(?:(?:all|raw|extracted|jpeg|png){_GAP}?)?(?:images?|imgs?|img1|frames?|pictures|photos|data|dataset|default|rgb)"
    r"|obj(?:_\w+_data)?|\.*",
    re.I,
)


def video_of(image_id: str) -> str | None:
    """The video's name, the same in whichever split the frame lies. None if the path names no video."""
    name, from_roboflow, _ = stem(image_id).partition(".rf.")
    match = _FRAME.match(name) or _CAMEL_CASE_FRAME.match(name) or _AFTER_CONTAINER.match(name)
    if not match:
        return None
    if match[1]:
        return _CONTAINER_SUFFIX.sub("", match[1])
    # A bare `frame_12` recurs across unrelated videos, and Roboflow puts them all in one folder.
    return None if from_roboflow else _video_folder(image_id)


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


def sharing_a_video(source: Source) -> dict[str, int]:
    """For each held-out split, how many of its images are frames of a video that is also in train."""
    trained = set(videos_in(source, source.splits.get("train", ()))) - {None}
    return {
        split: sum(video in trained for video in videos_in(source, records))
        for split, records in source.splits.items()
        if split != "train"
    }

"""Extract frames from video, to label."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from augforge.data.duplicates import NEAR, unit
from augforge.data.names import safe_names
from augforge.errors import UserError
from augforge.images import THUMBNAIL, encode
from augforge.progress import progress

# A frame is new if any thumbnail pixel changed by this many grey levels, as when a small object drifts in.
MIN_PIXEL_CHANGE = 24


@dataclass
class Extracted:
    video: Path
    written: int = 0
    duplicates: int = 0


def extract(videos: Sequence[Path], folder: Path, every_s: float, keep_duplicates: bool = False) -> list[Extracted]:
    """Frames are named `VIDEO_frame000123.jpg`, so that splits and checks can group them by video."""
    videos = list({video.resolve(): video for video in videos}.values())
    for video in videos:
        _open(video).release()
    folder.mkdir(parents=True, exist_ok=True)
    results = []
    for video, name in zip(videos, safe_names(video.stem for video in videos), strict=True):
        results.append(result := Extracted(video))
        kept = np.empty((0, THUMBNAIL, THUMBNAIL), np.int16)
        for index, frame in _frames(video, every_s):
            small = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), (THUMBNAIL,) * 2, interpolation=cv2.INTER_AREA)
            if not keep_duplicates and _is_near_duplicate(small, kept):
                result.duplicates += 1
                continue
            kept = np.concatenate([kept, small[None]])
            path, data = folder / f"{name}_frame{index:06}.jpg", encode(frame, lossless=False)
            if not path.exists():
                path.write_bytes(data)
            elif path.read_bytes() != data:  # it may have labels by now
                raise UserError(f"{path} exists and is another picture. Rename the video, or choose another --to.")
            result.written += 1
        if not result.written:
            raise UserError(f"{video}: no frame could be decoded. Convert it to H.264, for example with ffmpeg.")
    return results


def _is_near_duplicate(small: np.ndarray, kept: np.ndarray) -> bool:
    change = np.abs(kept - small).max(axis=(1, 2))
    correlated = (unit(kept[change < MIN_PIXEL_CHANGE]) * unit(small)).sum(axis=(1, 2)) > NEAR
    return bool(correlated.any() or (change <= 2).any())  # blank frames correlate with nothing


def _open(video: Path) -> cv2.VideoCapture:
    if not video.is_file():
        raise UserError(f"{video}: no such file.")
    capture = cv2.VideoCapture(str(video.resolve()), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise UserError(f"{video}: not a video that can be read. Convert it to H.264, for example with ffmpeg.")
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # phones store the rotation as metadata
    return capture


def _frames(video: Path, every_s: float) -> Iterator[tuple[int, np.ndarray]]:
    """Sample frames by timestamp, so that a variable frame rate does not skew the interval."""
    capture = _open(video)
    rate = capture.get(cv2.CAP_PROP_FPS) or 25
    index, due = 0, 0
    try:
        with progress(video.name, max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 1), "frames") as advance:
            while capture.grab():
                seconds = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 or index / rate
                if (tick := math.floor(seconds / every_s + 1e-3)) >= due:
                    decoded, frame = capture.retrieve()
                    if decoded:
                        due = tick + 1
                        yield index, cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
                index += 1
                advance(1)
    finally:
        capture.release()

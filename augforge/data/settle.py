"""Hold a reader's entries against the images themselves, and turn the sound ones into records."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from augforge.boxes import Boxes
from augforge.data.box_formats import establish, to_corners
from augforge.data.problems import Problems, Where
from augforge.data.records import SPLITS, Entry, Reading, Record
from augforge.devices import core_count
from augforge.feeding import ahead
from augforge.images import Probe, UnreadableImage, probe
from augforge.progress import progress
from augforge.seeds import digest

CHUNK = 64
ROUNDING_PX = 1.0  # an overshoot this small is clipped without a remark
Corners = tuple[float, ...]
Scan = tuple[str, Probe]


def settle(reading: Reading, problems: Problems, name: str) -> dict[str, list[Record]]:
    scanned = []
    for entry, scan in zip(reading.entries, _scan_all(reading.entries), strict=True):
        if isinstance(scan, str):
            entry.fail(problems, "unreadable_image", entry.where, scan)
        elif not entry.faulty:
            scanned.append((entry, scan))
    box_format = _box_format(reading, scanned, problems, name)
    index = {label: number for number, label in enumerate(reading.classes)}
    splits: dict[str, list[Record]] = {split: [] for split in SPLITS}
    remarks: Counter[str] = Counter()
    for entry, (checksum, image) in scanned:
        boxes = _boxes(entry, image, box_format, index, problems, remarks)
        label = None if entry.label is None else index[entry.label]
        if not entry.faulty:
            size = image.width, image.height
            record = Record(entry.id, entry.path, checksum, *size, boxes, label, image.thumbnail, entry.columns)
            splits[entry.split].append(record)
    for remark, count in remarks.items():
        problems.note("boxes_adapted", Where(name), f"{remark} ({count:,}).")
    return {split: records for split, records in splits.items() if records}


def _scan_all(entries: Sequence[Entry]) -> Iterator[Scan | str]:
    chunks = [entries[start : start + CHUNK] for start in range(0, len(entries), CHUNK)]
    with progress("Reading", len(entries)) as advance:
        for scans in ahead(lambda chunk: [_scan(entry.path) for entry in chunk], chunks, core_count()):
            advance(len(scans))
            yield from scans


def _scan(path: str) -> Scan | str:
    try:
        data = Path(path).read_bytes()
        return digest(data), probe(data)
    except OSError as error:
        return f"cannot be read ({error.strerror})."
    except UnreadableImage as error:
        return f"{error}."


def _box_format(reading: Reading, scanned: list[tuple[Entry, Scan]], problems: Problems, name: str) -> str:
    if reading.box_format:
        return reading.box_format
    rows = [
        (*mark.values, *(entry.declared or (image.width, image.height)))
        for entry, (_, image) in scanned
        for mark in entry.marks or ()
        if all(map(math.isfinite, mark.values))
    ]
    if not rows:
        return "xyxy"
    table = np.array(rows)
    found = establish(table[:, :4], table[:, 4:], reading.layouts, name)
    if found != reading.layouts:
        problems.note("box_format", Where(name), f"boxes are read as {found}, the only format that they fit.")
    return found


def _boxes(
    entry: Entry, image: Probe, box_format: str, index: dict[str, int], problems: Problems, remarks: Counter[str]
) -> Boxes | None:
    if not entry.marks:
        return None if entry.marks is None else Boxes([], [])
    width, height = image.width, image.height
    frame = entry.declared or (width, height)
    corners = [to_corners(mark.values, box_format, *frame) for mark in entry.marks]
    if frame != (width, height):
        try:
            corners = _in_upright_frame(corners, frame, image, box_format.endswith("relative"), remarks)
        except ValueError as error:
            entry.fail(problems, "size_mismatch", entry.marks[0].where, str(error))
            return None
    kept: dict[tuple[int, Corners], None] = {}
    for mark, (x1, y1, x2, y2) in zip(entry.marks, corners, strict=True):
        if not math.isfinite(x1 + y1 + x2 + y2):
            entry.fail(problems, "bad_label", mark.where, "a box has a value that is not a finite number.")
            continue
        if x2 < x1 or y2 < y1:
            problems.warn("reversed_corners", mark.where, "the corners are reversed; put in order.")
            x1, y1, x2, y2 = min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
        box = max(x1, 0), max(y1, 0), min(x2, width), min(y2, height)
        over = max(-x1, -y1, x2 - width, y2 - height)
        if x1 == x2 or y1 == y2:
            problems.warn("zero_area", mark.where, "the box has no area; dropped.")
        elif box[0] >= box[2] or box[1] >= box[3]:
            problems.warn("outside_image", mark.where, f"the box is outside the {width}x{height} image; dropped.")
        elif (index[mark.name], box) in kept:
            problems.warn("repeated_box", mark.where, "the box is repeated; kept once.")
        else:
            if over > ROUNDING_PX:
                problems.warn("over_edge", mark.where, f"the box runs {over:.1f} px over the edge; clipped.")
            kept[index[mark.name], box] = None
    # If every box was faulty, the image still holds something: it is not a background.
    return Boxes([box for _, box in kept], [label for label, _ in kept]) if kept else None


def _in_upright_frame(
    corners: list[Corners], frame: tuple[float, float], image: Probe, relative: bool, remarks: Counter[str]
) -> list[Corners]:
    """Boxes that were drawn on a picture of another size, or before its EXIF rotation."""
    width, height = image.width, image.height

    def same_shape(across: float, down: float) -> bool:
        return abs(across * height - down * width) <= 1.5 * max(width, height, across, down)

    def fit(across: float, down: float) -> bool:
        return all(max(x1, x2) <= across * 1.05 and max(y1, y2) <= down * 1.05 for x1, y1, x2, y2 in corners)

    turned = image.orientation > 4 and same_shape(frame[1], frame[0]) and not same_shape(*frame)
    stated = f"the annotation is for a {frame[0]:g}x{frame[1]:g} image, but the file is {width}x{height}"
    if not fit(*frame) and not relative:
        if turned and frame == (height, width) and fit(width, height):
            return corners  # drawn upright by a tool that wrote down the stored size
        raise ValueError(f"{stated}, and its boxes do not fit the stated size. Correct the size.")
    if not (turned or relative or same_shape(*frame)):
        raise ValueError(f"{stated}. It may have been stretched, cropped or turned since. Correct the size.")
    boxes = np.array(corners).reshape(-1, 2, 2) / frame
    if turned:
        remarks["images labelled before their EXIF rotation; boxes turned upright"] += 1
        mirrored = {5: [], 6: [0], 7: [0, 1], 8: [1]}[image.orientation]
        boxes = boxes[..., ::-1].copy()
        boxes[..., mirrored] = 1 - boxes[:, ::-1][..., mirrored]
    else:
        remarks["images resized since they were labelled; boxes scaled to match"] += 1
    return [tuple(box) for box in (boxes * (width, height)).reshape(-1, 4).tolist()]

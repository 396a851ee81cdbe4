"""Validate a reader's entries against the images themselves, and convert the valid ones to records."""

import math
from collections import Counter

import numpy as np

from augforge.boxes import Boxes
from augforge.data import orientation
from augforge.data.box_formats import around_rotated, establish, to_corners
from augforge.data.convert import Scan, Scanner
from augforge.data.orientation import Corners, Size
from augforge.data.problems import Problems, Where
from augforge.data.records import SPLITS, Annotation, Entry, Reading, Record
from augforge.data.shapes import ROUNDING_PX, Frame, ShapeValidator
from augforge.images import Probe

MAX_COMPARED = 20  # objects with one box, among which a repeat is looked for


def validate(reading: Reading, problems: Problems, name: str) -> dict[str, list[Record]]:
    scanned = []
    for entry, scan in zip(reading.entries, Scanner(reading).scan_all(problems, name), strict=True):
        if isinstance(scan, str):
            entry.fail(problems, "unreadable_image", entry.where, scan)
        elif not entry.faulty:
            scanned.append((entry, scan))
    box_format = _box_format(reading, scanned, problems, name)
    frames = _frames(reading, scanned, box_format)
    index = {label: number for number, label in enumerate(reading.classes)}
    splits: dict[str, list[Record]] = {split: [] for split in SPLITS}
    remarks: Counter[str] = Counter()
    shapes = ShapeValidator(reading, problems)
    for (entry, (checksum, image)), frame in zip(scanned, frames, strict=True):
        boxes = None if entry.annotations is None else Boxes([], [])
        if entry.annotations:
            try:
                corners, drawn_on = _in_upright_frame(entry, image, box_format, frame, remarks)
            except ValueError as error:
                entry.fail(problems, "size_mismatch", entry.annotations[0].where, str(error))
                continue
            boxes = _boxes(entry, corners, image, index, shapes, drawn_on)
        label = None if entry.label is None else index[entry.label]
        if not entry.faulty:
            size = image.width, image.height
            record = Record(entry.id, entry.path, checksum, *size, boxes, label, image.thumbnail, entry.columns)
            record.provenance = entry.provenance
            splits[entry.split].append(record)
    for remark, count in remarks.items():
        problems.note("boxes_adapted", Where(name), f"{remark} ({count:,}).")
    return {split: records for split, records in splits.items() if records}


def _box_format(reading: Reading, scanned: list[tuple[Entry, Scan]], problems: Problems, name: str) -> str:
    if reading.box_format:
        return reading.box_format
    rows = [
        (*annotation.values, *(entry.declared or (image.width, image.height)))
        for entry, (_, image) in scanned
        for annotation in entry.annotations or ()
        if all(map(math.isfinite, annotation.values))
    ]
    if not rows:
        return "xyxy"
    table = np.array(rows)
    found = establish(table[:, :4], table[:, 4:], reading.layouts, name)
    if found != reading.layouts:
        problems.note("box_format", Where(name), f"boxes are read as {found}, the only format that they fit.")
    return found


def _frames(reading: Reading, scanned: list[tuple[Entry, Scan]], box_format: str) -> list[str | None]:
    """Each image's box coordinate frame, before or after EXIF rotation. None where the evidence conflicts."""
    if reading.box_frame:
        return [reading.box_frame if image.orientation > 1 else "upright" for _, (_, image) in scanned]
    proven: list[str | None] = []
    stored_sizes = False
    for entry, (_, image) in scanned:
        if not entry.annotations or image.orientation == 1:
            proven.append(None)
            continue
        corners = [to_corners(annotation.values, box_format, 1, 1) for annotation in entry.annotations]
        proven.append(orientation.evidence(corners, entry.declared, image, box_format.endswith("relative")))
        stored_sizes |= orientation.states_stored_size(entry.declared, image)
    found = set(filter(None, proven)) or {reading.usual_frame or ("stored" if stored_sizes else "upright")}
    common = found.pop() if len(found) == 1 else None
    pairs = zip(scanned, proven, strict=True)
    return [own or (common if image.orientation > 1 else "upright") for (_, (_, image)), own in pairs]


def _boxes(
    entry: Entry, corners: list[Corners], image: Probe, index: dict[str, int], shapes: ShapeValidator, frame: Frame
) -> Boxes | None:
    width, height, problems = image.width, image.height, shapes.problems
    kept: list[tuple[int, Corners, Annotation]] = []
    with_box: dict[tuple[int, Corners, bool], list[Annotation]] = {}
    for annotation, (x1, y1, x2, y2) in zip(entry.annotations or (), corners, strict=True):
        if not math.isfinite(x1 + y1 + x2 + y2):
            entry.fail(problems, "bad_label", annotation.where, "a box has a value that is not a finite number.")
            continue
        if annotation.line is not None:
            x1, y1, x2, y2 = shapes.widened(entry, annotation, (x1, y1, x2, y2))
        if x2 < x1 or y2 < y1:
            problems.warn("reversed_corners", annotation.where, "the corners are reversed; put in order.")
            x1, y1, x2, y2 = min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
        box = max(x1, 0), max(y1, 0), min(x2, width), min(y2, height)
        over = max(-x1, -y1, x2 - width, y2 - height)
        earlier = with_box.setdefault((index[annotation.name], box, annotation.crowd), [])
        if x1 == x2 or y1 == y2:
            problems.warn("zero_area", annotation.where, "the box has no area; dropped.")
        elif box[0] >= box[2] or box[1] >= box[3]:
            problems.warn("outside_image", annotation.where, f"the box is outside the {width}x{height} image; dropped.")
        elif any(shapes.are_alike(annotation, each) for each in earlier[-MAX_COMPARED:]):
            problems.warn("repeated_box", annotation.where, "the box is repeated; kept once.")
        else:
            if over > ROUNDING_PX and annotation.line is None and not (annotation.oriented and shapes.wanted):
                problems.warn("over_edge", annotation.where, f"the box runs {over:.1f} px over the edge; clipped.")
            kept.append((index[annotation.name], box, annotation))
            earlier.append(annotation)
    if not kept:  # the image still holds something: it is not a background
        return None
    labels, xyxy, annotations = zip(*kept, strict=True)
    crowd = [annotation.crowd for annotation in annotations]
    scores = [math.nan if annotation.score is None else annotation.score for annotation in annotations]
    has_scores = not all(map(math.isnan, scores))
    boxes = Boxes(xyxy, labels, scores=scores if has_scores else None, crowd=crowd if any(crowd) else None)
    return shapes.add(boxes, annotations, entry, frame, (width, height)) if shapes.wanted else boxes


def _corners(annotation: Annotation, box_format: str, size: Size) -> Corners:
    corners = to_corners(annotation.values, box_format, *size)
    has_area = corners[0] != corners[2] and corners[1] != corners[3]
    return around_rotated(corners, annotation.rotation) if annotation.rotation and has_area else corners


def _in_upright_frame(
    entry: Entry, image: Probe, box_format: str, frame: str | None, remarks: Counter[str]
) -> tuple[list[Corners], Frame]:
    """The boxes in the upright picture's pixels, though drawn at another size or before its EXIF rotation."""
    if frame is None:
        raise ValueError(orientation.MIXED)
    upright = image.width, image.height
    drawn_on = upright[::-1] if frame == "stored" and image.orientation > 4 else upright
    size = entry.declared or drawn_on
    if frame == "upright" and orientation.states_stored_size(size, image):
        size = size[1], size[0]  # drawn upright by a tool that wrote down the stored size
    corners = [_corners(annotation, box_format, size) for annotation in entry.annotations or ()]
    if frame == "upright" and size == upright:
        return corners, Frame(box_format, size, np.asarray, False)
    if size != drawn_on and not box_format.endswith("relative"):
        stated = f"the annotation is for a {size[0]:g}x{size[1]:g} image, but the file is {upright[0]}x{upright[1]}"
        if not orientation.fit(
            [to_corners(annotation.values, box_format, *size) for annotation in entry.annotations or ()], size
        ):
            raise ValueError(f"{stated}, and its boxes do not fit the stated size. Correct the size.")
        if not orientation.same_shape(size, drawn_on):
            raise ValueError(f"{stated}. It may have been stretched, cropped or rotated since. Correct the size.")
    boxes = np.array(corners).reshape(-1, 2, 2) / size
    if frame == "stored":
        remarks["images labelled before their EXIF rotation; boxes rotated upright"] += 1
        boxes = orientation.boxes_upright(boxes, image.orientation)
    else:
        remarks["images resized since they were labelled; boxes scaled to match"] += 1

    def to_upright(points: np.ndarray) -> np.ndarray:
        fractions = points / size
        return (orientation.rotated_upright(fractions, image.orientation) if frame == "stored" else fractions) * upright

    drawn = Frame(box_format, size, to_upright, frame == "stored" and image.orientation in orientation.MIRRORING)
    return [tuple(box) for box in (boxes * upright).reshape(-1, 4).tolist()], drawn

"""Fill the bank: objects from boxes, from labelled crops or from cut-outs, and patches of background."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

import cv2
import numpy as np

from augforge.plugin import (
    Boxes,
    BoxIndex,
    ObjectRegion,
    OptionError,
    Sample,
    Training,
    at_region_size,
    inside,
    large_components,
    region_of,
    region_window,
    suggest,
    undecoded,
)
from augforge_paste.bank import BACKGROUND, LIGHT_MAP_SIDE, Cutout, light_map
from augforge_paste.shapes import Shapes, resizing, shifting

MIN_SIDE = 8  # px; a smaller object has too few pixels to segment
CROP_MARGIN = 1 / 12  # of a sampler's crop, which is a box and a tenth more on each side
NEUTRAL = np.full(
    (LIGHT_MAP_SIDE, LIGHT_MAP_SIDE, 3), 110, np.float32
)  # the surroundings that a cut-out is taken to have had
MAX_PATCHES = 300
NO_SIZE = 0.0
EDGE = 1  # px. An object this near the frame's edge is taken to be cut by it


class Candidate(NamedTuple):
    region: ObjectRegion
    label: int
    size: float
    source: str
    score: float
    shapes: Shapes | None  # they lead to the region's pixels

    @property
    def is_segmented(self) -> bool:
        return bool(self.shapes and self.shapes.is_segmented)


def relative_boxes(boxes: Boxes, width: int, height: int) -> np.ndarray:
    """For each box: its label, its centre, and its side as a share of the frame's."""
    relative = boxes.yolo(width, height)
    return np.column_stack([boxes.labels, relative[:, :2], np.sqrt(relative[:, 2:].prod(axis=1))])


def candidates(samples: Sequence[Sample], per_class: int, rng: np.random.Generator) -> Iterator[Candidate]:
    """Only the images that give one are decoded."""
    taken: Counter[int] = Counter()
    labelled = undecoded(samples)
    for place in rng.permutation(len(samples)).tolist():
        each = labelled[place]
        boxes, whole = each.boxes, each.boxes is None and each.label is not None
        if whole:
            corner = np.array([each.width, each.height])
            boxes = Boxes([[*CROP_MARGIN * corner, *(1 - CROP_MARGIN) * corner]], np.array([each.label]))
        if not boxes:
            continue
        usable = (boxes.sizes.min(axis=1) >= MIN_SIDE) & ~_in_crowd(boxes)
        usable &= whole or ~_at_edge(boxes, each.width, each.height)
        chosen = []
        for index, label in enumerate(boxes.labels.tolist()):
            if taken[label] < per_class and usable[index]:
                taken[label] += 1
                chosen.append(index)
        if chosen:
            yield from _candidates_in(samples[place], boxes, chosen, whole)


def _candidates_in(sample: Sample, boxes: Boxes, chosen: list[int], whole: bool) -> Iterator[Candidate]:
    sizes = [NO_SIZE] if whole else relative_boxes(boxes, sample.width, sample.height)[:, 3].tolist()
    scores, everything = boxes.column("scores").tolist(), BoxIndex(boxes.xyxy)
    for index in chosen:
        near = everything.meeting(region_window(sample.image, boxes, index)[0])
        region = region_of(sample.image, boxes[near], int(np.searchsorted(near, index)))
        shapes = Shapes(boxes[index], _to_region(sample.image, boxes, index)) if boxes.has_shapes else None
        yield Candidate(region, int(boxes.labels[index]), sizes[index], sample.name, scores[index], shapes)


def _at_edge(boxes: Boxes, width: int, height: int) -> np.ndarray:
    """Pasted in mid-frame, such an object would end in a straight cut."""
    gaps = np.hstack([boxes.xyxy[:, :2], (width, height) - boxes.xyxy[:, 2:]])
    return np.asarray((gaps < EDGE).any(axis=1))


def _in_crowd(boxes: Boxes) -> np.ndarray:
    """Which boxes are crowd regions or overlap one. A cut-out from there could bring unboxed objects along."""
    found = np.zeros(len(boxes), bool)
    if boxes.has_crowd:
        everything = BoxIndex(boxes.xyxy)
        for crowd in boxes.xyxy[boxes.column("crowd")]:
            near = everything.meeting(crowd)
            found[near] |= ((boxes.xyxy[near, :2] < crowd[2:]) & (boxes.xyxy[near, 2:] > crowd[:2])).all(axis=1)
    return found


def _to_region(image: np.ndarray, boxes: Boxes, index: int) -> np.ndarray:
    window, scale = region_window(image, boxes, index)
    return np.asarray(resizing(scale) @ shifting(-window[:2]))


def cutout_of(candidate: Candidate, mask: np.ndarray) -> Cutout:
    """Trimmed to the box, so that `size` describes the cut-out's own side."""
    image, box = candidate.region.image, candidate.region.box
    around = cv2.dilate(mask, np.ones((5, 5), np.uint8)) < 0.1
    surround = cv2.resize(light_map(image, around), image.shape[1::-1])
    rgba = inside(np.dstack([image, (255 * mask).round().astype(np.uint8)]), box)
    shapes = candidate.shapes and candidate.shapes.then(shifting(-box[:2]))
    return Cutout(
        rgba,
        light_map(inside(surround, box)),
        candidate.label,
        candidate.size,
        candidate.source,
        candidate.score,
        shapes,
    )


def read_rgba_cutout(sample: Sample, classes: Sequence[str]) -> Cutout:
    """An RGBA picture. With several classes, its folder names its class."""
    folder = PurePosixPath(sample.name).parent.name
    if folder not in classes and len(classes) > 1:
        message = f"{sample.name} must be in a folder that is named after its class.{suggest(folder, classes)}"
        raise OptionError(message, ("objects",))
    solid = sample.image[..., 3] > 25
    if solid.all() or not solid.any():
        fault = "has no transparent background" if solid.any() else "is wholly transparent"
        raise OptionError(f"{sample.name} {fault}, so it is not a cut-out.", ("objects",))
    kept = large_components(solid)  # an eraser leaves specks
    left, top, width, height = cv2.boundingRect(kept * solid)
    rgba = np.dstack([sample.image[..., :3], sample.image[..., 3] * kept])[top : top + height, left : left + width]
    # What a file holds under its transparency would bleed into the edge.
    clear = rgba[..., 3] == 0
    rgba[clear, :3] = cv2.resize(light_map(rgba[..., :3], ~clear), (width, height))[clear]
    return Cutout(
        at_region_size(rgba), NEUTRAL, classes.index(folder) if folder in classes else 0, NO_SIZE, sample.name
    )


def patches(training: Training, objects: Sequence[Cutout], rng: np.random.Generator) -> list[Cutout]:
    """Background patches: objects' masks, filled from parts of annotated images that are clear of every box."""
    by_image = defaultdict(list)  # so that each is decoded once
    for number, (place, window, template) in enumerate(_clear_windows(training.samples, objects, rng)):
        by_image[place].append((number, window, template))
    made = {}
    for _, (place, wanted) in zip(training.steps(len(by_image), unit="images"), by_image.items(), strict=True):
        sample = training.samples[place]
        for number, window, template in wanted:
            image = inside(sample.image, window)
            rgba = np.dstack([image, template.rgba[..., 3]])
            made[number] = Cutout(rgba, light_map(image), BACKGROUND, template.size, sample.name)
    return [made[number] for number in sorted(made)]


def _clear_windows(
    samples: Sequence[Sample], objects: Sequence[Cutout], rng: np.random.Generator
) -> Iterator[tuple[int, np.ndarray, Cutout]]:
    """A sample's index, a window of it that meets no box, and the object whose size that has."""
    labelled = undecoded(samples)
    for place in rng.integers(len(samples), size=MAX_PATCHES).tolist():
        each, template = labelled[place], objects[int(rng.integers(len(objects)))]
        size, frame = np.array(template.rgba.shape[1::-1]), np.array([each.width, each.height])
        if each.boxes is None or (size > frame).any():
            continue
        for start in rng.integers(frame - size + 1, size=(10, 2)):
            apart = (each.boxes.xyxy[:, :2] >= start + size) | (each.boxes.xyxy[:, 2:] <= start)
            if (apart[:, 0] | apart[:, 1]).all():
                yield place, np.array([*start, *start + size]), template
                break

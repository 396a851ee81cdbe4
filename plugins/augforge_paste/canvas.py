"""A picture being pasted on, which keeps each box to what still shows of its object."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from augforge.plugin import Boxes, Sample, inside
from augforge_paste.bank import Cutout
from augforge_paste.blending import MIN_ALPHA

HALF = 0.5  # a pixel can be in only one polygon: that of the object that gives it most of its colour


class Pasted(NamedTuple):
    cutout: Cutout
    hides: np.ndarray  # how much of each pixel of its window
    shapes: Boxes | None  # its polygon and keypoints, on the canvas


class Canvas:
    """The given objects come first. Their masks are unknown, so their boxes stand for them."""

    def __init__(self, sample: Sample, max_cover: float) -> None:
        assert sample.boxes is not None
        self.image, self.given, self.max_cover = sample.image.copy(), sample.boxes, max_cover
        corners = self.given.xyxy
        starts, ends = np.floor(corners[:, :2]), np.ceil(corners[:, 2:])
        self.windows = np.hstack([starts, ends]).astype(int)
        # For each object: how much of each pixel of its window is its own, and how many pixels it had.
        self.alphas = [np.ones(size[::-1], np.float32) for size in self.windows[:, 2:] - self.windows[:, :2]]
        self.areas = [alpha.size for alpha in self.alphas]
        self.overlaid = [0] * len(corners)
        self.crowds = set(np.flatnonzero(self.given.column("crowd")).tolist())
        self.pasted: list[Pasted] = []

    def _intersections(self, layer: np.ndarray, window: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each object that the window meets, with views of the layer and of its alpha where they meet."""
        starts, ends = np.maximum(self.windows[:, :2], window[:2]), np.minimum(self.windows[:, 2:], window[2:])
        for index in np.flatnonzero((starts < ends).all(axis=1)).tolist():
            new, old = (
                (np.array([starts[index], ends[index]]) - each[:2]).ravel() for each in (window, self.windows[index])
            )
            yield index, inside(layer, new), inside(self.alphas[index], old)

    def overlaps(self, mask: np.ndarray, window: np.ndarray) -> dict[int, int] | None:
        """How many pixels of each object `mask` would lie over, or None if that is too many, or in a crowd region."""
        found = {}
        for index, new, old in self._intersections(mask, window):
            found[index] = int(np.count_nonzero(new & (old > MIN_ALPHA)))
            allowed = 0 if index in self.crowds else self.max_cover * self.areas[index]
            if self.overlaid[index] + found[index] > allowed:
                return None
        return None if sum(found.values()) > self.max_cover * np.count_nonzero(mask) else found

    def add(self, alpha: np.ndarray, window: np.ndarray, pasted: Pasted, over: dict[int, int]) -> None:
        for index, hides, old in self._intersections(pasted.hides, window):
            old *= 1 - hides
            self.overlaid[index] += over[index]
        self.windows = np.vstack([self.windows, window])
        self.alphas.append(alpha)
        self.areas.append(int(np.count_nonzero(alpha)))
        self.overlaid.append(0)
        self.pasted.append(pasted)

    def boxes(self) -> Boxes:
        pasted = self._pasted_boxes()
        parts = self._with_shapes(pasted) if any(each.shapes for each in self.pasted) else [pasted]
        return Boxes.concatenate([self._given_boxes(), *parts])

    def _given_boxes(self) -> Boxes:
        if not (overlaid := np.flatnonzero(self.overlaid[: len(self.given)]).tolist()):
            return self.given
        hidden, least = np.zeros(self.image.shape[:2], bool), HALF if self.given.has_shapes else MIN_ALPHA
        for index in overlaid:
            inside(hidden, self.windows[index])[self.alphas[index] <= least] = True
        return self.given.covered(hidden)

    def _pasted_boxes(self) -> Boxes:
        first = len(self.given)
        xyxy, visible = self.windows[first:].astype(float), np.ones(len(self.pasted))
        for index in np.flatnonzero(self.overlaid[first:]):
            shows = self.alphas[first + index] > MIN_ALPHA
            left, top, width, height = cv2.boundingRect(shows.view(np.uint8))
            x, y = xyxy[index, :2]
            xyxy[index] = x + left, y + top, x + left + width, y + top + height
            visible[index] = np.count_nonzero(shows) / self.areas[first + index]
        labels = [each.cutout.label for each in self.pasted]
        scores = np.array([each.cutout.score for each in self.pasted])
        return Boxes(xyxy=xyxy, labels=labels, visible=visible, scores=None if np.isnan(scores).all() else scores)

    def _with_shapes(self, boxes: Boxes) -> list[Boxes]:
        """Each pasted object with its shapes, less what later ones hide."""
        result, through = [], np.ones(self.image.shape[:2], np.float32)
        for index, (_, hides, shapes) in reversed(list(enumerate(self.pasted))):
            own, place = boxes[index], len(self.given) + index
            if shapes := shapes and (shapes.covered(through <= HALF) if self.overlaid[place] else shapes):
                has_polygon = bool(shapes.column("polygons")[0])
                xyxy, visible = (shapes.xyxy, shapes.visible) if has_polygon else (own.xyxy, own.visible)
                fields = {**shapes.columns(), "xyxy": xyxy, "visible": visible, "skeleton": shapes.skeleton}
                own = own.replace(**fields | {"labels": own.labels})
            result.append(own)
            inside(through, self.windows[place])[:] *= 1 - hides
        return result[::-1]

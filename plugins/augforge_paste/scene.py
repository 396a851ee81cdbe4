"""A picture being pasted on, which keeps each box to what still shows of its object."""

from collections.abc import Iterator

import cv2
import numpy as np

from augforge.plugin import Boxes, Sample
from augforge_paste.blending import SHOWS
from augforge_paste.masks import inside


class Scene:
    """The given objects come first. Their outlines are unknown, so their boxes stand for them."""

    def __init__(self, sample: Sample, max_cover: float) -> None:
        assert sample.boxes is not None
        self.image, self.given, self.max_cover = sample.image.copy(), sample.boxes, max_cover
        corners = self.given.xyxy
        self.windows = np.hstack([np.floor(corners[:, :2]), np.ceil(corners[:, 2:])]).astype(int)
        # For each object: how much of each pixel of its window is its own, and how many pixels it had.
        self.shares = [np.ones(size[::-1], np.float32) for size in self.windows[:, 2:] - self.windows[:, :2]]
        self.areas = [share.size for share in self.shares]
        self.overlaid = [0] * len(corners)
        self.labels: list[int] = []

    def _meeting(self, layer: np.ndarray, window: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each object that the window meets, with views of the layer and of its shares where they meet."""
        starts, ends = np.maximum(self.windows[:, :2], window[:2]), np.minimum(self.windows[:, 2:], window[2:])
        for index in np.flatnonzero((starts < ends).all(axis=1)).tolist():
            new, old = (
                (np.array([starts[index], ends[index]]) - each[:2]).ravel() for each in (window, self.windows[index])
            )
            yield index, inside(layer, new), inside(self.shares[index], old)

    def overlaps(self, shape: np.ndarray, window: np.ndarray) -> dict[int, int] | None:
        """How many pixels of each object `shape` would lie over, or None if that is too many."""
        found = {}
        for index, new, old in self._meeting(shape, window):
            found[index] = int(np.count_nonzero(new & (old > SHOWS)))
            if self.overlaid[index] + found[index] > self.max_cover * self.areas[index]:
                return None
        return None if sum(found.values()) > self.max_cover * np.count_nonzero(shape) else found

    def add(self, alpha: np.ndarray, hiding: float, window: np.ndarray, label: int, over: dict[int, int]) -> None:
        """`hiding` is how much of what is behind the object it hides, where its alpha is 1."""
        for index, new, old in self._meeting(alpha, window):
            old *= 1 - hiding * new
            self.overlaid[index] += over[index]
        self.windows = np.vstack([self.windows, window])
        self.shares.append(alpha)
        self.areas.append(int(np.count_nonzero(alpha)))
        self.overlaid.append(0)
        self.labels.append(label)

    def boxes(self) -> Boxes:
        first = len(self.given)
        corners, visible = self.windows.astype(float), np.ones(len(self.windows))
        for index in np.flatnonzero(self.overlaid):
            shows = self.shares[index] > SHOWS
            left, top, width, height = cv2.boundingRect(shows.view(np.uint8))
            corners[index] = np.add([left, top, left + width, top + height], np.tile(self.windows[index, :2], 2))
            visible[index] = np.count_nonzero(shows) / self.areas[index]
        corners[:first] = corners[:first].clip(np.tile(self.given.xyxy[:, :2], 2), np.tile(self.given.xyxy[:, 2:], 2))
        visible[:first] *= self.given.visible
        ids = self.given.ids.max(initial=-1) + 1 + np.arange(len(self.labels))
        return Boxes(corners, [*self.given.labels, *self.labels], [*self.given.ids, *ids], visible)

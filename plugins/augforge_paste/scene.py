"""A picture being pasted on, which keeps each box to what still shows of its object."""

import cv2
import numpy as np

from augforge.plugin import Boxes, Sample
from augforge_paste.masks import inside


class Scene:
    def __init__(self, sample: Sample, max_cover: float) -> None:
        assert sample.boxes is not None
        self.image, self.given, self.max_cover = sample.image.copy(), sample.boxes, max_cover
        self.owner = np.zeros(self.image.shape[:2], np.uint16)  # which pasted object a pixel shows, from 1
        corners = self.given.xyxy
        self.windows = np.hstack([np.floor(corners[:, :2]), np.ceil(corners[:, 2:])]).astype(int)
        self.areas = (self.windows[:, 2:] - self.windows[:, :2]).prod(axis=1).tolist()
        self.hidden = [0] * len(corners)
        self.labels: list[int] = []

    def touched(self, window: np.ndarray) -> np.ndarray:
        return np.flatnonzero(((self.windows[:, :2] < window[2:]) & (self.windows[:, 2:] > window[:2])).all(axis=1))

    def would_hide(self, shape: np.ndarray, window: np.ndarray) -> dict[int, int] | None:
        """Each object's pixels that `shape` would newly hide there, or None if they would overlap too much."""
        owner, losses = inside(self.owner, window), {}
        for index in self.touched(window).tolist():
            if index < len(self.given):  # its outline is unknown, so its whole box stands for it
                shared = np.maximum(self.windows[index] - np.tile(window[:2], 2), 0)
                losses[index] = np.count_nonzero(inside(shape, shared) & (inside(owner, shared) == 0))
            else:
                losses[index] = np.count_nonzero(shape & (owner == index - len(self.given) + 1))
            if self.hidden[index] + losses[index] > self.max_cover * self.areas[index]:
                return None
        return None if sum(losses.values()) > self.max_cover * np.count_nonzero(shape) else losses

    def add(self, shape: np.ndarray, window: np.ndarray, label: int, losses: dict[int, int]) -> None:
        for index, loss in losses.items():
            self.hidden[index] += loss
        self.labels.append(label)
        inside(self.owner, window)[shape] = len(self.labels)
        self.windows = np.vstack([self.windows, window])
        self.areas.append(np.count_nonzero(shape))
        self.hidden.append(0)

    def boxes(self) -> Boxes:
        first = len(self.given)
        kept = self.given.covered(self.owner > 0) if any(self.hidden[:first]) else self.given
        corners = [kept.xyxy]
        for number, window in enumerate(self.windows[first:], 1):
            left, top, width, height = cv2.boundingRect((inside(self.owner, window) == number).view(np.uint8))
            corners.append(np.add([[left, top, left + width, top + height]], np.tile(window[:2], 2)))
        ids = self.given.ids.max(initial=-1) + 1 + np.arange(len(self.labels))
        visible = 1 - np.divide(self.hidden[first:], self.areas[first:])
        return Boxes(np.vstack(corners), [*kept.labels, *self.labels], [*kept.ids, *ids], [*kept.visible, *visible])

"""One change to an image's pixels, and what it does to each kind of annotation."""

from abc import ABC, abstractmethod

import numpy as np

Kept = tuple[np.ndarray, np.ndarray]  # what is left of each object, and its share of what there was


class Move(ABC):
    @property
    def mirrors(self) -> bool:
        """Whether it turns left into right."""
        return False

    @abstractmethod
    def boxes(self, xyxy: np.ndarray) -> Kept: ...

    @abstractmethod
    def polygons(self, polygons: np.ndarray) -> Kept:
        """One that it leaves alone is returned as the same object."""

    @abstractmethod
    def keypoints(self, keypoints: np.ndarray) -> np.ndarray: ...

    def corners(self, corners: np.ndarray) -> np.ndarray:
        """Roughly where oriented boxes' (N, 4, 2) corners go, in view or not. They give the new direction."""
        return corners


def extent(mask: np.ndarray) -> tuple[int, int, int, int]:
    columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1

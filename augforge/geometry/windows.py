"""Where a frame's tiles lie. A window is a whole-pixel xyxy row."""

import math

import numpy as np


def grid(width: int, height: int, size: int, overlap: float) -> np.ndarray:
    """The fewest evenly spread windows that cover the frame and overlap by at least this share, row by row."""
    stride = max(1, size - math.ceil(size * overlap))
    lefts, tops = (
        np.linspace(0, spare, math.ceil(spare / stride) + 1).round().astype(int)
        for spare in (max(0, width - size), max(0, height - size))
    )
    starts = np.stack(np.meshgrid(lefts, tops), axis=-1).reshape(-1, 2)
    return np.hstack([starts, np.minimum(starts + size, (width, height))])


def windows_for_cut(windows: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """More windows like those of a grid, so that each box that fits in one is whole in one."""
    sides, frame = windows[0, 2:] - windows[0, :2], windows[-1, 2:]
    low, high = np.floor(xyxy[:, :2]), np.ceil(xyxy[:, 2:])
    low, high = low.clip(0), np.minimum(high, frame)
    waiting = np.hstack([low, high]).astype(int)[(high - low <= sides).all(axis=1)]
    waiting = np.delete(waiting, pairs(windows, waiting, "covers")[1], axis=0)
    added = []
    while len(waiting):
        start = ((waiting[0, :2] + waiting[0, 2:] - sides) // 2).clip(0, frame - sides)
        added.append(np.concatenate([start, start + sides]))
        waiting = waiting[((waiting[:, :2] < start) | (waiting[:, 2:] > start + sides)).any(axis=1)]
    return np.array(added, int).reshape(-1, 4)


class BoxIndex:
    """An R-tree of xyxy rows, so that finding those near a box does not cost a look at all of them."""

    def __init__(self, xyxy: np.ndarray) -> None:
        import shapely

        self.tree = shapely.STRtree(shapely.box(*xyxy.T))

    def pairs(self, xyxy: np.ndarray, predicate: str | None = None) -> np.ndarray:
        """(2, N) indices into `xyxy`, in order, and of the rows that they meet or pass a Shapely predicate with."""
        import shapely

        return np.asarray(self.tree.query(shapely.box(*xyxy.T), predicate))

    def meeting(self, box: np.ndarray) -> np.ndarray:
        """The indices of the rows that meet one box, in order."""
        return np.sort(self.pairs(box[None])[1])


def pairs(first: np.ndarray, second: np.ndarray, predicate: str | None = None) -> np.ndarray:
    return BoxIndex(second).pairs(first, predicate)


def members(windows: np.ndarray, xyxy: np.ndarray) -> list[np.ndarray]:
    """For each window, the indices of the boxes that meet it."""
    window, box = pairs(windows, xyxy)
    return [np.sort(each) for each in np.split(box, np.searchsorted(window, np.arange(1, len(windows))))]


def shared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Row by row, the part that two boxes share. It has a negative side where there is none."""
    starts, ends = np.maximum(first[:, :2], second[:, :2]), np.minimum(first[:, 2:], second[:, 2:])
    return np.hstack([starts, ends])


def area(xyxy: np.ndarray) -> np.ndarray:
    return np.asarray((xyxy[:, 2:] - xyxy[:, :2]).clip(0).prod(axis=1))


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Row by row."""
    both = area(shared(first, second))
    return np.asarray(both / np.maximum(area(first) + area(second) - both, 1e-12))

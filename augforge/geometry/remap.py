"""A move by any warp, given where each output pixel came from."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from augforge.geometry.keypoints import UNLABELLED, placed
from augforge.geometry.move import Kept, Move, extent

CELL = 16  # px
MAX_CELLS = 2048  # across; no image is wider
UNSEEN = 2**30
FEW = 8  # boxes; for no more than these, searching the whole output is quicker than indexing it
NEAR = 3  # px of the output around a keypoint, over which the warp is taken to be affine
Window = tuple[slice, slice]


class Remap(Move):
    """The maps are in pixel edges. Negative means nowhere."""

    def __init__(self, source_x: np.ndarray, source_y: np.ndarray) -> None:
        self.x, self.y = source_x, source_y

    @cached_property
    def valid(self) -> np.ndarray:
        return np.asarray((self.x >= 0) & (self.y >= 0))

    @cached_property
    def _cells(self) -> np.ndarray:
        """For each cell of the source, the output's (left, top, -right, -bottom) that holds all its pixels.

        With it, an object costs its own size and not the image's.
        """
        maps = (np.where(self.valid, each, -CELL) * (1 / CELL) for each in (self.x, self.y))
        x, y = (np.minimum(each, MAX_CELLS).astype(np.int16) for each in maps)
        # Neighbours in a row mostly come from one cell, so each run of them counts once.
        changes = np.ones(x.shape, bool)
        changes[:, 1:] = (x[:, 1:] != x[:, :-1]) | (y[:, 1:] != y[:, :-1])
        starts = np.flatnonzero(changes)
        (rows, lefts), lengths = np.divmod(starts, x.shape[1]), np.diff(starts, append=x.size)
        x, y = x.take(starts), y.take(starts)
        # Pixels from nowhere, at -1, land in a last row and column.
        cells = np.full((4, y.max() + 2, x.max() + 2), UNSEEN)
        places = np.ravel_multi_index((y, x), cells.shape[1:], "wrap")
        for plane, values in zip(cells, (lefts, rows, -lefts - lengths, -rows - 1), strict=True):
            np.minimum.at(plane.ravel(), places, values)
        return cells[:, :-1, :-1]

    def _window(self, box: Sequence[float]) -> Window:
        """A part of the output that holds every pixel from this box."""
        left, top, right, bottom = (int(min(max(each / CELL, 0), MAX_CELLS)) for each in box)
        cells = self._cells[:, top : bottom + 1, left : right + 1]
        left, top, right, bottom = cells.min(axis=(1, 2), initial=UNSEEN).tolist()
        return (slice(0, 0), slice(0, 0)) if left == UNSEEN else (slice(top, -bottom), slice(left, -right))

    def _from_box(self, box: Sequence[float], indexed: bool = True) -> tuple[Window, np.ndarray]:
        left, top, right, bottom = box
        window = self._window(box) if indexed else (slice(0, None), slice(0, None))
        x, y = self.x[window], self.y[window]
        return window, (x >= left) & (x < right) & (y >= top) & (y < bottom)

    def _share(self, box: Sequence[float], window: Window, hit: np.ndarray) -> float:
        # Sampling loses up to a pixel on each side, which is not a cut.
        across = min(1, (np.ptp(self.x[window][hit]) + 3) / (box[2] - box[0]))
        return float(across * min(1, (np.ptp(self.y[window][hit]) + 3) / (box[3] - box[1])))

    def _affine(self, window: Window, hit: np.ndarray) -> np.ndarray | None:
        """The (3, 2) map from source to output that best fits these pixels, unless they lie on a line."""
        rows, columns = np.nonzero(hit)
        source = np.column_stack([self.x[window][hit], self.y[window][hit], np.ones(len(rows))])
        output = np.column_stack([columns + window[1].start, rows + window[0].start]) + 0.5
        fit, _, rank, _ = np.linalg.lstsq(source, output)
        return fit if rank == 3 else None

    @property
    def mirrors(self) -> bool:
        x, y, valid = self.x, self.y, self.valid[:-1, :-1] & self.valid[1:, :-1] & self.valid[:-1, 1:]
        jacobian = np.diff(x, axis=1)[:-1] * np.diff(y, axis=0)[:, :-1]
        jacobian -= np.diff(x, axis=0)[:, :-1] * np.diff(y, axis=1)[:-1]
        return bool(np.sign(jacobian[valid]).sum() < 0)

    def boxes(self, xyxy: np.ndarray) -> Kept:
        result, share = xyxy.copy(), np.zeros(len(xyxy))
        for i, box in enumerate(xyxy):
            window, hit = self._from_box(box, len(xyxy) > FEW)
            if hit.any():
                result[i] = np.add(extent(hit), (window[1].start, window[0].start) * 2)
                share[i] = self._share(box, window, hit)
        return result, share

    def polygons(self, polygons: np.ndarray) -> Kept:
        from augforge.geometry.masks import holds, polygon_of

        result, share = polygons.copy(), np.zeros(len(polygons))
        for i, polygon in enumerate(polygons):
            window, hit = self._from_box(box := polygon.bounds)
            hit[hit] = holds(polygon, self.x[window][hit], self.y[window][hit])
            if hit.any():
                result[i], share[i] = polygon_of(hit, window[1].start, window[0].start), self._share(box, window, hit)
        return result, share

    def keypoints(self, keypoints: np.ndarray) -> np.ndarray:
        points, labelled = np.full_like(keypoints[..., :2], np.nan), keypoints[..., 2] > UNLABELLED
        points[labelled] = np.reshape([self._point(x, y) for x, y, _ in keypoints[labelled].tolist()], (-1, 2))
        return placed(keypoints, points, *self.x.shape[::-1])

    def _point(self, x: float, y: float) -> tuple[float, float]:
        """From the pixel whose source is nearest, and the slope of the warp there. NaN if it is out of view."""
        window = self._window((x - CELL, y - CELL, x + CELL, y + CELL))
        distances = np.where(self.valid[window], np.hypot(self.x[window] - x, self.y[window] - y), np.inf)
        if distances.size:
            row, column = np.add(divmod(distances.argmin(), distances.shape[1]), (window[0].start, window[1].start))
            near = slice(max(row - NEAR, 0), row + NEAR + 1), slice(max(column - NEAR, 0), column + NEAR + 1)
            if (fit := self._affine(near, self.valid[near])) is not None:
                offset = (x - self.x[row, column], y - self.y[row, column]) @ fit[:2]
                if np.abs(offset).max() <= NEAR / 2:
                    return column + 0.5 + offset[0], row + 0.5 + offset[1]
            if distances.min() <= 0.5:  # where a warp folds or smears, it has no one slope
                return column + 0.5, row + 0.5
        return np.nan, np.nan

    def corners(self, corners: np.ndarray) -> np.ndarray:
        fits = [self._affine(*self._from_box((*each.min(axis=0), *each.max(axis=0)))) for each in corners]
        return np.array([each if fit is None else each @ fit[:2] for each, fit in zip(corners, fits, strict=True)])

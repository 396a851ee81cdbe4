"""Moves that only hide pixels: a cut at the image's border, and a mask."""

from dataclasses import dataclass

import numpy as np

from augforge.geometry.keypoints import OCCLUDED, VISIBLE, placed
from augforge.geometry.move import Kept, Move, extent


@dataclass
class Clip(Move):
    width: int
    height: int

    def boxes(self, xyxy: np.ndarray) -> Kept:
        inside = np.minimum(np.maximum(xyxy, 0), (self.width, self.height, self.width, self.height))
        kept, whole = ((each[:, 2:] - each[:, :2]).prod(axis=1) for each in (inside, xyxy))
        return inside, kept / np.maximum(whole, 1e-12)

    def polygons(self, polygons: np.ndarray) -> Kept:
        from augforge.geometry.polygons import within

        return within(polygons, (0, 0, self.width, self.height))

    def keypoints(self, keypoints: np.ndarray) -> np.ndarray:
        return placed(keypoints, keypoints[..., :2], self.width, self.height)


@dataclass
class Cover(Move):
    mask: np.ndarray

    def _under(self, box: np.ndarray) -> tuple[np.ndarray, int, int]:
        left, top = np.floor(box[:2]).astype(int)
        right, bottom = np.ceil(box[2:]).astype(int)
        return self.mask[top:bottom, left:right], left, top

    def boxes(self, xyxy: np.ndarray) -> Kept:
        result, share = xyxy.copy(), np.ones(len(xyxy))
        for i, box in enumerate(xyxy):
            hidden, left, top = self._under(box)
            share[i] = (shows := ~hidden).mean()
            if share[i]:
                rest = np.add(extent(shows), (left, top, left, top))
                result[i] = *np.maximum(box[:2], rest[:2]), *np.minimum(box[2:], rest[2:])
        return result, share

    def polygons(self, polygons: np.ndarray) -> Kept:
        import shapely

        from augforge.geometry.masks import polygon_of
        from augforge.geometry.polygons import cut

        windows = map(self._under, np.maximum(shapely.bounds(polygons), 0))
        covers = np.array([polygon_of(*each, smooth=False) if each[0].any() else None for each in windows], object)
        touched = shapely.intersects(covers, polygons)
        return cut(polygons, touched, shapely.difference, covers[touched])

    def keypoints(self, keypoints: np.ndarray) -> np.ndarray:
        result, visible = keypoints.copy(), keypoints[..., 2] == VISIBLE
        x, y = np.clip(keypoints[visible, :2].astype(int), 0, np.subtract(self.mask.shape[::-1], 1)).T
        result[visible, 2] = np.where(self.mask[y, x], OCCLUDED, VISIBLE)
        return result

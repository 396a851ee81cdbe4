"""A move by a 3x3 matrix between pixel centres, as OpenCV and Kornia use."""

from dataclasses import dataclass

import numpy as np

from augforge.geometry.keypoints import placed
from augforge.geometry.move import Kept, Move

# Points on the unit square's inscribed circle; 256 keep a 4,000 px ellipse within 0.2 px.
_ANGLES = np.linspace(0, 2 * np.pi, 256, endpoint=False)
_ELLIPSE = np.stack([1 + np.cos(_ANGLES), 1 + np.sin(_ANGLES)]) / 2
_CORNERS = np.array([[0.0, 1, 1, 0], [0, 0, 1, 1]])


@dataclass
class Warp(Move):
    matrix: np.ndarray
    width: int
    height: int
    ellipse: bool

    @property
    def mirrors(self) -> bool:
        # A matrix and its negative are one warp, so the sign also depends on where the middle comes from.
        depth = np.linalg.lstsq(self.matrix, (self.width / 2, self.height / 2, 1))[0][2]
        return bool(np.linalg.det(self.matrix) * depth < 0)

    def boxes(self, xyxy: np.ndarray) -> Kept:
        warp, width, height = self.matrix, self.width, self.height
        straight = min(abs(warp[0, 1]) + abs(warp[1, 0]), abs(warp[0, 0]) + abs(warp[1, 1])) < 1e-5
        flat = abs(warp[2, 0]) + abs(warp[2, 1]) < 1e-7
        shape = _ELLIPSE if self.ellipse and not (straight and flat) else _CORNERS
        points = xyxy[:, :2, None] - 0.5 + (xyxy[:, 2:] - xyxy[:, :2])[:, :, None] * shape
        points = warp[:, :2] @ points + warp[:, 2:]
        polygons = points[:, :2] / points[:, 2:] + 0.5
        xyxy = np.concatenate([polygons.min(axis=2), polygons.max(axis=2)], axis=1)
        share = np.ones(len(xyxy))
        for i, (left, top, right, bottom) in enumerate(xyxy.tolist()):
            if left < 0 or top < 0 or right > width or bottom > height:
                part = _within(polygons[i], width, height)
                share[i] = _area(part) / max(_area(polygons[i]), 1e-12)
                if share[i]:
                    xyxy[i] = *part.min(axis=1), *part.max(axis=1)
        return xyxy, share

    def polygons(self, polygons: np.ndarray) -> Kept:
        import shapely

        from augforge.geometry.polygons import within

        return within(shapely.transform(polygons, self.corners), (0, 0, self.width, self.height))

    def keypoints(self, keypoints: np.ndarray) -> np.ndarray:
        return placed(keypoints, self.corners(keypoints[..., :2]), self.width, self.height)

    def corners(self, corners: np.ndarray) -> np.ndarray:
        points = (corners - 0.5) @ self.matrix[:, :2].T + self.matrix[:, 2]
        # Rounded, so that a point on the border does not leave the image by a rounding error.
        return np.asarray((points[..., :2] / points[..., 2:] + 0.5).round(4))


def _following(polygon: np.ndarray) -> np.ndarray:
    return np.concatenate([polygon[:, 1:], polygon[:, :1]], axis=1)


def _area(polygon: np.ndarray) -> float:
    after = _following(polygon)
    return abs(float(polygon[0] @ after[1] - polygon[1] @ after[0])) / 2


def _within(polygon: np.ndarray, width: int, height: int) -> np.ndarray:
    """The part of a convex (2, N) polygon that lies in the image, cut against one border at a time."""
    for axis, sign, border in ((0, 1, 0), (1, 1, 0), (0, -1, width), (1, -1, height)):
        inside = sign * (polygon[axis] - border) >= 0
        if inside.all():
            continue
        changes = np.flatnonzero(inside != np.concatenate([inside[1:], inside[:1]]))
        start, end = polygon[:, changes], _following(polygon)[:, changes]
        crossings = start + (end - start) * (border - start[axis]) / (end[axis] - start[axis])
        crossings[axis] = border
        order = np.argsort(np.concatenate([np.flatnonzero(inside), changes + 0.5]))
        polygon = np.concatenate([polygon[:, inside], crossings], axis=1)[:, order]
    return polygon

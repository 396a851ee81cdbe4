"""Boxes, and how they follow the pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# Each optional field, with the value of a box that lacks it when others have it. Its type is the field's.
OPTIONAL_FIELDS: dict[str, Any] = {"scores": np.nan, "crowd": False}

# Points on the unit square's inscribed circle; 256 keep a 4,000 px ellipse within 0.2 px.
_ANGLES = np.linspace(0, 2 * np.pi, 256, endpoint=False)
_ELLIPSE = np.stack([1 + np.cos(_ANGLES), 1 + np.sin(_ANGLES)]) / 2
_CORNERS = np.array([[0.0, 1, 1, 0], [0, 0, 1, 1]])


@dataclass(frozen=True, init=False, eq=False, slots=True)
class Boxes:
    """An image's annotations, as parallel arrays that are indexed together so that no field drifts from its box.

    `xyxy` is in pixel edges: the full image is `0, 0, W, H`. `ids` tell the boxes of one image apart
    from step to step. `visible` is the share of each object that is still in view.

    The optional fields are None unless some box has them. `scores` is a model's confidence, and NaN for a
    person's box. `crowd` marks a region of many unboxed objects, as COCO's `iscrowd` does.
    """

    xyxy: np.ndarray
    labels: np.ndarray
    ids: np.ndarray
    visible: np.ndarray
    scores: np.ndarray | None
    crowd: np.ndarray | None

    def __init__(
        self,
        xyxy: ArrayLike,
        labels: ArrayLike,
        ids: ArrayLike | None = None,
        visible: ArrayLike | None = None,
        *,
        scores: ArrayLike | None = None,
        crowd: ArrayLike | None = None,
    ) -> None:
        corners = np.asarray(xyxy, np.float64)
        if corners.size == 0:
            corners = corners.reshape(0, 4)
        if corners.ndim != 2 or corners.shape[1] != 4:
            raise ValueError(f"xyxy must have shape (N, 4), not {corners.shape}")
        count = len(corners)
        object.__setattr__(self, "xyxy", corners)
        for name, column in (
            ("labels", np.asarray(labels, np.int64)),
            ("ids", np.arange(count) if ids is None else np.asarray(ids, np.int64)),
            ("visible", np.ones(count) if visible is None else np.asarray(visible, np.float64)),
            ("scores", None if scores is None else np.asarray(scores, np.float64)),
            ("crowd", None if crowd is None else np.asarray(crowd, bool)),
        ):
            if column is not None and column.shape != (count,):
                raise ValueError(f"{name} must have shape ({count},), not {column.shape}")
            object.__setattr__(self, name, column)

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, index: Any) -> "Boxes":
        if isinstance(index, int | np.integer):
            index = [index]
        return Boxes(**{name: column[index] for name, column in self.columns().items()})

    def columns(self) -> dict[str, np.ndarray]:
        """The fields that it has, by name."""
        return {name: column for name in _FIELDS if (column := getattr(self, name)) is not None}

    def column(self, name: str) -> np.ndarray:
        """A field's array. An optional one that is absent is filled in: NaN scores, and no crowd."""
        column = getattr(self, name)
        return np.full(len(self), OPTIONAL_FIELDS[name]) if column is None else np.asarray(column)

    def replace(self, **changes: ArrayLike | None) -> "Boxes":
        """A copy with these fields changed, and all others kept."""
        merged: dict[str, Any] = {**self.columns(), **changes}
        return Boxes(**merged)

    @staticmethod
    def concatenate(parts: Sequence["Boxes"]) -> "Boxes":
        """All their boxes, in order. The first part keeps its ids, and the others get new ones."""
        names = {name for part in parts for name in part.columns()}
        joined = {name: np.concatenate([part.column(name) for part in parts]) for name in names}
        first, added = parts[0].ids, len(joined["ids"]) - len(parts[0])
        return Boxes(**joined | {"ids": np.append(first, first.max(initial=-1) + 1 + np.arange(added))})

    @property
    def has_crowd(self) -> bool:
        return self.crowd is not None and bool(self.crowd.any())

    def without_crowd(self) -> "Boxes":
        """The boxes that each hold one object."""
        return self if self.crowd is None else self[~self.crowd]

    @property
    def sizes(self) -> np.ndarray:
        """Width and height, (N, 2)."""
        return self.xyxy[:, 2:] - self.xyxy[:, :2]

    @property
    def xywh(self) -> np.ndarray:
        return np.concatenate([self.xyxy[:, :2], self.sizes], axis=1)

    def yolo(self, width: int, height: int) -> np.ndarray:
        """Centres and sizes as fractions of the image."""
        return np.concatenate([self.xyxy[:, :2] + self.sizes / 2, self.sizes], axis=1) / (width, height, width, height)

    def windows(self, width: int, height: int) -> np.ndarray:
        """Whole-pixel xyxy of each object's crop: its box and a tenth more on every side, within the image."""
        starts, ends = self.xyxy[:, :2] - 0.1 * self.sizes, self.xyxy[:, 2:] + 0.1 * self.sizes
        return np.hstack([np.maximum(np.floor(starts), 0), np.minimum(np.ceil(ends), (width, height))]).astype(int)

    def copy(self) -> "Boxes":
        return self[np.arange(len(self))]

    def moved(self, xyxy: ArrayLike) -> "Boxes":
        """The same objects at new places."""
        return self.replace(xyxy=xyxy)

    def clipped(self, width: int, height: int) -> "Boxes":
        """Cut to the image. Call it after each geometric change, or a later pad would uncover what a crop cut."""
        inside = np.minimum(np.maximum(self.xyxy, 0), (width, height, width, height))
        if (inside == self.xyxy).all():
            return self
        kept = (inside[:, 2:] - inside[:, :2]).prod(axis=1)
        return self._cut(inside, kept / np.maximum(self.sizes.prod(axis=1), 1e-12))

    def warped(self, matrix: ArrayLike, width: int, height: int, ellipse: bool = True) -> "Boxes":
        """Follow a 3x3 matrix between pixel centres, as OpenCV and Kornia use, into an image of this size.

        Where the matrix rotates or shears, the new box holds the old one's inscribed ellipse: boxing its
        corners would double a square's area at 45 degrees.
        """
        warp = np.asarray(matrix, np.float64)
        straight = min(abs(warp[0, 1]) + abs(warp[1, 0]), abs(warp[0, 0]) + abs(warp[1, 1])) < 1e-5
        flat = abs(warp[2, 0]) + abs(warp[2, 1]) < 1e-7
        shape = _ELLIPSE if ellipse and not (straight and flat) else _CORNERS
        points = self.xyxy[:, :2, None] - 0.5 + self.sizes[:, :, None] * shape
        points = warp[:, :2] @ points + warp[:, 2:]
        polygons = points[:, :2] / points[:, 2:] + 0.5
        xyxy = np.concatenate([polygons.min(axis=2), polygons.max(axis=2)], axis=1)
        share = np.ones(len(self))
        for i, (left, top, right, bottom) in enumerate(xyxy.tolist()):
            if left < 0 or top < 0 or right > width or bottom > height:
                part = _within(polygons[i], width, height)
                share[i] = _area(part) / max(_area(polygons[i]), 1e-12)
                if share[i]:
                    xyxy[i] = *part.min(axis=1), *part.max(axis=1)
        return self._cut(xyxy, share)

    def remapped(self, source_x: np.ndarray, source_y: np.ndarray) -> "Boxes":
        """Follow any warp, given where each output pixel came from, in pixel edges. Negative means nowhere."""
        xyxy, share = self.xyxy.copy(), np.zeros(len(self))
        for i, (left, top, right, bottom) in enumerate(self.xyxy):
            hit = (source_x >= left) & (source_x < right) & (source_y >= top) & (source_y < bottom)
            if hit.any():
                xyxy[i] = _extent(hit)
                # Sampling loses up to a pixel on each side, which is not a cut.
                across = min(1, (np.ptp(source_x[hit]) + 3) / (right - left))
                share[i] = across * min(1, (np.ptp(source_y[hit]) + 3) / (bottom - top))
        return self._cut(xyxy, share)

    def covered(self, mask: np.ndarray) -> "Boxes":
        """Shrink to what still shows when the pixels in a boolean (H, W) mask are hidden."""
        xyxy, share = self.xyxy.copy(), np.ones(len(self))
        for i, box in enumerate(self.xyxy):
            left, top = np.floor(box[:2]).astype(int)
            right, bottom = np.ceil(box[2:]).astype(int)
            shows = ~mask[top:bottom, left:right]
            share[i] = shows.mean()
            if share[i]:
                extent = np.add(_extent(shows), (left, top, left, top))
                xyxy[i] = *np.maximum(box[:2], extent[:2]), *np.minimum(box[2:], extent[2:])
        return self._cut(xyxy, share)

    def _cut(self, xyxy: np.ndarray, share: np.ndarray) -> "Boxes":
        boxes = self.replace(xyxy=xyxy, visible=self.visible * share)
        return boxes if share.all() else boxes[share > 0]


_FIELDS = [field.name for field in fields(Boxes)]


def _extent(mask: np.ndarray) -> tuple[int, int, int, int]:
    columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    return columns[0], rows[0], columns[-1] + 1, rows[-1] + 1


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

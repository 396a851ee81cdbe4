"""An image's annotations, and how they follow the pixels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from augforge.geometry.follow import follow_keypoints, follow_polygons
from augforge.geometry.hide import Clip, Cover
from augforge.geometry.keypoints import Skeleton
from augforge.geometry.move import Move
from augforge.geometry.remap import Remap
from augforge.geometry.warp import Warp

# Each optional field, with the value of a box that lacks it when others have it. Its type is the field's.
SHAPE_FIELDS: dict[str, Any] = {"polygons": None, "oriented": False, "keypoints": np.nan}
OPTIONAL_FIELDS: dict[str, Any] = {"scores": np.nan, "crowd": False, **SHAPE_FIELDS}


@dataclass(frozen=True, init=False, eq=False, slots=True)
class Boxes:
    """An image's annotations, as parallel arrays that are indexed together so that no field drifts from its box.

    `xyxy` is in pixel edges: the full image is `0, 0, W, H`. `ids` tell the boxes of one image apart
    from step to step. `visible` is the share of each object that is still in view.

    The optional fields are None unless some box has them. `scores` is a model's confidence, and NaN for a
    person's box. `crowd` marks a region of many unboxed objects, as COCO's `iscrowd` does.

    The shapes are in pixel edges too. `polygons` holds a Shapely polygon or None for each box, and `oriented` marks
    those that are the four corners of an oriented box. `keypoints` is (N, K, 3): x, y and COCO's visibility, or NaN
    for an object without any. `skeleton` names them, and is the same for all the boxes.
    """

    xyxy: np.ndarray
    labels: np.ndarray
    ids: np.ndarray
    visible: np.ndarray
    scores: np.ndarray | None
    crowd: np.ndarray | None
    polygons: np.ndarray | None
    oriented: np.ndarray | None
    keypoints: np.ndarray | None
    skeleton: Skeleton | None

    def __init__(
        self,
        xyxy: ArrayLike,
        labels: ArrayLike,
        ids: ArrayLike | None = None,
        visible: ArrayLike | None = None,
        *,
        scores: ArrayLike | None = None,
        crowd: ArrayLike | None = None,
        polygons: Sequence[Any] | np.ndarray | None = None,
        oriented: ArrayLike | None = None,
        keypoints: ArrayLike | None = None,
        skeleton: Skeleton | None = None,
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
            ("polygons", None if polygons is None else np.asarray(polygons, object)),
            ("oriented", None if oriented is None or polygons is None else np.asarray(oriented, bool)),
        ):
            if column is not None and column.shape != (count,):
                raise ValueError(f"{name} must have shape ({count},), not {column.shape}")
            object.__setattr__(self, name, column)
        if keypoints is not None:
            keypoints = np.asarray(keypoints, np.float64)
            skeleton = skeleton or Skeleton.numbered(keypoints.shape[1] if keypoints.ndim > 1 else 0)
            if keypoints.shape != (shape := (count, len(skeleton.names), 3)):
                raise ValueError(f"keypoints must have shape {shape}, not {keypoints.shape}")
        object.__setattr__(self, "keypoints", keypoints)
        object.__setattr__(self, "skeleton", None if keypoints is None else skeleton)

    @staticmethod
    def from_xywh(xywh: ArrayLike, labels: ArrayLike, **fields: Any) -> Boxes:
        """From each box's left, top, width and height, as COCO and Hugging Face datasets have them."""
        table = np.reshape(xywh, (-1, 4))
        return Boxes(np.hstack([table[:, :2], table[:, :2] + table[:, 2:]]), labels, **fields)

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, index: Any) -> Boxes:
        if isinstance(index, int | np.integer):
            index = [index]
        return Boxes(**{name: column[index] for name, column in self.columns().items()}, skeleton=self.skeleton)

    def __iter__(self) -> Iterator[Boxes]:
        return map(self.__getitem__, range(len(self)))

    def columns(self) -> dict[str, np.ndarray]:
        """The fields that it has, by name."""
        return {name: column for name in _FIELDS if (column := getattr(self, name)) is not None}

    def column(self, name: str) -> np.ndarray:
        """A field's array. An optional one that is absent is filled in: NaN scores, no crowd, no polygon."""
        column = getattr(self, name)
        return np.full(len(self), OPTIONAL_FIELDS[name]) if column is None else np.asarray(column)

    def replace(self, **changes: Any) -> Boxes:
        """A copy with these fields changed, and all others kept. New corners leave behind the shapes not given."""
        stale = dict.fromkeys(SHAPE_FIELDS.keys() - ({"oriented"} if "polygons" in changes else set()))
        return self._with(**(stale | changes if "xyxy" in changes else changes))

    def _with(self, **changes: Any) -> Boxes:
        merged: dict[str, Any] = {**self.columns(), "skeleton": self.skeleton, **changes}
        return Boxes(**merged)

    @staticmethod
    def concatenate(parts: Sequence[Boxes]) -> Boxes:
        """All their boxes, in order. The first part keeps its ids, and the others get new ones."""
        if skeleton := next((part.skeleton for part in parts if part.skeleton), None):
            absent = np.full((max(map(len, parts)), len(skeleton.names), 3), np.nan)
            parts = [part if part.skeleton else part._with(keypoints=absent[: len(part)]) for part in parts]
        names = {name for part in parts for name in part.columns()}
        joined = {name: np.concatenate([part.column(name) for part in parts]) for name in names}
        first, added = parts[0].ids, len(joined["ids"]) - len(parts[0])
        ids = np.append(first, first.max(initial=-1) + 1 + np.arange(added))
        return Boxes(**joined | {"ids": ids}, skeleton=skeleton)

    @property
    def has_crowd(self) -> bool:
        return self.crowd is not None and bool(self.crowd.any())

    def without_crowd(self) -> Boxes:
        """The boxes that each hold one object."""
        return self if self.crowd is None else self[~self.crowd]

    @property
    def has_shapes(self) -> bool:
        return self.polygons is not None or self.keypoints is not None

    @property
    def segmented(self) -> np.ndarray:
        """Which objects have a polygon of their own outline, which an oriented box is not."""
        return np.asarray(self.column("polygons").astype(bool) & ~self.column("oriented"))

    def without_shapes(self) -> Boxes:
        return self.moved(self.xyxy) if self.has_shapes else self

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

    def copy(self) -> Boxes:
        return self[np.arange(len(self))]

    def compact(self) -> Boxes:
        """To keep by the million: `ids` and `visible`, where they are the defaults, become shared and read-only."""
        defaults = _defaults(len(self))
        same = {name: each for name, each in defaults.items() if each.tobytes() == getattr(self, name).tobytes()}
        return self if all(getattr(self, name) is each for name, each in same.items()) else self._with(**same)

    def moved(self, xyxy: ArrayLike) -> Boxes:
        """The same objects at new places, as boxes alone: new corners do not say where their shapes went."""
        return self.replace(xyxy=xyxy)

    def clipped(self, width: int, height: int) -> Boxes:
        """Cut to the image. Call it after each geometric change, or a later pad would uncover what a crop cut."""
        if not self.has_shapes and (self.xyxy >= 0).all() and (self.xyxy <= (width, height, width, height)).all():
            return self
        return self._after(Clip(width, height))

    def cropped(self, left: int, top: int, right: int, bottom: int) -> Boxes:
        """Follow `image[top:bottom, left:right]`."""
        if self.has_shapes:
            return self.warped([[1, 0, -left], [0, 1, -top], [0, 0, 1]], right - left, bottom - top)
        return self.moved(self.xyxy - (left, top, left, top)).clipped(right - left, bottom - top)

    def warped(self, matrix: ArrayLike, width: int, height: int, ellipse: bool = True) -> Boxes:
        """Follow a 3x3 matrix between pixel centres, as OpenCV and Kornia use, into an image of this size.

        A box is recomputed from its polygon. Without one, where the matrix rotates or shears, the new box holds the
        old one's inscribed ellipse: boxing its corners would double a square's area at 45 degrees.
        """
        return self._after(Warp(np.asarray(matrix, np.float64), width, height, ellipse))

    def remapped(self, source_x: np.ndarray, source_y: np.ndarray) -> Boxes:
        """Follow any warp, given where each output pixel came from, in pixel edges. Negative means nowhere."""
        return self._after(Remap(source_x, source_y))

    def covered(self, mask: np.ndarray) -> Boxes:
        """Shrink to what still shows when the pixels in a boolean (H, W) mask are hidden."""
        return self._after(Cover(mask))

    def _after(self, move: Move) -> Boxes:
        polygons, keypoints = self.polygons, self.keypoints
        if polygons is None:
            xyxy, share = move.boxes(self.xyxy)
        else:
            xyxy, polygons, share = follow_polygons(move, self.xyxy, polygons, self.column("oriented"))
        if keypoints is not None and self.skeleton:
            grown, keypoints = follow_keypoints(move, self.xyxy, xyxy, keypoints, self.skeleton)
            xyxy = np.where(self.column("polygons").astype(bool)[:, None], xyxy, grown)
        boxes = self._with(xyxy=xyxy, visible=self.visible * share, polygons=polygons, keypoints=keypoints)
        return boxes if share.all() else boxes[share > 0]


@lru_cache(256)
def _defaults(count: int) -> dict[str, np.ndarray]:
    columns = {"ids": np.arange(count, dtype=np.int64), "visible": np.ones(count)}
    for column in columns.values():
        column.flags.writeable = False
    return columns


_FIELDS = [field.name for field in fields(Boxes) if field.name != "skeleton"]

"""A cut-out's own polygon and keypoints, from its source image to where it is pasted."""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from augforge.plugin import Boxes, Skeleton, mask_of, polygon_of

VISIBLE = 2  # COCO's flag
KEYPOINT_REACH = 0.05  # of the region's side: how far from its object's mask a keypoint may have been put


def shifting(offset: ArrayLike) -> np.ndarray:
    matrix = np.eye(3)
    matrix[:2, 2] = offset
    return matrix


def resizing(scale: np.ndarray) -> np.ndarray:
    """Between pixel centres, as cv2.resize works."""
    return np.asarray(shifting((scale - 1) / 2) @ np.diag([*scale, 1]))


@dataclass(frozen=True)
class Shapes:
    """One object as it was in its source, and the matrix from there. It is warped once, so nothing is cut early."""

    source: Boxes
    matrix: np.ndarray

    def then(self, matrix: np.ndarray) -> Shapes:
        return Shapes(self.source, matrix @ self.matrix)

    def on(self, image: np.ndarray) -> Boxes:
        return self.source.warped(self.matrix, image.shape[1], image.shape[0])

    @property
    def is_segmented(self) -> bool:
        return bool(self.source.segmented[0])

    def mask(self, image: np.ndarray) -> np.ndarray:
        """Its polygon or oriented box, with soft edges. All of the image if it has neither."""
        if not ((placed := self.on(image)) and (polygon := placed.column("polygons")[0])):
            return np.ones(image.shape[:2], np.float32)
        solid = mask_of(polygon, image.shape[1], image.shape[0])
        return np.asarray(cv2.GaussianBlur(solid.astype(np.float32), (3, 3), 0.6))

    def misses_a_keypoint(self, mask: np.ndarray) -> bool:
        """Such a keypoint would be pasted without the part that it marks."""
        if (keypoints := self.on(mask).keypoints) is None:
            return False
        distance = cv2.distanceTransform((mask <= 0.5).view(np.uint8), cv2.DIST_L2, 3)
        x, y = np.minimum(keypoints[keypoints[..., 2] == VISIBLE, :2].astype(int), np.subtract(mask.shape[::-1], 1)).T
        return bool((distance[y, x] > 2 + KEYPOINT_REACH * max(mask.shape)).any())

    def to_json(self) -> dict[str, Any]:
        polygon, skeleton = self.source.column("polygons")[0], self.source.skeleton
        return {
            "matrix": self.matrix.tolist(),
            "xyxy": self.source.xyxy.tolist(),
            "polygon": polygon and polygon.wkb_hex,
            "oriented": bool(self.source.column("oriented")[0]),
            "keypoints": skeleton and self.source.column("keypoints").tolist(),
            "skeleton": skeleton and skeleton.to_json(),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        skeleton = stored["skeleton"] and Skeleton.from_json(stored["skeleton"])
        source = Boxes(stored["xyxy"], [0], keypoints=stored["keypoints"], skeleton=skeleton)
        if stored["polygon"]:
            import shapely

            oriented = [True] if stored["oriented"] else None
            source = source.replace(polygons=[shapely.from_wkb(stored["polygon"])], oriented=oriented)
        return cls(source, np.array(stored["matrix"]))


def traced(boxes: Boxes, shape: np.ndarray, start: np.ndarray, oriented: bool) -> Boxes:
    """One pasted object, with its mask's polygon and box."""
    polygon = polygon_of(shape, *start)
    return boxes.replace(
        xyxy=[polygon.bounds],
        keypoints=boxes.keypoints,
        polygons=[polygon.oriented_envelope if oriented else polygon],
        oriented=[True] if oriented else None,
    )

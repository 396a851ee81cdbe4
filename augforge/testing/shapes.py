"""The properties of an augmenter's polygons, oriented boxes and keypoints."""

from collections.abc import Iterator

import cv2
import numpy as np

from augforge.boxes import Boxes
from augforge.geometry.keypoints import UNLABELLED, VISIBLE, Skeleton
from augforge.geometry.masks import mask_of
from augforge.sample import Sample
from augforge.testing.augmenters import SEEDS, Cases
from augforge.testing.scenes import HEIGHT, WIDTH, difference, water
from augforge.testing.subject import outputs

# Neither is symmetric, so no flip maps one onto itself.
OUTLINE = [(30, 20), (110, 26), (106, 48), (62, 46), (58, 92), (26, 84)]
RECTANGLE = [(40, 62), (104, 30), (116, 54), (52, 86)]
KEYPOINTS = [(44, 34, VISIBLE), (96, 37, VISIBLE), (43, 76, VISIBLE)]
SKELETON = Skeleton(("nose", "left", "right"), (0, 2, 1))
DOT_RADIUS = 4  # px


def _scene(seed: int, boxes: Boxes, bright: np.ndarray | None) -> Sample:
    image = water(seed)
    image[mask_of(boxes.column("polygons")[0], WIDTH, HEIGHT)] = 20
    if bright is not None:
        image[bright] = 235
    return Sample(image, boxes=boxes)


def _object(points: list[tuple[int, int]], oriented: bool) -> Boxes:
    import shapely

    polygon = shapely.Polygon(points)
    boxes = Boxes([polygon.bounds], [0], polygons=[polygon])
    return boxes.replace(oriented=[True]) if oriented else boxes.replace(keypoints=[KEYPOINTS], skeleton=SKELETON)


class Shaped(Cases):
    """A step may return boxes alone. Any shape that it does return must be where its pixels are."""

    def _traced(self, boxes: Boxes, parts: list[np.ndarray]) -> Iterator[tuple[Sample, Boxes, list[np.ndarray]]]:
        """An output, the object in it, and how strongly each of these parts of the object shows at each pixel."""
        augmenter = self.subject.fresh()
        for seed in SEEDS:
            with self._must_work("on objects with polygons and keypoints"):
                dark, *made = (outputs(augmenter, [_scene(seed, boxes, each)], [seed])[0] for each in (None, *parts))
            own = dark.boxes and dark.boxes[dark.boxes.ids == 0]
            if own and own.has_shapes and all(each.image.shape == dark.image.shape for each in made):
                yield dark, own, [difference(each, dark) for each in made]

    def test_polygons_and_oriented_boxes_follow_the_pixels(self) -> None:
        for boxes in (_object(OUTLINE, False), _object(RECTANGLE, True)):
            for output, own, (strength,) in self._traced(boxes, [mask_of(boxes.column("polygons")[0], WIDTH, HEIGHT)]):
                if not (polygon := own.column("polygons")[0]) or strength.max() < 6:
                    continue
                slack = self.subject.tolerance * max(1, output.width / WIDTH)
                held, near = (mask_of(polygon.buffer(by), output.width, output.height) for by in (slack, 0))
                # A step that goes by the whole picture's colours changes every pixel, and cannot be traced.
                elsewhere = np.median(strength[~held]) if not held.all() else 0
                if elsewhere > 0.1 * strength.max():
                    continue
                shows = strength > 0.4 * strength.max()
                if (shows & ~held).sum() > 0.05 * shows.sum() or not (near & shows).any():
                    fault = "an object's pixels are no longer in its polygon. Use `warped`, `remapped` or `covered`."
                    self.subject.fail("polygons", fault, returned=output)

    def test_keypoints_follow_the_pixels_and_swap_in_a_mirror(self) -> None:
        y, x = np.indices((HEIGHT, WIDTH)) + 0.5
        dots = [np.hypot(x - across, y - down) <= DOT_RADIUS for across, down, _ in KEYPOINTS]
        for output, own, strengths in self._traced(_object(OUTLINE, False), dots):
            if own.keypoints is None or (own.keypoints[..., 2] == UNLABELLED).any():
                continue
            points = own.keypoints[0, :, :2]
            if _is_clockwise(points) != _is_clockwise(np.array(KEYPOINTS)[:, :2]):
                self.subject.fail("", "it mirrored keypoints without swapping left and right. Use `warped`.")
            slack = (DOT_RADIUS + self.subject.tolerance) * max(1, output.width / WIDTH)
            for strength in (cv2.blur(each, (3, 3)) for each in strengths if each.max() > 50):
                peak = np.add(cv2.minMaxLoc(strength)[3], 0.5)
                if np.linalg.norm(points - peak, axis=1).min() > slack:
                    fault = f"a keypoint's pixels are now at {peak.tolist()}, and no keypoint is. Use `warped`."
                    self.subject.fail("keypoints", fault, returned=output)


def _is_clockwise(triangle: np.ndarray) -> bool:
    return bool(np.linalg.det(triangle[1:] - triangle[0]) > 0)

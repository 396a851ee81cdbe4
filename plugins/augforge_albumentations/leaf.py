"""One Albumentations transform, with its boxes carried by augforge's rules.

The library's own box processing is bypassed. It raises on a box that is a hair over the edge, drops
boxes without saying how much of them showed, and boxes a rotated object before cutting it at the border.
"""

import math
import random
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from augforge.plugin import Boxes, Draw, ImageSet, OptionError, Place, StoredImages, UserError, suggest
from augforge_albumentations.library import A
from augforge_albumentations.moves import MAX_WARP_SIDE, warp_matrix
from augforge_albumentations.pending import PendingImage, applied, can_wait
from augforge_albumentations.shifts import glass_blur_shift, may_shift, morphology_shift, motion_blur_shift

COPYING_BORDERS = {cv2.BORDER_REFLECT: "reflects", cv2.BORDER_REFLECT_101: "reflects", cv2.BORDER_WRAP: "wraps"}
MOVE_NOTHING = (A.ImageOnlyTransform, A.PixelDropout, A.Morphological, A.NoOp, A.SelectiveChannelTransform)
BOX_READERS = (A.BBoxSafeRandomCrop, A.AtLeastOneBBoxRandomCrop, A.ConstrainedCoarseDropout)
PROBES = np.array([[0.25, 0.25], [0.75, 0.25], [0.25, 0.75]])  # as fractions of the image
# The library reports these settings among the values that it drew.
NOT_DRAWN = {"shape", "interpolation", "fill", "fill_mask", "bbox_matrix", "matrix_bbox", "output_shape"}


class Leaf:
    """Stands in for a transform inside Albumentations' containers, which pass keywords through."""

    available_keys = frozenset({"image"})

    def __init__(
        self, transform: Any, arguments: dict[str, Any], at: Place, references: ImageSet | None = None
    ) -> None:
        self.transform = transform
        self.references = references
        self.stored: StoredImages | None = None  # those images, once the fit is loaded
        self.name = type(transform).__name__
        self.p = transform.p
        self.at = at
        self.can_wait = can_wait(transform)
        self.moves_nothing = isinstance(transform, MOVE_NOTHING) and not may_shift(transform)
        self.ellipse = arguments.get("rotate_method", "ellipse") == "ellipse"
        if arguments.get("mask_indices") is not None:
            raise OptionError("a recipe cannot give masks. Choose objects with bbox_labels.", (*at, "mask_indices"))

    def check_boxes(self) -> None:
        if isinstance(self.transform, A.RandomGridShuffle):
            raise OptionError(f"{self.name} cuts objects into pieces, which no box can follow. Remove it.", self.at)
        if isinstance(self.transform, A.ZoomBlur):
            raise OptionError(
                f"{self.name} smears objects outwards from the centre, which no box can follow. Use MotionBlur.",
                self.at,
            )
        mode = getattr(self.transform, "border_mode", None)
        if mode in COPYING_BORDERS:
            raise OptionError(
                f"this mode {COPYING_BORDERS[mode]} the picture at its border, which makes copies of objects "
                "that have no box. Use border_mode: 0.",
                (*self.at, "border_mode"),
            )

    def set_random_state(self, rng: np.random.Generator, python_rng: random.Random) -> None:
        self.transform.set_random_state(rng, python_rng)

    def __call__(
        self,
        image: PendingImage | np.ndarray,
        boxes: Boxes | None = None,
        draw: Draw | None = None,
        classes: Sequence[str] = (),
        force_apply: bool = False,
    ) -> dict[str, Any]:
        """An array is changed at once: SelectiveChannelTransform hands its children some channels of one."""
        pending = image if isinstance(image, PendingImage) else PendingImage(image)
        chosen = {}
        targets: dict[str, Any] = {}
        if self.stored:
            index = self.transform.py_random.randrange(len(self.stored.names))
            targets[self.transform.metadata_key] = [self.stored.image(index)]
            chosen["reference"] = self.stored.names[index]
        before = pending.placeholder()
        if isinstance(self.transform, BOX_READERS):
            targets["bboxes"] = _normalised_rows(self._boxes_to_read(boxes or Boxes([], []), classes), before)
        wait = self.can_wait and pending is image and pending.image.shape[2:] == (3,)  # ToGray may leave one channel
        try:
            drawn = self._apply(pending, wait, force_apply, targets)
        except (ValueError, A.augmentations.crops.transforms.CropSizeError) as error:
            raise UserError(f"{self.name}: {error}") from error
        except cv2.error as error:
            if "SHRT_MAX" not in str(error):
                raise
            raise UserError(
                f"{self.name}: OpenCV cannot warp from or to an image of over {MAX_WARP_SIDE:,} px a side, and this "
                f"one is {before.shape[1]:,}×{before.shape[0]:,} px before the warp. "
                "Put a crop or LongestMaxSize first."
            ) from error
        if draw and drawn is not None:
            shown = {key: drawn[key] for key in drawn if key not in NOT_DRAWN}
            if "matrix" in drawn:  # the library keeps no angle, and nobody can filter on a matrix
                shown["degrees"] = math.degrees(math.atan2(drawn["matrix"][0][1], drawn["matrix"][0][0]))
            draw.record(transform=self.name, **shown, **chosen)
        if boxes and drawn and not self.moves_nothing:
            boxes = self._moved_boxes(boxes, drawn, before, pending.placeholder())
        result = pending if pending is image else pending.pixels()
        return {"image": result, "boxes": boxes, "draw": draw, "classes": classes}

    def _apply(self, image: PendingImage, wait: bool, force: bool, targets: dict[str, Any]) -> dict[str, Any] | None:
        """The parameters that it drew, or None if it passed. It draws as the library's `__call__` does."""
        transform = self.transform
        if isinstance(transform, A.SelectiveChannelTransform):
            before = image.pixels()
            image.set(transform(force_apply=force, image=before)["image"])
            return None if image.pixels() is before else {}
        if not transform.should_apply(force_apply=force):
            return None
        targets["image"] = image.placeholder() if wait else image.own_pixels()
        drawn: dict[str, Any] = transform.update_transform_params(transform.get_params(), targets)
        drawn |= transform.get_params_dependent_on_data(drawn, targets)
        # Erasing would trip over its own parameters when no hole fits the image.
        if not (wait and image.add(transform, drawn)) and len(drawn.get("holes", [None])):
            image.set(applied(transform, drawn, image.own_pixels()))
        return drawn

    def _boxes_to_read(self, boxes: Boxes, classes: Sequence[str]) -> Boxes:
        """The boxes by which the transform places its crop or its holes."""
        if isinstance(self.transform, A.BBoxSafeRandomCrop):
            return boxes  # it keeps all that is annotated, crowd regions included
        objects = boxes.without_crowd()
        if wanted := getattr(self.transform, "bbox_labels", None):
            return objects[np.isin(objects.labels, [self._class_index(each, classes) for each in wanted])]
        return objects

    def _class_index(self, wanted: str | float, classes: Sequence[str]) -> int:
        if isinstance(wanted, str) and wanted in classes:
            return classes.index(wanted)
        if not isinstance(wanted, str) and wanted in range(len(classes)):
            return int(wanted)
        raise UserError(f'{self.name}: bbox_labels: the data has no class "{wanted}".{suggest(wanted, classes)}')

    def _moved_boxes(self, boxes: Boxes, drawn: dict[str, Any], before: np.ndarray, after: np.ndarray) -> Boxes:
        height, width = after.shape[:2]
        if isinstance(self.transform, A.MotionBlur):
            return _shifted(boxes, motion_blur_shift(drawn["kernel"]), width, height)
        if isinstance(self.transform, A.GlassBlur):
            return _shifted(boxes, glass_blur_shift(self.transform, drawn), width, height)
        if isinstance(self.transform, A.Morphological):
            return _shifted(boxes, morphology_shift(self.transform), width, height)
        if "matrix" in drawn:
            return boxes.warped(warp_matrix(self.transform, drawn), width, height, self.ellipse)
        if "holes" in drawn:
            mask = np.zeros((height, width), bool)
            for left, top, right, bottom in np.asarray(drawn["holes"], int).reshape(-1, 4):
                mask[top:bottom, left:right] = True
            return boxes.covered(mask)
        if "map_x" in drawn or "generated_mesh" in drawn:
            rows, columns = np.indices(before.shape[:2], np.float32)
            coordinates = np.dstack([columns + 1, rows + 1, np.ones_like(rows)])
            # A keypoint needs its source to a fraction of a pixel, which a mask's nearest neighbours do not give.
            warp = self.transform.apply if boxes.has_shapes else self.transform.apply_to_mask
            sources = warp(coordinates, **drawn)
            sources = np.where(np.abs(sources[..., 2:] - 1) < 1e-4, sources[..., :2] - 0.5, -1)
            return boxes.remapped(sources[..., 0], sources[..., 1])
        if boxes.has_shapes:
            return boxes.warped(self._probed_matrix(drawn, before, after), width, height)
        rows = self.transform.apply_to_bboxes(_normalised_rows(boxes, before), **drawn)
        if len(rows) != len(boxes):
            boxes = boxes[rows[:, 5].astype(int)]
        return boxes.moved(rows[:, :4] * (width, height, width, height)).clipped(width, height)

    def _probed_matrix(self, drawn: dict[str, Any], before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Flips, crops, pads and resizes give no matrix. Where they take the centres of three boxes shows it."""
        rows = np.hstack([PROBES - 0.125, PROBES + 0.125, np.zeros((3, 2))])
        rows = self.transform.apply_to_bboxes(rows, **drawn)
        old, new = PROBES * before.shape[1::-1], (rows[:, :2] + rows[:, 2:4]) / 2 * after.shape[1::-1]
        return np.asarray(np.linalg.solve(*(np.column_stack([each - 0.5, np.ones(3)]) for each in (old, new))).T)


def _shifted(boxes: Boxes, shift: np.ndarray, width: int, height: int) -> Boxes:
    matrix = np.eye(3)
    matrix[:2, 2] = shift
    return boxes.warped(matrix, width, height) if shift.any() else boxes


def _normalised_rows(boxes: Boxes, image: np.ndarray) -> np.ndarray:
    """Rows as the library wants them: corners from 0 to 1, the label, and here the row's own index."""
    height, width = image.shape[:2]
    rows = np.empty((len(boxes), 6))
    rows[:, :4] = boxes.xyxy / (width, height, width, height)
    rows[:, 4], rows[:, 5] = boxes.labels, np.arange(len(boxes))
    return rows

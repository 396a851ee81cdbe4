"""What a geometric transform would do to the pixels, as a matrix, found from its parameters alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from augforge_albumentations.library import A

Size = tuple[int, int]  # width and height
Fill = tuple[float, ...]

MAX_WARP_SIDE = 32_766  # px; OpenCV holds a warp's coordinates in 16 bits
# Nearest neighbours and area averaging are chosen for their look, which one warp in their place would not have.
SMOOTH = (cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4)
# The symmetries of a square by the library's names: whether to swap x and y, and then to reverse each.
SYMMETRIES = {
    "e": (False, False, False),
    "h": (False, True, False),
    "v": (False, False, True),
    "r180": (False, True, True),
    "t": (True, False, False),
    "r90": (True, False, True),
    "r270": (True, True, False),
    "hvt": (True, True, True),
}
FLIPS = {A.HorizontalFlip: "h", A.VerticalFlip: "v", A.Transpose: "t"}
WARPS = (A.Affine, A.Rotate, A.Perspective)  # SafeRotate and ShiftScaleRotate are Affines
CROPS = (A.RandomCrop, A.CenterCrop, A.Crop, A.RandomCropFromBorders, A.BBoxSafeRandomCrop, A.AtLeastOneBBoxRandomCrop)
SIZED_CROPS = (A.RandomResizedCrop, A.RandomSizedCrop, A.RandomSizedBBoxSafeCrop)
RESIZES = (A.Resize, A.RandomScale, A.LongestMaxSize, A.SmallestMaxSize)
MOVES = (*FLIPS, A.D4, A.RandomRotate90, A.Pad, *WARPS, *CROPS, *SIZED_CROPS, *RESIZES)


@dataclass(slots=True)
class Move:
    matrix: np.ndarray  # 3x3, between pixel centres
    before: Size
    after: Size
    apply: Callable[[np.ndarray], np.ndarray]  # the library's own way
    interpolation: int | None = None  # None if it moves whole pixels
    fill: Fill | None = None  # what it shows beyond its input's border. None if it never looks there

    @property
    def warps(self) -> bool:
        return self.interpolation is not None and self.fill is not None


def move_of(transform: Any, drawn: dict[str, Any]) -> Move | None:
    """For one of `MOVES`. None where only the library's own code gives the right pixels."""
    before = drawn["shape"][1::-1]
    interpolation = fill = None
    if isinstance(transform, (*WARPS, A.Pad)):
        if transform.border_mode != cv2.BORDER_CONSTANT or np.size(transform.fill) not in (1, 3):
            return None
        fill = tuple(transform.fill) if np.ndim(transform.fill) == 1 else (transform.fill,)
        fill *= 3 // len(fill)
    if isinstance(transform, (*WARPS, *SIZED_CROPS, *RESIZES)):
        interpolation = transform.interpolation
        if interpolation not in SMOOTH or getattr(transform, "area_for_downscale", None):
            return None
    if not (placed := _placed(transform, drawn, *before)):
        return None
    matrix, after = placed
    if min(after) < 1 or max(*before, *after) > MAX_WARP_SIDE:  # for the library to refuse
        return None
    return Move(matrix, before, after, lambda image: transform.apply(image, **drawn), interpolation, fill)


def warp_matrix(transform: Any, drawn: dict[str, Any]) -> np.ndarray:
    """The matrix that a transform drew, with the crop or resize that it does afterwards."""
    matrix = np.eye(3)
    matrix[: len(drawn["matrix"])] = drawn["matrix"]
    if getattr(transform, "crop_border", False):
        matrix[:2, 2] -= drawn["x_min"], drawn["y_min"]
    if isinstance(transform, A.Perspective) and transform.keep_size:
        height, width = drawn["shape"][:2]
        matrix[:2] *= [[width / drawn["max_width"]], [height / drawn["max_height"]]]
    return matrix


def _placed(transform: Any, drawn: dict[str, Any], width: int, height: int) -> tuple[np.ndarray, Size] | None:
    if isinstance(transform, WARPS):
        matrix = warp_matrix(transform, drawn)
        if getattr(transform, "fit_output", False) and np.allclose(matrix, np.eye(3)):
            return None  # the library then keeps the input's size, whatever size it drew
        return matrix, _warped_size(transform, drawn, width, height)
    if isinstance(transform, RESIZES):
        return _window_to((0, 0, width, height), _resized(transform, drawn, width, height))
    if isinstance(transform, A.Pad):
        return _window_to(
            (-drawn["pad_left"], -drawn["pad_top"], width + drawn["pad_right"], height + drawn["pad_bottom"])
        )
    if "crop_coords" not in drawn:
        turned = ("e", "r90", "r180", "r270")[drawn.get("factor", 0)]
        return _symmetry(FLIPS.get(type(transform)) or drawn.get("group_element", turned), width, height)
    left, top, right, bottom = window = drawn["crop_coords"]
    if drawn.get("pad_params") or not (0 <= left < right <= width and 0 <= top < bottom <= height):
        return None
    if isinstance(transform, A.RandomSizedBBoxSafeCrop):
        return _window_to(window, (transform.width, transform.height))
    return _window_to(window, transform.size[::-1] if isinstance(transform, SIZED_CROPS) else None)


def _warped_size(transform: Any, drawn: dict[str, Any], width: int, height: int) -> Size:
    if "output_shape" in drawn:
        return round(drawn["output_shape"][1]), round(drawn["output_shape"][0])
    if getattr(transform, "crop_border", False):
        return drawn["x_max"] - drawn["x_min"], drawn["y_max"] - drawn["y_min"]
    return (width, height) if getattr(transform, "keep_size", True) else (drawn["max_width"], drawn["max_height"])


def _resized(transform: Any, drawn: dict[str, Any], width: int, height: int) -> Size:
    if isinstance(transform, A.Resize):
        return transform.width, transform.height
    if isinstance(transform, A.RandomScale):
        return int(width * drawn["scale"]), int(height * drawn["scale"])
    return max(1, round(width * drawn["scale"])), max(1, round(height * drawn["scale"]))


def _window_to(window: tuple[int, int, int, int], size: Size | None = None) -> tuple[np.ndarray, Size]:
    """An xyxy window of the input becomes the output, at its own size unless one is given."""
    left, top, right, bottom = map(int, window)
    size = size or (right - left, bottom - top)
    x, y = size[0] / (right - left), size[1] / (bottom - top)
    return np.array([[x, 0, (0.5 - left) * x - 0.5], [0, y, (0.5 - top) * y - 0.5], [0, 0, 1]]), size


def _symmetry(name: str, width: int, height: int) -> tuple[np.ndarray, Size]:
    swap, *reverse = SYMMETRIES[name]
    size = (height, width) if swap else (width, height)
    matrix = np.zeros((3, 3))
    matrix[2, 2] = 1
    for axis in (0, 1):
        matrix[axis, axis ^ swap], matrix[axis, 2] = (-1, size[axis] - 1) if reverse[axis] else (1, 0)
    return matrix, size

"""Whether boxes were drawn on the upright picture or on the stored one, before its EXIF rotation.

A labelling tool does the same for every image, so this is decided once for the dataset.
"""

from collections.abc import Sequence

import numpy as np

from augforge.images import Probe

Corners = tuple[float, ...]
Size = tuple[float, float]
MIXED = (
    "some of the dataset's boxes were drawn before their images' EXIF rotation and some after it, and this image's "
    "fit either way. Set `box_frame` under `data:` to stored or upright."
)
MIRRORING = (2, 4, 5, 7)
_MIRRORED_AXES = {2: [0], 3: [0, 1], 4: [1], 5: [], 6: [0], 7: [0, 1], 8: [1]}


def same_shape(first: Size, second: Size) -> bool:
    return abs(first[0] * second[1] - first[1] * second[0]) <= 1.5 * max(*first, *second)


def fit(corners: Sequence[Corners], size: Size) -> bool:
    return all(max(x1, x2) <= size[0] * 1.05 and max(y1, y2) <= size[1] * 1.05 for x1, y1, x2, y2 in corners)


def states_stored_size(declared: Size | None, image: Probe) -> bool:
    if not declared or image.orientation <= 4:
        return False
    return same_shape(declared, (image.height, image.width)) and not same_shape(declared, (image.width, image.height))


def evidence(corners: Sequence[Corners], declared: Size | None, image: Probe, relative: bool) -> str | None:
    """The coordinate frame that an image's annotation proves, if any. That takes a non-square image rotated 90°."""
    if image.orientation <= 4 or same_shape((image.width, image.height), (image.height, image.width)):
        return None
    if declared and not states_stored_size(declared, image):
        return "upright"
    stored = declared or (image.height, image.width)
    if relative or (in_stored := fit(corners, stored)) == fit(corners, (stored[1], stored[0])):
        return None
    return "stored" if in_stored else "upright"


def rotated_upright(fractions: np.ndarray, orientation: int) -> np.ndarray:
    """Points as fractions of the stored picture, as fractions of the upright one."""
    points = fractions[..., ::-1].copy() if orientation > 4 else fractions.copy()
    mirrored = _MIRRORED_AXES[orientation]
    points[..., mirrored] = 1 - points[..., mirrored]
    return points


def boxes_upright(fractions: np.ndarray, orientation: int) -> np.ndarray:
    """The same for boxes' (N, 2, 2) corners, which keep their order."""
    boxes, mirrored = rotated_upright(fractions, orientation), _MIRRORED_AXES[orientation]
    boxes[..., mirrored] = boxes[:, ::-1][..., mirrored]
    return boxes

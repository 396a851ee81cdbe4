"""Transforms that need other defaults or other code than the library's to do their job on labelled images."""

from typing import Any

import cv2
import numpy as np

from augforge_albumentations.library import A

# These take the place of the library's defaults. A recipe's own values win.
DEFAULTS: dict[str, dict[str, Any]] = {
    # Either of the library's defaults puts the kernel off centre, which shifts the image.
    "MotionBlur": {"allow_shifted": False, "direction_range": (0, 0)},
    # Keeping one pixel of each cell would move an object by up to half a cell.
    "Downscale": {"interpolation_pair": {"downscale": cv2.INTER_AREA, "upscale": cv2.INTER_NEAREST}},
    # With None, the library never looks at the boxes. Here an empty list means every class.
    "ConstrainedCoarseDropout": {"bbox_labels": []},
}


class Downscale(A.Downscale):
    """Both resizes span the whole frame and sample at pixel centres. The library's drift to the bottom right."""

    def apply(self, img: np.ndarray, scale: float, **params: Any) -> np.ndarray:
        size = img.shape[1::-1]
        down, up = (_centred(self.interpolation_pair[key]) for key in ("downscale", "upscale"))
        small = cv2.resize(img, [max(1, round(side * scale)) for side in size], interpolation=down)
        return np.asarray(cv2.resize(small, size, interpolation=up)).reshape(img.shape)


def _centred(interpolation: int) -> int:
    return cv2.INTER_NEAREST_EXACT if interpolation == cv2.INTER_NEAREST else interpolation


class ConstrainedCoarseDropout(A.ConstrainedCoarseDropout):
    """Cuts holes in every box that it is given. The library's finds none without a Compose's box processor."""

    def get_boxes_from_bboxes(self, bboxes: np.ndarray) -> np.ndarray | None:
        return bboxes[:, :4] if len(bboxes) else None


SUBCLASSES = {kind.__name__: kind for kind in (Downscale, ConstrainedCoarseDropout)}

"""The `mosaic` and `mixup` steps. Both keep every image whole, so that no object is cut off from its box."""

from dataclasses import replace
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from augforge.plugin import GREY, Boxes, Draw, Options, Sample, Transform, Workload, span

MOST_STRETCH = 1.25
CENTRES = 0.4, 0.6
OTHER_IMAGE_S = 0.005  # to decode and fit in a megapixel


class MosaicOptions(Options):
    scale: float = Field(default=1.0, ge=1, le=2)
    """The output's sides, as a multiple of the source's. At 2, objects keep about their size."""


class Mosaic(Transform):
    """The image and three other training images, in the four corners of one."""

    Options = MosaicOptions
    mixes = True

    def output_seconds(self, workload: Workload) -> float:
        return 3 * workload.megapixels * OTHER_IMAGE_S

    def apply(self, sample: Sample, draw: Draw) -> Sample:
        parts = [sample, *filter(None, (draw.other_sample(sample) for _ in range(3)))]
        size = np.rint(np.multiply((sample.width, sample.height), self.options.scale)).astype(int)
        if len(parts) == 1 or size.min() < 2:
            return sample
        centre = np.rint(size * draw.rng.uniform(*CENTRES, 2)).astype(int)
        draw.record(centre=centre)
        canvas, boxes = np.full((*size[::-1], 3), GREY, np.uint8), []
        for part, corner in zip(parts, draw.rng.permutation(4), strict=False):
            beyond = np.array(divmod(corner, 2), bool)  # of the centre, along x and y
            image = _fitted(part.image, np.where(beyond, size - centre, centre))
            left, top = np.where(beyond, centre, centre - image.shape[1::-1])
            canvas[top : top + image.shape[0], left : left + image.shape[1]] = image
            boxes.append(_placed(part, image, left, top, canvas))
        return replace(sample, image=canvas, boxes=_joined(boxes))


class MixupOptions(Options):
    weight: Annotated[tuple[float, float], span(0.25, 0.75)] = (0.4, 0.6)
    """The other image's part of each pixel. It is limited so that the objects of both still show."""


class Mixup(Transform):
    """The image blended with another training image. It has the boxes of both."""

    Options = MixupOptions
    mixes = True

    def output_seconds(self, workload: Workload) -> float:
        return workload.megapixels * OTHER_IMAGE_S

    def apply(self, sample: Sample, draw: Draw) -> Sample:
        if not (other := draw.other_sample(sample)):
            return sample
        draw.record(weight=(weight := draw.rng.uniform(*self.options.weight)))
        image = _fitted(other.image, size := np.array([sample.width, sample.height]))
        left, top = draw.rng.integers(size - image.shape[1::-1] + 1)
        right, bottom = size - image.shape[1::-1] - (left, top)
        # Padded with its own mean colour, so that all of the picture fades alike.
        padded = cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_CONSTANT, value=cv2.mean(image))
        canvas = cv2.addWeighted(sample.image, 1 - weight, padded, weight, 0)
        return replace(sample, image=canvas, boxes=_joined([sample.boxes, _placed(other, image, left, top, canvas)]))


def _fitted(image: np.ndarray, room: np.ndarray) -> np.ndarray:
    """As large as fits in this width and height, and stretched a little to fill more of it."""
    scales = room / image.shape[1::-1]
    size = np.rint(np.minimum(scales, scales.min() * MOST_STRETCH) * image.shape[1::-1]).clip(1).astype(int)
    method = cv2.INTER_AREA if scales.min() < 1 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, size.tolist(), interpolation=method))


def _placed(sample: Sample, resized: np.ndarray, left: int, top: int, canvas: np.ndarray) -> Boxes | None:
    x, y = resized.shape[1] / sample.width, resized.shape[0] / sample.height
    matrix = [[x, 0, left + (x - 1) / 2], [0, y, top + (y - 1) / 2], [0, 0, 1]]  # between pixel centres
    return sample.boxes and sample.boxes.warped(matrix, canvas.shape[1], canvas.shape[0])


def _joined(parts: list[Boxes | None]) -> Boxes | None:
    annotated = [part for part in parts if part is not None]
    return Boxes.concatenate(annotated) if annotated else None

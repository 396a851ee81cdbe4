"""The folds on which the teacher's thresholds are set."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from augforge.plugin import OptionError, Record, frame_name, frame_number, video_of

FOLDS = 3
NEIGHBOURS = 100  # frames: a few seconds, in which a video shows much the same objects


def fold_of_each(images: Sequence[Record]) -> np.ndarray:
    """A frame's tiles share a fold. So do a video's neighbouring frames, if enough groups are left."""
    frames = [frame_name(image.id) or image.digest for image in images]
    moments = [(video, frame_number(each) // NEIGHBOURS) if (video := video_of(each)) else each for each in frames]
    for groups in (moments, frames):
        with_boxes = {group for group, image in zip(groups, images, strict=True) if image.boxes}
        if len(with_boxes) >= FOLDS:
            # Those with boxes are dealt in a row, so that every fold gets one.
            fold_of = dict(zip(sorted(dict.fromkeys(groups), key=with_boxes.__contains__), cycle(range(FOLDS))))
            return np.array([fold_of[group] for group in groups])
    raise OptionError(f"setting thresholds takes {FOLDS} images with boxes. Label more, or set `confidence`.")

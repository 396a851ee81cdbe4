"""Pictures whose objects can be found again after any change of colour."""

import cv2
import numpy as np

from augforge.boxes import Boxes
from augforge.sample import Sample

CLASSES = ("bottle", "can", "bag")
# Off-centre, of three sizes and in no sorted order, so that no flip or sort maps the set onto itself.
BOXES = Boxes([[86, 50, 130, 84], [14, 12, 50, 42], [52, 62, 76, 100]], [1, 2, 0])
WIDTH, HEIGHT = 160, 112


def water(seed: int, width: int = WIDTH, height: int = HEIGHT) -> np.ndarray:
    rng = np.random.default_rng(seed)
    coarse = rng.uniform(80, 150, 3) + rng.uniform(-35, 35, (7, 10, 3))
    return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC).astype(np.uint8))


def painted(seed: int = 0, only: int | None = None, shade: int = 235, corners: bool = False) -> Sample:
    """Ellipses in the three boxes. Object `only` gets another shade and, with `corners`, fills its box."""
    image, (y, x) = water(seed), np.indices((HEIGHT, WIDTH)) + 0.5
    for index, (x1, y1, x2, y2) in enumerate(BOXES.xyxy):
        across, down = abs(2 * x - x1 - x2) / (x2 - x1), abs(2 * y - y1 - y2) / (y2 - y1)
        inside = np.maximum(across, down) if corners and index == only else np.hypot(across, down)
        image[inside < 1] = shade if index == only else np.roll((200, 150, 60), index)
    return Sample(image, boxes=BOXES.copy(), label=1)


def odd_sizes() -> list[Sample]:
    sizes = [(8, 8), (3, 5), (201, 17), (19, 150)]
    return [Sample(water(0, width, height), boxes=Boxes([[0, 0, width, height]], [1])) for width, height in sizes]


def difference(bright: Sample, dark: Sample) -> np.ndarray:
    return np.asarray(np.abs(bright.image.astype(np.float32) - dark.image).max(axis=2))


def trace_of(bright: Sample, dark: Sample, share: float) -> np.ndarray | None:
    """The box of what differs between two outputs, whose inputs differed only in one object's shade.

    Only pixels that differ by this share of the strongest difference count.
    """
    change = difference(bright, dark)
    strength = cv2.blur(change, (3, 3)).max()
    if strength < 6:
        return None
    shows = change > share * strength
    columns, rows = np.flatnonzero(shows.any(axis=0)), np.flatnonzero(shows.any(axis=1))
    return np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1])

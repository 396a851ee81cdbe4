"""Effects on top of the haze: sun shafts, caustics, particles, bubbles, captions and sensor noise."""

import cv2
import numpy as np

from augforge_water.light import GRID_X, GRID_Y, enlarged, reduction_for, shrunk

CAUSTIC_SIDE, CAPTION_SIDE = 128, 416
BUBBLE_SIZES = 0.008, 0.04  # of the frame's side


def surface_light(rng: np.random.Generator) -> np.ndarray:
    """A light map: the glow around a sun above the frame, broken into shafts."""
    x, y = GRID_X - rng.uniform(0, 1), GRID_Y - rng.uniform(-0.35, 0)
    shafts = np.interp(np.arctan2(x, y), np.linspace(-1.6, 1.6, 16), rng.uniform(0.5, 1.3, 16))
    return np.asarray(rng.uniform(0.4, 1.2) * shafts * np.exp(-np.hypot(x, y) / 0.3))[..., None]


def caustics(rng: np.random.Generator) -> np.ndarray:
    """A gain map for direct light, with a mean near 1: bright lines along the zero crossings of smooth noise."""
    pattern = np.zeros((CAUSTIC_SIDE, CAUSTIC_SIDE), np.float32)
    for cells in rng.integers(7, 16, 2).tolist():
        waves = cv2.resize(
            rng.standard_normal((cells + 4, cells), np.float32), pattern.shape, interpolation=cv2.INTER_CUBIC
        )
        pattern += np.exp(-5 * np.abs(waves))
    seabed_weight = np.linspace(0, 1, CAUSTIC_SIDE)[:, None]
    return np.asarray(1 + rng.uniform(0.2, 0.5) * seabed_weight * (pattern / pattern.mean() - 1))[..., None]


def add_particles(image: np.ndarray, rng: np.random.Generator) -> None:
    """Specks and short streaks that drift one way. They are too small and faint to hide an object."""
    height, width = image.shape[:2]
    side, count = np.sqrt(width * height), int(rng.integers(15, 150))
    drift = rng.normal(0, 0.004 * side, 2)
    nearness = rng.random(count) ** 3
    starts = rng.random((count, 2)) * (width, height)
    ends = starts + drift * (0.3 + nearness[:, None])
    layer = np.zeros((height, width), np.uint8)
    strokes = np.column_stack([starts, ends, rng.uniform(15, 70, count), 1 + 0.005 * side * nearness])
    for left, top, right, bottom, strength, thickness in strokes.astype(int).tolist():
        cv2.line(layer, (left, top), (right, bottom), strength, thickness)
    cv2.add(image, cv2.cvtColor(cv2.GaussianBlur(layer, (3, 3), 0), cv2.COLOR_GRAY2RGB), image)


def add_bubbles(image: np.ndarray, boxes: np.ndarray, rng: np.random.Generator) -> None:
    """Bubbles are large enough to occlude a small object, so they are masked out inside boxes."""
    layer, size = np.zeros(image.shape[:2], np.uint8), np.array(image.shape[1::-1])
    side = np.sqrt(size.prod())
    for _ in range(rng.integers(3, 25)):
        axes = side * np.exp(rng.uniform(*np.log(BUBBLE_SIZES))) * np.array([1, rng.uniform(0.5, 1)])
        cv2.ellipse(layer, (rng.random(2) * size, axes, rng.uniform(0, 180)), rng.uniform(30, 170), -1)
    _erase_in_boxes(boxes, layer)
    factor = reduction_for(sigma := side * 0.003, image)
    blurred = cv2.GaussianBlur(shrunk(layer, factor), (0, 0), sigma / factor)
    cv2.add(image, cv2.cvtColor(enlarged(blurred, factor, image), cv2.COLOR_GRAY2RGB), image)


def add_captions(image: np.ndarray, boxes: np.ndarray, rng: np.random.Generator) -> None:
    """On-screen text overlays: blocks of random characters along the top and bottom, outside the boxes."""
    layer = np.zeros((CAPTION_SIDE, int(CAPTION_SIDE * rng.uniform(1, 2))), np.uint8)
    pitch = int(rng.integers(14, 26))
    for _ in range(rng.integers(2, 7)):
        rows, length = rng.integers(1, 4), rng.integers(4, 18)
        left, margin = int(rng.uniform(0, 0.85) * layer.shape[1]), int(rng.integers(pitch // 2, 3 * pitch))
        top = margin if rng.random() < 0.5 else CAPTION_SIDE - margin - rows * pitch
        for row in range(1, rows + 1):
            text = "".join(rng.choice(list("0123456789 .:/-DHAMS"), length))
            cv2.putText(layer, text, (left, int(top + row * pitch)), cv2.FONT_HERSHEY_SIMPLEX, pitch / 36, 255, 2)
    layer = cv2.resize(layer, image.shape[1::-1], interpolation=cv2.INTER_AREA)
    _erase_in_boxes(boxes, layer)
    weight = layer * np.float32(rng.uniform(0.5, 1) / 255)
    ink = np.full_like(image, 245 if rng.random() < 0.85 else 20)
    cv2.blendLinear(ink, image, weight, 1 - weight, image)


def _erase_in_boxes(boxes: np.ndarray, layer: np.ndarray) -> None:
    for left, top, right, bottom in boxes:
        layer[top:bottom, left:right] = 0


def add_noise(image: np.ndarray, level: float, rng: np.random.Generator) -> None:
    noise = rng.integers(256, size=image.shape[:2], dtype=np.uint8)  # uniform, which is far quicker than normal
    weight = level / 74  # the standard deviation of a uniform byte
    cv2.addWeighted(image, 1, cv2.cvtColor(noise, cv2.COLOR_GRAY2RGB), weight, -127.5 * weight, image)

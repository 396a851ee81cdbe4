"""Patterns of light in water."""

import cv2
import numpy as np

from augforge_water.light import ACROSS, DOWN

CAUSTIC_SIDE = 128


def surface_light(rng: np.random.Generator) -> np.ndarray:
    """A map of the glow round a sun above the frame, broken into shafts."""
    across, down = ACROSS - rng.uniform(0, 1), DOWN - rng.uniform(-0.35, 0)
    shafts = np.interp(np.arctan2(across, down), np.linspace(-1.6, 1.6, 16), rng.uniform(0.5, 1.3, 16))
    return np.asarray(rng.uniform(0.4, 1.2) * shafts * np.exp(-np.hypot(across, down) / 0.3))[..., None]


def caustics(rng: np.random.Generator) -> np.ndarray:
    """A fine map of a factor on direct light, whose mean is 1. Waves focus it along the folds of a random surface."""
    net = np.zeros((CAUSTIC_SIDE, CAUSTIC_SIDE), np.float32)
    for cells in rng.integers(7, 16, 2).tolist():
        waves = cv2.resize(
            rng.standard_normal((cells + 4, cells), np.float32), net.shape, interpolation=cv2.INTER_CUBIC
        )
        net += np.exp(-5 * np.abs(waves))
    on_the_bed = np.linspace(0, 1, CAUSTIC_SIDE)[:, None]
    return np.asarray(1 + rng.uniform(0.2, 0.5) * on_the_bed * (net / net.mean() - 1))[..., None]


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


def add_grain(image: np.ndarray, level: float, rng: np.random.Generator) -> None:
    noise = rng.integers(256, size=image.shape[:2], dtype=np.uint8)  # even, which is far quicker than normal
    weight = level / 74  # the deviation of an even byte
    cv2.addWeighted(image, 1, cv2.cvtColor(noise, cv2.COLOR_GRAY2RGB), weight, -127.5 * weight, image)

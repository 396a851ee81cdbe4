"""Small shaded pictures with an alpha channel, and how they are laid on a scene."""

import cv2
import numpy as np

SIDE = 128
# Coordinates from -1 to 1 across a sprite; V grows downwards.
U, V = np.meshgrid(*[np.linspace(-1, 1, SIDE, dtype=np.float32)] * 2)


def noise(rng: np.random.Generator, cells: tuple[int, int], size: tuple[int, int] = (SIDE, SIDE)) -> np.ndarray:
    """Smooth noise with a spread of about 1. `cells` and `size` are width, height."""
    grid = rng.standard_normal(cells[::-1], np.float32)
    return np.asarray(cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC))


def sprite(colour: np.ndarray, light: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """RGBA with the colour multiplied by alpha, so that edges stay clean when it is scaled."""
    return np.dstack([colour * (light * alpha)[..., None], alpha]).astype(np.float32)


def cylinder(radius: np.ndarray | float) -> np.ndarray:
    """The light on an upright cylinder, with a highlight."""
    across = np.clip(U / radius, -1, 1)
    return np.asarray(0.35 + 0.65 * np.sqrt(1 - across**2) + 0.55 * np.exp(-(((across + 0.4) / 0.16) ** 2)))


def posed(picture: np.ndarray, size: float, degrees: float, squash: float = 1) -> np.ndarray:
    """The sprite rotated, flattened and scaled to about `size` pixels, and trimmed to what shows."""
    side = SIDE * 3 // 2
    rotation = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), degrees, 1)
    rotation[:, 2] += (side - SIDE) / 2
    shape = round(1.5 * size), round(1.5 * size * squash)
    small = cv2.resize(cv2.warpAffine(picture, rotation, (side, side)), shape, interpolation=cv2.INTER_AREA)
    left, top, width, height = cv2.boundingRect((small[..., 3] > 0.12).astype(np.uint8))
    return np.asarray(small[top : top + height, left : left + width])


def lay(scene: np.ndarray, picture: np.ndarray, left: int, top: int) -> None:
    """Lay a sprite on the scene, cut at its borders."""
    x, y = max(left, 0), max(top, 0)
    patch = scene[y : max(top + picture.shape[0], 0), x : max(left + picture.shape[1], 0)]
    part = picture[y - top :, x - left :][: patch.shape[0], : patch.shape[1]]
    patch[:] = patch * (1 - part[..., 3:]) + part[..., :3]

"""What a frame tells of the water that it was shot in."""

import cv2
import numpy as np

from augforge_water.light import GRID, Look, relief, thumbnail

SIDE = 4 * GRID
FLOOR = 0.004  # of white; darker light is mostly noise
WEAKEST = 0.7  # of the strongest channel
MAX_RESTORING = 3.0
MAX_CONTRAST_GAIN = 1.2


def wetness(image: np.ndarray) -> float:
    """From 0 to 1. In air, the darkest pixels are near black and the brightest near white; water lifts and tints."""
    dark, mean, bright = _levels(thumbnail(image, SIDE // 2))
    haze, lost = (dark / mean).max(), 1 - bright.min() / bright.max()
    return float(np.clip(max((haze - 0.2) / 0.2, (lost - 0.4) / 0.2), 0, 1))


def _levels(light: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ordered = np.sort(light.reshape(-1, 3).T)
    count = ordered.shape[1]
    return ordered[:, count // 200], ordered.mean(axis=1) + FLOOR, ordered[:, -count // 50] + FLOOR


def _refilling(light: np.ndarray) -> np.ndarray:
    """A channel that the water has all but taken holds only noise, so it borrows the strongest one's shading."""
    mean = light.mean(axis=(0, 1)) + FLOOR
    return np.asarray(np.eye(3) + np.outer(np.maximum(WEAKEST - mean / mean.max(), 0), np.eye(3)[mean.argmax()]))


def in_place_of_own(look: Look, image: np.ndarray, wet: float) -> Look:
    """The look, for a frame whose own cast and haze must come off first."""
    light = thumbnail(image, SIDE // 2)
    mix = wet * _refilling(light) + (1 - wet) * np.eye(3)
    dark, mean, _ = _levels(cv2.transform(light, mix))
    passed = np.maximum((mean - 0.8 * dark) / mean.max(), 1 / MAX_RESTORING) ** wet
    own_veil = mean - passed * (wet * mean.max() + (1 - wet) * mean)  # so that its mean comes out grey
    direct = look.direct / passed
    return look._replace(direct=direct, veil=look.veil - direct * own_veil, mix=mix)


def _contrast(light: np.ndarray, ground: np.ndarray) -> float:
    """Of the strongest things in the frame, against the light around them."""
    grey, around = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) + FLOOR for each in (light, ground))
    ratio = np.abs(np.log(grey / cv2.resize(around, grey.shape))).ravel()
    return float(np.expm1(np.partition(ratio, rank := len(ratio) * 97 // 100)[rank]))


def _ground(light: np.ndarray) -> np.ndarray:
    """A map of the light without the things in it."""
    coarse = cv2.resize(light, (GRID // 2, GRID // 2), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.GaussianBlur(cv2.resize(cv2.medianBlur(coarse, 5), (GRID, GRID)), (0, 0), 1.5))


def measured(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A frame's map of light, and its contrast, blur and noise."""
    light = thumbnail(image, SIDE)
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    noise = 1.7 * np.median(np.abs(grey - cv2.GaussianBlur(grey, (5, 5), 1)))
    # How much of an edge's steepness a known blur takes away tells how blurred it was.
    grey = cv2.resize(grey, (4 * SIDE, 4 * SIDE), interpolation=cv2.INTER_AREA)
    sharp, soft = (
        np.quantile(cv2.morphologyEx(each, cv2.MORPH_GRADIENT, None), 0.95)
        for each in (grey, cv2.GaussianBlur(grey, (0, 0), 1.5))
    )
    blur = 1.5 / np.sqrt(max((sharp / (soft + 1e-3)) ** 2 - 1, 0.3)) / (4 * SIDE)
    return (ground := _ground(light)), np.array([_contrast(light, ground), blur, min(noise, 4)])


def borrowed_look(
    image: np.ndarray, ground: np.ndarray, figures: np.ndarray, amount: float, rng: np.random.Generator
) -> Look:
    """The water through which this image would have another frame's light and contrast.

    Its own light is divided out, so it makes no difference whether it was shot in air or in water.
    """
    light = thumbnail(image, SIDE)
    light = cv2.transform(light, mix := _refilling(light))
    own = _ground(light)
    contrast, blur, noise = figures
    wanted = min(contrast / max(_contrast(light, own), 1e-3) * np.exp(rng.uniform(-0.3, 0.5)), MAX_CONTRAST_GAIN)
    passing = wanted ** relief(rng, amount) if wanted < 1 else wanted
    ground = ground[:, :: rng.choice([-1, 1])] * np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.04, 3))
    # Half of the image's own shading stays, as a large object is part of it.
    shading = np.sqrt((own + FLOOR) * (own.mean(axis=(0, 1)) + FLOOR))
    direct = passing * ground / shading
    return Look(direct, ground - direct * (shading - FLOOR), blur / 2, noise, mix)

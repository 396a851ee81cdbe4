"""Estimate the water in a frame: its colour cast, haze, background light, blur and noise."""

import cv2
import numpy as np

from augforge_water.light import GRID, WaterMaps, relief, thumbnail

SIDE = 4 * GRID
BLACK_LEVEL = 0.004  # of white; darker light is mostly noise
MIN_CHANNEL_SHARE = 0.7  # of the strongest channel
MAX_RESTORATION_GAIN = 3.0
MAX_CONTRAST_GAIN = 1.2


def underwater_score(image: np.ndarray) -> float:
    """From 0 to 1. In air, the darkest pixels are near black and the brightest near white; water lifts and tints."""
    dark, mean, bright = _dark_mean_bright(thumbnail(image, SIDE // 2))
    haze, lost = (dark / mean).max(), 1 - bright.min() / bright.max()
    return float(np.clip(max((haze - 0.2) / 0.2, (lost - 0.4) / 0.2), 0, 1))


def _dark_mean_bright(light: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ordered = np.sort(light.reshape(-1, 3).T)
    count = ordered.shape[1]
    return ordered[:, count // 200], ordered.mean(axis=1) + BLACK_LEVEL, ordered[:, -count // 50] + BLACK_LEVEL


def _channel_compensation(light: np.ndarray) -> np.ndarray:
    """A 3x3 matrix that adds the strongest channel to a nearly absorbed one, which holds only noise."""
    mean = light.mean(axis=(0, 1)) + BLACK_LEVEL
    deficit = np.maximum(MIN_CHANNEL_SHARE - mean / mean.max(), 0)
    return np.asarray(np.eye(3) + np.outer(deficit, np.eye(3)[mean.argmax()]))


def compensate_source_water(maps: WaterMaps, image: np.ndarray, underwater: float) -> WaterMaps:
    """Adjust the maps so that they first remove the frame's own colour cast and haze."""
    light = thumbnail(image, SIDE // 2)
    mix = underwater * _channel_compensation(light) + (1 - underwater) * np.eye(3)
    dark, mean, _ = _dark_mean_bright(cv2.transform(light, mix))
    transmission = np.maximum((mean - 0.8 * dark) / mean.max(), 1 / MAX_RESTORATION_GAIN) ** underwater
    restored_mean = underwater * mean.max() + (1 - underwater) * mean  # the grey-world assumption
    own_veiling_light = mean - transmission * restored_mean
    direct = maps.direct / transmission
    return maps._replace(direct=direct, veiling_light=maps.veiling_light - direct * own_veiling_light, mix=mix)


def _contrast(light: np.ndarray, background: np.ndarray) -> float:
    """The 97th percentile of the pixels' contrast against the background light."""
    grey, around = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) + BLACK_LEVEL for each in (light, background))
    ratio = np.abs(np.log(grey / cv2.resize(around, grey.shape))).ravel()
    return float(np.expm1(np.partition(ratio, rank := len(ratio) * 97 // 100)[rank]))


def _background_light(light: np.ndarray) -> np.ndarray:
    """A coarse map of the light, median-filtered to remove objects."""
    coarse = cv2.resize(light, (GRID // 2, GRID // 2), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.GaussianBlur(cv2.resize(cv2.medianBlur(coarse, 5), (GRID, GRID)), (0, 0), 1.5))


def measure_frame(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A frame's background light, and its contrast, blur and noise."""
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
    return (background := _background_light(light)), np.array([_contrast(light, background), blur, min(noise, 4)])


def maps_like_frame(
    image: np.ndarray, background: np.ndarray, statistics: np.ndarray, relief_amount: float, rng: np.random.Generator
) -> WaterMaps:
    """The water through which this image would have another frame's light and contrast.

    Its own light is divided out, so it makes no difference whether it was shot in air or in water.
    """
    light = thumbnail(image, SIDE)
    light = cv2.transform(light, mix := _channel_compensation(light))
    own = _background_light(light)
    contrast, blur, noise = statistics
    wanted = min(contrast / max(_contrast(light, own), 1e-3) * np.exp(rng.uniform(-0.3, 0.5)), MAX_CONTRAST_GAIN)
    transmission = wanted ** relief(rng, relief_amount) if wanted < 1 else wanted
    background = background[:, :: rng.choice([-1, 1])] * np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.04, 3))
    # Half of the image's own shading stays, as a large object is part of it.
    shading = np.sqrt((own + BLACK_LEVEL) * (own.mean(axis=(0, 1)) + BLACK_LEVEL))
    direct = transmission * background / shading
    return WaterMaps(direct, background - direct * (shading - BLACK_LEVEL), blur / 2, noise, mix)

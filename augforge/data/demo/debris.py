"""The things in the demo scenes: four kinds of debris, and the clutter that resembles them."""

import cv2
import numpy as np

from augforge.data.demo.sprites import SIDE, U, V, cylinder, noise, sprite

# One palette for all, so that colour alone tells no class.
PAINT = np.array(
    [(0.9, 0.2, 0.15), (0.2, 0.45, 0.9), (0.25, 0.7, 0.35), (0.95, 0.95, 0.9), (0.95, 0.75, 0.2), (0.6, 0.62, 0.65)]
)


def _paint(rng: np.random.Generator, where: np.ndarray, base: np.ndarray) -> np.ndarray:
    return np.where(where[..., None], rng.choice(PAINT), base)


def bottle(rng: np.random.Generator) -> np.ndarray:
    body, shoulder = rng.uniform(0.26, 0.36), rng.uniform(-0.35, -0.1)
    radius = np.interp(V, [-0.65, shoulder - 0.15, shoulder, 0.88, 0.95], [0.11, body * 0.85, body, body, body * 0.8])
    label, cap = abs(V - 0.3) < rng.uniform(0.1, 0.28), V < -0.78
    colour = _paint(rng, cap, _paint(rng, label, 0.45 + 0.5 * rng.choice(PAINT)))
    return sprite(colour, cylinder(radius), ((abs(U) < radius) & (abs(V) < 0.95)) * np.where(label | cap, 1, 0.85))


def can(rng: np.random.Generator) -> np.ndarray:
    length = rng.uniform(0.55, 0.75)
    radius = rng.uniform(0.33, 0.42) * (1 - rng.uniform(0, 0.25) * np.exp(-((V / 0.2) ** 2)))  # a dent
    along = V - 0.1 * np.sqrt(np.maximum(1 - (U / radius) ** 2, 0))
    lid = (U / radius) ** 2 + ((V + length) / 0.11) ** 2 < 1
    colour = _paint(rng, abs(along + rng.uniform(-0.6, 0.6) * U) < 0.14, rng.choice(PAINT))
    colour = np.where((lid | (abs(along) > length - 0.07))[..., None], 0.8, colour)
    return sprite(colour, np.where(lid, 0.8, cylinder(radius)), ((abs(U) < radius) & (abs(along) < length)) | lid)


def bag(rng: np.random.Generator) -> np.ndarray:
    u, v = U + 0.07 * noise(rng, (5, 5)), V + 0.07 * noise(rng, (5, 5))
    body = (abs(u) / 0.62) ** 3 + (abs(v - 0.22) / 0.58) ** 3 < 1
    handles = abs(np.hypot((abs(u) - 0.33) / 0.17, (v + 0.42) / 0.33) - 1) < 0.33
    folds = 0.65 + 0.3 * abs(noise(rng, (9, 4))) + 0.06 * noise(rng, (16, 12))
    return sprite(0.4 + 0.55 * rng.choice(PAINT), folds, (body | handles) * np.clip(folds, 0.6, 0.92))


def tyre(rng: np.random.Generator) -> np.ndarray:
    radius, angle = np.hypot(U, V), np.arctan2(V, U)
    wall = np.clip((radius - 0.68) / 0.25, -1, 1)
    tread = 1 - 0.45 * ((radius > 0.78) & (np.sin(angle * 22) > 0))
    light = (0.4 + 0.8 * np.sqrt(1 - wall**2) - 0.4 * wall * np.sin(angle)) * tread
    return sprite(np.full(3, rng.uniform(0.14, 0.28)), light, abs(wall) < 1)


def weathered(rng: np.random.Generator, picture: np.ndarray) -> np.ndarray:
    """Crumpled, overgrown and partly sunk in the sand, so that some pieces are hard to name."""
    age = rng.random()
    x, y = ((axis + 1 + 0.13 * age * noise(rng, (5, 5))) * (SIDE - 1) / 2 for axis in (U, V))
    picture = cv2.remap(picture, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR)
    growth = np.clip(noise(rng, (6, 6)) + 2.6 * age - 1.3, 0, 0.9)[..., None]
    crust = np.array([0.5, 0.5, 0.3]) * (1 + 0.15 * noise(rng, (20, 20)))[..., None] * picture[..., 3:]
    picture[..., :3] += growth * (crust - picture[..., :3])
    angle = rng.uniform(0, 2 * np.pi)
    shows = U * np.cos(angle) + V * np.sin(angle) + 0.08 * noise(rng, (6, 6)) < 1 - 1.1 * age * rng.random()
    return np.asarray(picture * shows[..., None])


def rock(rng: np.random.Generator) -> np.ndarray:
    radius = np.hypot(U, V) * (1 + 0.13 * noise(rng, (4, 4)))
    light = 0.75 - 0.45 * V - 0.25 * radius**2 + 0.09 * noise(rng, (10, 10)) + 0.05 * noise(rng, (32, 32))
    return sprite(rng.uniform(0.3, 0.55) * np.array([1.05, 0.97, rng.uniform(0.75, 1)]), light, radius < 0.75)


def fish(rng: np.random.Generator) -> np.ndarray:
    depth = rng.uniform(0.22, 0.4)
    body = ((U + 0.15) / 0.68) ** 2 + (V / depth) ** 2 < 1
    tail = (U > 0.4) & (abs(V) < U - 0.45) & (0.75 + 0.4 * abs(V) > U) & (abs(V) < 0.4)
    stripes = 1 - rng.uniform(0, 0.5) * (np.sin(U * 13) > 0.4)
    light = (0.8 + 0.9 * V) * stripes * (np.hypot(U + 0.58, V + 0.05) > 0.05)
    return sprite(rng.choice(PAINT), light, body | tail)


def weed(rng: np.random.Generator) -> np.ndarray:
    blades, height = np.zeros_like(U), (1 - V) / 2
    for _ in range(rng.integers(4, 8)):
        middle = (
            rng.uniform(-0.1, 0.1) + rng.uniform(-0.5, 0.5) * height + 0.08 * height * np.sin(7 * V + rng.uniform(0, 6))
        )
        width = 0.05 * np.sqrt(np.maximum(1 - height / rng.uniform(0.5, 1), 0))
        blades = np.where(abs(U - middle) < width, rng.uniform(0.6, 1.1), blades)
    return sprite(np.array([rng.uniform(0.15, 0.45), 0.5, 0.18]), blades * (0.6 + 0.6 * height), blades > 0)


CLASSES = {"bottle": bottle, "can": can, "bag": bag, "tyre": tyre}
SHARES = (0.36, 0.31, 0.27, 0.06)

"""One demo scene: a seabed, clutter, debris, and the water and light over them."""

import cv2
import numpy as np

from augforge.boxes import Boxes
from augforge.data.demo import debris
from augforge.data.demo.sprites import lay, noise, posed

WIDTH, HEIGHT = SIZE = 320, 240
X, Y = np.meshgrid(np.linspace(0, 1, WIDTH, dtype=np.float32), np.linspace(0, 1, HEIGHT, dtype=np.float32))
# Open water, a lagoon, a green coast, a silty harbour, the deep.
WATERS = np.array([(0.04, 0.36, 0.6), (0.1, 0.58, 0.62), (0.14, 0.44, 0.34), (0.36, 0.39, 0.24), (0.02, 0.14, 0.28)])


class Water:
    def __init__(self, rng: np.random.Generator) -> None:
        self.colour = (rng.dirichlet(np.full(len(WATERS), 0.25)) @ WATERS).astype(np.float32)
        self.murk = rng.uniform(0.35, 1.3)
        self.horizon = rng.uniform(0.1, 0.48)
        self.tint = 0.5 + 0.5 * self.colour / self.colour.max()

    def clarity(self, y: np.ndarray | float) -> np.ndarray:
        """The share of light that arrives from the seabed at this height in the frame."""
        nearness = np.clip((y - self.horizon) / (1 - self.horizon), 0, 1)
        return np.asarray(np.exp(-self.murk * 0.42 / (nearness + 0.16)), np.float32)

    def over(self, picture: np.ndarray, y: float) -> np.ndarray:
        clear, alpha = max(float(self.clarity(y)), 0.58), picture[..., 3:]
        return np.dstack([picture[..., :3] * self.tint * clear + self.colour * alpha * (1 - clear), alpha])


def draw_scene(rng: np.random.Generator) -> tuple[np.ndarray, Boxes]:
    water = Water(rng)
    scene = _seabed(rng, water)
    _clutter(rng, scene, water)
    boxes = _debris(rng, scene, water)
    return _light(rng, scene), boxes


def _seabed(rng: np.random.Generator, water: Water) -> np.ndarray:
    level = Y + 0.03 * noise(rng, (5, 1), SIZE) + rng.uniform(-0.12, 0.12) * (X - 0.5)
    ripples = np.sin(rng.uniform(25, 45) / (level + 0.55) + 1.3 * noise(rng, (7, 9), SIZE))
    caustics = np.exp(-7 * abs(noise(rng, (14, 24), SIZE))) * rng.uniform(0, 0.4)
    light = 1 + 0.07 * ripples + 0.1 * noise(rng, (6, 8), SIZE) + 0.035 * noise(rng, (160, 160), SIZE) + caustics
    sand = rng.uniform(0.55, 1) * np.array([0.88, 0.8, 0.62], np.float32) * water.tint
    clear = (water.clarity(level) * np.clip((level - water.horizon) * 25, 0, 1))[..., None]
    veil = water.colour * (1 + 0.9 * np.maximum(water.horizon - Y, 0))[..., None]
    return np.asarray(sand * light[..., None] * clear + veil * (1 - clear), np.float32)


def _clutter(rng: np.random.Generator, scene: np.ndarray, water: Water) -> None:
    """Far to near. All of it lies behind the debris, so that every box is exact."""
    for y in np.sort(rng.uniform(water.horizon + 0.06, 1.05, rng.integers(6, 14))):
        if rng.random() < 0.62:
            picture = posed(debris.rock(rng), rng.uniform(22, 100) * y + 6, rng.uniform(-15, 15), rng.uniform(0.5, 0.8))
        else:
            picture = posed(debris.weed(rng), rng.uniform(50, 120) * y + 15, rng.uniform(-8, 8))
        _stand(scene, water.over(picture, y), int(rng.uniform(-0.1, 1) * WIDTH), int(y * HEIGHT) - len(picture))
    for _ in range(rng.integers(0, 5)):
        picture = posed(debris.fish(rng), rng.uniform(18, 46), rng.uniform(-20, 20))[:, :: rng.choice([-1, 1])]
        lay(scene, water.over(picture, 0), int(rng.uniform(0, WIDTH)), int(rng.uniform(0, 0.6) * HEIGHT))


def _debris(rng: np.random.Generator, scene: np.ndarray, water: Water) -> Boxes:
    corners: list[tuple[int, int, int, int]] = []
    labels = []
    for label in rng.choice(len(debris.SHARES), rng.choice(5, p=[0.05, 0.2, 0.3, 0.28, 0.17]), p=debris.SHARES):
        name, draw = list(debris.CLASSES.items())[label]
        y = rng.uniform(water.horizon + 0.2, 0.98)
        squash = rng.uniform(0.45, 0.8) if name == "tyre" else rng.uniform(0.8, 1)
        picture = posed(
            debris.weathered(rng, draw(rng)), rng.uniform(34, 80) * (0.35 + 0.75 * y), rng.uniform(0, 360), squash
        )
        height, width = picture.shape[:2]
        adrift = name == "bag" and rng.random() < 0.6
        left = int(rng.integers(0, WIDTH - width))
        top = max(0, int(y * HEIGHT * (rng.uniform(0.4, 0.8) if adrift else 1)) - height)
        if all(left >= x2 or left + width <= x1 or top >= y2 or top + height <= y1 for x1, y1, x2, y2 in corners):
            (lay if adrift else _stand)(scene, water.over(picture, y), left, top)
            corners.append((left, top, left + width, top + height))
            labels.append(label)
    return Boxes(corners, labels)


def _stand(scene: np.ndarray, picture: np.ndarray, left: int, top: int) -> None:
    """Lay a sprite over its soft shadow."""
    shadow = cv2.GaussianBlur(np.pad(picture[..., 3], 8), (0, 0), 3)[..., None] * np.array([0, 0, 0, 0.35], np.float32)
    lay(scene, shadow, left - 7, top - 5)
    lay(scene, picture, left, top)


def _light(rng: np.random.Generator, scene: np.ndarray) -> np.ndarray:
    if rng.random() < 0.2:  # a vehicle's lamp in the dark
        beam = np.exp(-((X - rng.uniform(0.35, 0.65)) ** 2 + (Y - 0.68) ** 2) / rng.uniform(0.12, 0.25))
        scene = scene * (0.45 + beam[..., None] * np.array([1.15, 0.9, 0.7], np.float32))
    else:
        angle = np.arctan2(X - rng.uniform(0, 1), Y + 0.7)
        shafts = np.interp(angle, np.linspace(-1, 1, 40), rng.random(40) ** 3) * (1 - Y) ** 2 * rng.uniform(0.05, 0.3)
        scene = scene * rng.uniform(0.85, 1.2) + (shafts[..., None] * (0.7, 1, 1)).astype(np.float32)
    specks = cv2.GaussianBlur((rng.random((HEIGHT, WIDTH)) < rng.uniform(0, 0.003)).astype(np.float32), (0, 0), 0.8)
    scene = cv2.GaussianBlur(scene, (0, 0), 0.45) + (specks + 0.006 * noise(rng, SIZE, SIZE))[..., None]
    return np.asarray(np.clip(scene * 255, 0, 255), np.uint8)

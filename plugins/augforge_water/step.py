"""The `water` step."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from augforge.plugin import Draw, ImageSet, Sample, Trainable, Training, Transform, array_text, text_array
from augforge_water.effects import add_bubbles, add_captions, add_grain, add_particles, caustics
from augforge_water.frames import borrowed_look, in_place_of_own, measured, wetness
from augforge_water.light import GRID, Look, linear, srgb
from augforge_water.options import WaterOptions
from augforge_water.physics import physical_look
from augforge_water.visibility import still_shows


class Water(Trainable, Transform):
    """Puts a picture under water: of a type, depth and range that you give, or like your own footage."""

    Options = WaterOptions
    keeps_names = True
    example = {"type": ["II", "3"], "range": [1, 3]}

    def needs_fit(self) -> bool:
        return bool(self.options.like)

    def image_sets(self) -> dict[str, ImageSet]:
        return {"site": self.options.like.image_set()} if self.options.like else {}

    def fit_options(self) -> Any:
        return None

    def fit(self, training: Training) -> dict[str, np.ndarray]:
        frames = training.image_sets["site"]
        found = [(each.name, *measured(each.image)) for each in map(frames.__getitem__, training.steps(len(frames)))]
        names, grounds, figures = zip(*found, strict=True)
        return {"names": text_array(names), "grounds": np.stack(grounds), "figures": np.stack(figures)}

    def load(self, state: Mapping[str, np.ndarray]) -> None:
        self.names, self.grounds, self.figures = array_text(state["names"]), state["grounds"], state["figures"]

    def apply(self, sample: Sample, draw: Draw) -> Sample:
        rng, options = draw.rng, self.options
        look = self._look(sample.image, draw)
        rippled, specked = rng.random(2) < (options.caustics, options.particles)
        draw.record(caustics=rippled, particles=specked)
        image = _seen_through(sample.image, look, options.blur, caustics(rng) if rippled else None)
        if not self._objects_show(sample, image):
            draw.reject("the water made an object invisible. A shorter `range` or less `turbidity` would help")
        if specked:
            add_particles(image, rng)
        if look.noise > 0.5:
            add_grain(image, look.noise, rng)
        windows = sample.boxes.windows(sample.width, sample.height) if sample.boxes else np.empty((0, 4), int)
        for name, add in (("bubbles", add_bubbles), ("captions", add_captions)):
            if rng.random() < getattr(options, name):
                add(image, windows, rng)
                draw.record(**{name: True})
        return sample.with_image(image)

    def _look(self, image: np.ndarray, draw: Draw) -> Look:
        if self.options.like:
            index = draw.rng.integers(len(self.grounds))
            draw.record(like=self.names[index])
            return borrowed_look(image, self.grounds[index], self.figures[index], self.options.relief, draw.rng)
        look = physical_look(self.options, draw)
        wet = wetness(image) if self.options.shot_in == "auto" else float(self.options.shot_in == "water")
        draw.record(shot_in_water=wet)
        return in_place_of_own(look, image, wet) if wet else look

    def _objects_show(self, sample: Sample, image: np.ndarray) -> bool:
        windows = list(sample.boxes.windows(sample.width, sample.height)) if sample.boxes else []
        if sample.boxes is None and sample.label is not None:  # its label is about the whole picture
            windows = [np.array([0, 0, sample.width, sample.height])]
        floor = self.options.min_contrast
        return not floor or all(still_shows(sample.image, image, window, floor) for window in windows)


def _seen_through(image: np.ndarray, look: Look, blur: float, ripples: np.ndarray | None) -> np.ndarray:
    size, light = image.shape[1::-1], linear(image)
    if look.mix is not None:
        light = cv2.transform(light, look.mix)
    if (sigma := blur * look.blur * np.sqrt(np.prod(size))) > 0.35:
        width = 2 * round(2.5 * sigma) + 1
        cv2.GaussianBlur(light, (width, width), sigma, light)
    direct, veil = (np.broadcast_to(each, (GRID, GRID, 3)).astype(np.float32) for each in look[:2])
    if ripples is not None:
        direct = cv2.resize(direct, ripples.shape[:2]) * ripples.astype(np.float32)
    light *= cv2.resize(direct, size)
    light += cv2.resize(veil, size)
    return srgb(light)

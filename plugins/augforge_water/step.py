"""The `water` step."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from augforge.plugin import (
    Draw,
    ImageSet,
    Sample,
    Trainable,
    Training,
    Transform,
    Workload,
    array_text,
    keeps_contrast,
    labelled_regions,
    text_array,
)
from augforge_water.effects import add_bubbles, add_captions, add_noise, add_particles, caustics
from augforge_water.frames import compensate_source_water, maps_like_frame, measure_frame, underwater_score
from augforge_water.light import GRID, WaterMaps, enlarged, reduction_for, shrunk_to_linear, to_srgb
from augforge_water.options import WaterOptions
from augforge_water.physics import physical_maps

RENDER_S, MEASURE_S = 0.04, 0.03  # a megapixel


class Water(Trainable, Transform):
    """Puts a picture under water: of a type, depth and range that you give, or like your own footage."""

    Options = WaterOptions
    keeps_names = True
    fit_activity = "measuring the water's light"
    example = {"type": ["II", "3"], "range": [1, 3]}

    def output_seconds(self, workload: Workload) -> float:
        return workload.megapixels * RENDER_S

    def fit_seconds(self, workload: Workload) -> float:
        return sum(workload.image_sets.values()) * workload.megapixels * MEASURE_S

    def needs_fit(self) -> bool:
        return bool(self.options.like)

    def image_sets(self) -> dict[str, ImageSet]:
        return {"site": self.options.like.image_set()} if self.options.like else {}

    def fit_options(self) -> Any:
        return None

    def reads_labels(self) -> bool:
        return False

    def fit(self, training: Training) -> dict[str, np.ndarray]:
        frames = training.image_sets["site"]
        found = [
            (each.name, *measure_frame(each.image))
            for each in map(frames.__getitem__, training.steps(len(frames), unit="images"))
        ]
        names, backgrounds, statistics = zip(*found, strict=True)
        # Stored fits hold these array names.
        return {"names": text_array(names), "grounds": np.stack(backgrounds), "figures": np.stack(statistics)}

    def load(self, state: Mapping[str, np.ndarray]) -> None:
        self.names, self.backgrounds, self.statistics = array_text(state["names"]), state["grounds"], state["figures"]

    def apply(self, sample: Sample, draw: Draw) -> Sample:
        rng, options = draw.rng, self.options
        maps = self._maps(sample.image, draw)
        has_caustics, has_particles = rng.random(2) < (options.caustics, options.particles)
        draw.record(caustics=has_caustics, particles=has_particles)
        image = _render(sample.image, maps, options.blur, caustics(rng) if has_caustics else None)
        if not self._objects_show(sample, image):
            draw.reject("the water made an object invisible", "Give it a shorter `range` or less `turbidity`.")
        if has_particles:
            add_particles(image, rng)
        if maps.noise > 0.5:
            add_noise(image, maps.noise, rng)
        windows = sample.boxes.windows(sample.width, sample.height) if sample.boxes else np.empty((0, 4), int)
        for name, add in (("bubbles", add_bubbles), ("captions", add_captions)):
            if rng.random() < getattr(options, name):
                add(image, windows, rng)
                draw.record(**{name: True})
        return sample.with_image(image)

    def _maps(self, image: np.ndarray, draw: Draw) -> WaterMaps:
        if self.options.like:
            index = draw.rng.integers(len(self.backgrounds))
            draw.record(like=self.names[index])
            return maps_like_frame(
                image, self.backgrounds[index], self.statistics[index], self.options.relief, draw.rng
            )
        maps = physical_maps(self.options, draw)
        underwater = (
            underwater_score(image) if self.options.shot_in == "auto" else float(self.options.shot_in == "water")
        )
        draw.record(shot_in_water=underwater)
        return compensate_source_water(maps, image, underwater) if underwater else maps

    def _objects_show(self, sample: Sample, image: np.ndarray) -> bool:
        windows = labelled_regions(sample).windows(sample.width, sample.height)
        minimum = self.options.min_contrast
        return not minimum or all(keeps_contrast(sample.image, image, window, minimum) for window in windows)


def _render(image: np.ndarray, maps: WaterMaps, blur: float, caustic_map: np.ndarray | None) -> np.ndarray:
    """A wide blur leaves no fine detail, so then all of it is worked out at a smaller size."""
    sigma = blur * maps.blur * np.sqrt(np.prod(image.shape[:2]))
    factor = reduction_for(sigma, image)
    light = shrunk_to_linear(image, factor)
    size = light.shape[1::-1]
    if factor > 1:  # shrinking and enlarging blur it too, with a variance of 1/12 and 1/6
        sigma = np.sqrt((sigma / factor) ** 2 - 1 / 4)
    if maps.mix is not None:
        light = cv2.transform(light, maps.mix)
    if sigma > 0.35:
        width = 2 * round(2.5 * sigma) + 1
        cv2.GaussianBlur(light, (width, width), sigma, light)
    direct, veiling_light = (np.broadcast_to(each, (GRID, GRID, 3)).astype(np.float32) for each in maps[:2])
    if caustic_map is not None:
        direct = cv2.resize(direct, caustic_map.shape[:2]) * caustic_map.astype(np.float32)
    light *= cv2.resize(direct, size)
    light += cv2.resize(veiling_light, size)
    return enlarged(to_srgb(light), factor, image)

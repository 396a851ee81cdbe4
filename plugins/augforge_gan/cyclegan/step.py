"""The `cyclegan` step."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from augforge.plugin import Draw, ImageSet, OptionError, Outline, Sample, Trainable, Training, Transform, UserError
from augforge_gan.cyclegan.domain import Domain
from augforge_gan.cyclegan.game import CycleGanGame
from augforge_gan.cyclegan.networks import DIRECTIONS, generators
from augforge_gan.cyclegan.options import CycleGanOptions
from augforge_gan.cyclegan.palette import palette_of
from augforge_gan.cyclegan.scale import at_own_size, working
from augforge_gan.cyclegan.survival import restored, survival
from augforge_gan.feature_critic import backbone_weights
from augforge_gan.looks import measure, most
from augforge_gan.loop import play
from augforge_gan.pictures import gathered, object_crop, to_pixels, to_tensor, usable_objects
from augforge_gan.state import network_of, packed, settings_of

ROUTES = {"forward": DIRECTIONS[:1], "reverse": DIRECTIONS[1:], "round-trip": DIRECTIONS}


class CycleGan(Trainable, Transform):
    """Gives training images the look of other images, and rejects outputs in which an object did not survive."""

    Options = CycleGanOptions
    libraries = ("torch", "timm")
    uses_device = True
    example = {"target": {"look": "murky"}, "size": 64, "patch": 32, "width": 8, "train": {"steps": 20}}

    def earlier_fit(self) -> str | None:
        return self.options.weights

    def image_sets(self) -> dict[str, ImageSet]:
        target = self.options.target
        return {"target": ImageSet(target.path, target.limit)} if target.path else {}

    def fit_options(self) -> Any:
        # The target's images count, and not where they are kept.
        return self.options.model_dump(
            mode="json",
            exclude={"direction": True, "survival": True, "restore": True, "weights": True, "target": {"path"}},
        )

    def prepare(self, outline: Outline) -> None:
        if self.options.crops and not outline.has_boxes:
            raise OptionError("this data has no boxes to crop.", ("crops",))
        if self.options.preset == "small" and not self.options.weights:
            backbone_weights()

    def fit(self, training: Training) -> dict[str, np.ndarray]:
        options = self.options
        sides = self._sides(training)
        if not all(sides):
            raise UserError(f"it needs at least 2 {'objects' if options.crops else 'images'} to learn from.")
        patch = min(options.patch, options.size)
        source, target = (Domain(each, patch, options.preset == "paper", self.device) for each in sides)
        with Draw(training.seed).seeded_torch():
            game = CycleGanGame(options, source, target, self.device)
        play(game, training, options.train.total(max(map(len, sides))))
        return packed(self.fit_options(), game.average, to_target=target.palettes, to_source=source.palettes)

    def _sides(self, training: Training) -> tuple[list[Sample], list[Sample]]:
        source = self._pictures(training.samples, self.options.crops, training.seed)
        outside = training.image_sets.get("target")
        pool = source if outside is None else self._pictures(outside, False, training.seed)
        if not pool or not (words := self.options.target.look or (["murky"] if outside is None else [])):
            return source, pool
        looks = torch.cat([measure(to_tensor(each.image[None])) for each in pool]).numpy()
        target = [pool[index] for index in most(words, looks, self.options.target.share)]
        taken = set(target)
        return [each for each in source if each not in taken], target

    def _pictures(self, samples: Sequence[Sample], crops: bool, seed: int) -> list[Sample]:
        def cut(sample: Sample) -> list[Sample]:
            parts = [object_crop(sample, index) for index in usable_objects(sample)] if crops else [sample]
            return [working(part, self.options.size, crops) for part in parts]

        return gathered(samples, cut, seed)

    def load(self, state: Mapping[str, np.ndarray]) -> None:
        self.settings = settings_of(state)
        self.generators = network_of(state, lambda: generators(self.settings), self.device)
        self.palettes = {name: torch.tensor(state[name], device=self.device) for name in DIRECTIONS}

    def apply(self, sample: Sample, draw: Draw) -> Sample:
        if self.settings["crops"]:
            if not (objects := usable_objects(sample)):
                draw.reject("it has no object to crop")
                return sample
            sample = object_crop(sample, int(draw.rng.choice(objects)))
        small = working(sample, self.settings["size"], self.settings["crops"]).image
        image = at_own_size(sample.image, small, self._translate(small, draw))
        boxes = list(sample.boxes.xyxy) if sample.boxes else []
        if self.options.restore:
            faded = [box for box in boxes if survival(sample.image, image, box) < self.options.restore]
            for box in faded:
                image = restored(sample.image, image, box)
            draw.record(restored=len(faded))
        scores = [survival(sample.image, image, box) for box in boxes]
        if sample.boxes is None and sample.label is not None:  # its label is about the whole picture
            scores = [survival(sample.image, image, np.array([0, 0, sample.width, sample.height]))]
        draw.record(direction=self.options.direction, least_survival=min(scores, default=None))
        if min(scores, default=1) < self.options.survival:
            draw.reject("an object did not survive the translation")
        return sample.with_image(image)

    @torch.no_grad()
    def _translate(self, image: np.ndarray, draw: Draw) -> np.ndarray:
        images, own = to_tensor(image[None], self.device), torch.tensor(palette_of(image)[None], device=self.device)
        given = own
        for leg, name in enumerate(ROUTES[self.options.direction]):
            wanted = own if leg else self.palettes[name][None, draw.rng.integers(len(self.palettes[name]))]
            images, given = self.generators[name](images, given, wanted, draw.rng), wanted
        return to_pixels(images)[0]

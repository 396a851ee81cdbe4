"""The `cyclegan` step. It imports torch only when it works, so that `plugins` and `schema` are quick."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from augforge.plugin import (
    MASK_SECONDS,
    Draw,
    ImageSet,
    OptionError,
    Outline,
    Sample,
    Segmenter,
    Trainable,
    Training,
    Transform,
    UserError,
    Workload,
    labelled_regions,
    sam_folder,
    survival_score,
    undecoded,
)
from augforge_gan.cyclegan.objects import object_mask, with_objects, without_objects
from augforge_gan.cyclegan.options import DIRECTIONS, CycleGanOptions, FitSettings
from augforge_gan.cyclegan.restore import restore_object
from augforge_gan.cyclegan.scale import to_network_size, to_source_size
from augforge_gan.images import collect_within_memory, object_crop, to_pixels, to_tensor, usable_objects
from augforge_gan.looks import best_matches, looks_of

ROUTES = {"forward": DIRECTIONS[:1], "reverse": DIRECTIONS[1:], "round-trip": DIRECTIONS}
STEP_S, OUTPUT_S = 0.11, 0.1  # a step in one direction


class CycleGan(Trainable, Transform):
    """Gives training images the look of other images, and rejects outputs in which an object did not survive."""

    Options = CycleGanOptions
    libraries = ("torch", "timm")
    uses_device = True
    on_the_fly = False
    fit_activity = "training CycleGAN"
    example = {
        "target": {"look": "murky"},
        "masks": "grabcut",
        "size": 64,
        "patch": 32,
        "width": 8,
        "train": {"steps": 20},
    }

    def output_seconds(self, workload: Workload) -> float:
        return OUTPUT_S + workload.objects_an_image * MASK_SECONDS.get(self.options.masks, 0)

    def fit_seconds(self, workload: Workload) -> float | None:
        if self.options.preset == "paper":
            return None
        directions = self.options.fit_settings(any(workload.objects)).directions
        return self.options.train.total(workload.images) * STEP_S * len(directions)

    def earlier_fit(self) -> str | None:
        return self.options.weights

    def image_sets(self) -> dict[str, ImageSet]:
        target = self.options.target
        return {"target": ImageSet(target.path, target.limit)} if target.path else {}

    def fit_options(self) -> Any:
        # The target's images count, and not where they are kept.
        later = dict.fromkeys(("direction", "masks", "survival", "restore", "weights"), True)
        own = self.options.model_dump(mode="json", exclude={**later, "target": {"path"}})
        return own | self.options.fit_settings(True).model_dump(mode="json")

    def prepare(self, outline: Outline) -> None:
        from augforge_gan.feature_discriminator import backbone_weights

        if self.options.crops and not outline.has_boxes:
            raise OptionError("this data has no boxes to crop.", ("crops",))
        if self.options.preset == "small" and not self.options.weights:
            backbone_weights()
        lacks_masks = outline.has_boxes and outline.segmented.get("train") != outline.labelled.get("train")
        if self.options.masks == "sam" and lacks_masks and not self.options.weights:  # those may use no masks
            sam_folder("unless `masks` is grabcut or box, it")

    def fit(self, training: Training) -> dict[str, np.ndarray]:
        from augforge_gan.cyclegan.domain import Domain
        from augforge_gan.cyclegan.trainer import CycleGanTrainer
        from augforge_gan.state import pack_state
        from augforge_gan.trainer import train_gan

        options = self.options
        domains = self._domains(training)
        if not all(domains):
            raise UserError(f"it needs at least 2 {'objects' if options.crops else 'images'} to learn from.")
        settings = options.fit_settings(any(each.boxes for each in undecoded(training.samples)))
        shape = min(options.patch, options.size), settings.cells, options.preset == "paper"
        source, target = (Domain(each, *shape, self.device) for each in domains)
        with Draw(training.seed).seeded_torch():
            trainer = CycleGanTrainer(settings, options.train, source, target, self.device)
        train_gan(trainer, training, options.train.total(max(map(len, domains))))
        colour_stats = dict(zip(settings.directions, (target.colour_stats, source.colour_stats), strict=False))
        return pack_state(settings.model_dump(mode="json"), trainer.ema_generator, **colour_stats)

    def _domains(self, training: Training) -> tuple[list[Sample], list[Sample]]:
        source = self._training_images(training.samples, self.options.crops, training.seed)
        target_set = training.image_sets.get("target")
        pool = source if target_set is None else self._training_images(target_set, False, training.seed)
        if not pool or not (words := self.options.target.look or (["murky"] if target_set is None else [])):
            return source, pool
        looks = looks_of(pool)
        target = [pool[index] for index in best_matches(words, looks, self.options.target.share)]
        taken = set(target)
        return [each for each in source if each not in taken], target

    def _training_images(self, samples: Sequence[Sample], crops: bool, seed: int) -> list[Sample]:
        def cut(sample: Sample) -> list[Sample]:
            parts = [object_crop(sample, index) for index in usable_objects(sample)] if crops else [sample]
            return [to_network_size(part, self.options.size, crops) for part in parts]

        return collect_within_memory(samples, cut, seed)

    def load(self, state: Mapping[str, np.ndarray]) -> None:
        from augforge_gan.cyclegan.networks import generators
        from augforge_gan.state import load_network, load_settings

        self.settings = FitSettings(**load_settings(state))
        if not set(ROUTES[self.options.direction]) <= set(self.settings.directions):
            raise OptionError("this fit has only the forward direction. Fit again with this one.", ("direction",))
        self.generators = load_network(state, lambda: generators(self.settings), self.device)
        self.colour_stats = {name: state[name] for name in self.settings.directions}
        masked = self.settings.masked and self.options.masks != "none"
        self.segmenter = Segmenter(self.options.masks, self.device) if masked else None

    def apply(self, sample: Sample, draw: Draw) -> Sample:
        if self.settings.crops:
            if not (objects := usable_objects(sample)):
                draw.reject("it has no object to crop", "Give it images with boxes.")
                return sample
            sample = object_crop(sample, int(draw.rng.choice(objects)))
        if self.segmenter and sample.boxes:
            mask = object_mask(sample.image, sample.boxes, self.segmenter)
            before = without_objects(sample.image, mask)
            after = self._at_own_size(before, draw)
            image = with_objects(sample.image, sample.boxes, mask, before, after, self.options.survival)
        else:
            image = self._at_own_size(sample.image, draw)
        if self.options.restore:
            boxes = list(sample.boxes.xyxy) if sample.boxes else []
            faded = [box for box in boxes if survival_score(sample.image, image, box) < self.options.restore]
            for box in faded:
                image = restore_object(sample.image, image, box)
            draw.record(restored=len(faded))
        scores = [survival_score(sample.image, image, box) for box in labelled_regions(sample).xyxy]
        draw.record(direction=self.options.direction, least_survival=min(scores, default=None))
        if min(scores, default=1) < self.options.survival:
            draw.reject("an object did not survive the translation", "Set or raise `restore`.")
        return sample.with_image(image)

    def _at_own_size(self, image: np.ndarray, draw: Draw) -> np.ndarray:
        small = to_network_size(Sample(image), self.settings.size, self.settings.crops).image
        return to_source_size(image, small, self._translate(small, draw))

    def _translate(self, image: np.ndarray, draw: Draw) -> np.ndarray:
        import torch

        from augforge_gan.cyclegan.colour_stats import Colours, colour_stats_of, colours_of, full_size_light

        def colours(stats: np.ndarray) -> Colours:
            return colours_of(full_size_light(stats, *image.shape[1::-1])[None], stats[None], self.device)

        images, own = to_tensor(image[None], self.device), colours(colour_stats_of(image, self.settings.cells))
        route = ROUTES[self.options.direction]
        choices = self.colour_stats[route[0]]
        other = colours(choices[draw.rng.integers(len(choices))])
        with torch.no_grad():
            for name, pair in zip(route, ((own, other), (other, own)), strict=False):
                images = self.generators[name](images, *pair, draw.rng)
        return to_pixels(images)[0]

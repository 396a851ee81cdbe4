"""The `dcgan` step. It imports torch only when it works, so that `plugins` and `schema` are quick."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from augforge.plugin import Boxes, Draw, OptionError, Outline, Sample, Sampler, Trainable, Training, Workload, suggest
from augforge_gan.dcgan.options import DcganOptions
from augforge_gan.images import to_pixels
from augforge_gan.looks import best_matches

if TYPE_CHECKING:
    from augforge_gan.dcgan.training_set import Conditions

STEP_S, OUTPUT_S = 0.11, 0.002  # a step at 64 px


class Dcgan(Trainable, Sampler):
    """Learns the training frames or their objects, and makes new ones of a chosen class and look."""

    Options = DcganOptions
    libraries = ("torch", "timm")
    uses_device = True
    on_the_fly = False
    fit_activity = "training DCGAN"
    example = {"size": 32, "width": 8, "train": {"steps": 60}}

    def output_seconds(self, workload: Workload) -> float:
        return OUTPUT_S

    def fit_seconds(self, workload: Workload) -> float | None:
        step_seconds = STEP_S * self.options.size / 64
        return self.options.train.total(workload.images) * step_seconds if self.options.preset == "small" else None

    def earlier_fit(self) -> str | None:
        return self.options.weights

    def fit_options(self) -> Any:
        return self.options.model_dump(mode="json", exclude={"classes", "look", "weights"})

    def reads_labels(self) -> bool:
        return self.options.crops or self.options.backgrounds or "class" in self.options.condition

    def prepare(self, outline: Outline) -> None:
        from augforge_gan.feature_discriminator import backbone_weights

        for name in self.options.classes:
            if name not in outline.classes:
                raise OptionError(f'the data has no class "{name}".{suggest(name, outline.classes)}', ("classes",))
        if not self.options.weights:
            if self.options.preset == "small":
                backbone_weights()
            self._check_request(self.options.condition)
            if self.options.crops and not outline.has_boxes:
                raise OptionError("this data has no boxes to crop.", ("crops",))
            if self.options.backgrounds and not outline.has_boxes:
                raise OptionError("this data has no boxes to say where its backgrounds are.", ("backgrounds",))

    def _check_request(self, learnt: Sequence[str]) -> None:
        for option, kind in (("classes", "class"), ("look", "look")):
            if getattr(self.options, option) and kind not in learnt:
                raise OptionError(f"that needs a fit with `condition: [{kind}]`.", (option,))

    def fit(self, training: Training) -> dict[str, np.ndarray]:
        from augforge_gan.dcgan.codes import codes_of
        from augforge_gan.dcgan.trainer import DcganTrainer
        from augforge_gan.dcgan.training_set import Conditions, training_set
        from augforge_gan.state import pack_state
        from augforge_gan.trainer import train_gan

        options = self.options
        images, labels, looks, labels_describe_images = training_set(
            training.samples, options.size, options.crops, training.seed, options.backgrounds
        )
        self._pools(
            Conditions(labels, looks, options.condition), self.classes
        )  # a class without examples is refused before the wait
        with Draw(training.seed).seeded_torch():
            codes = {"codes": codes_of(images)} if options.preset == "small" else {}
            conditions = Conditions(labels, looks, options.condition, **codes)
            trainer = DcganTrainer(options, images, conditions, self.device)
        train_gan(trainer, training, options.train.total(len(images)))
        labelled = "class" in options.condition and labels_describe_images
        classes = list(self.classes) if self.reads_labels() else []
        settings = self.fit_options() | {"classes": classes, "labelled": labelled}
        return pack_state(settings, trainer.final_generator(), labels=labels, looks=looks, **codes)

    def load(self, state: Mapping[str, np.ndarray]) -> None:
        from augforge_gan.dcgan.networks import Generator
        from augforge_gan.dcgan.small_generator import SmallGenerator
        from augforge_gan.dcgan.training_set import NO_CLASS, Conditions
        from augforge_gan.state import load_network, load_settings

        self.settings = settings = load_settings(state)
        self._check_request(settings["condition"])
        self.conditions = Conditions(state["labels"], state["looks"], settings["condition"], state.get("codes"))
        self.pools = self._pools(self.conditions, settings["classes"])
        for label in np.unique(state["labels"][np.concatenate(self.pools)]) if settings["labelled"] else ():
            if label != NO_CLASS and (name := settings["classes"][label]) not in self.classes:
                raise OptionError(f'the fit makes "{name}", which this data lacks. Choose `classes`.', ("weights",))
        shape = settings["size"], settings["width"], self.conditions.size
        kind = SmallGenerator if "codes" in state else Generator  # pgan's, and that of every fit of format 1
        self.generator: Any = load_network(state, lambda: kind(*shape), self.device)

    def _pools(self, conditions: Conditions, names: Sequence[str]) -> list[np.ndarray]:
        """For each class that was asked for, the training images whose conditions it may sample with."""
        pools = []
        for name in self.options.classes:
            pools.append(np.flatnonzero(conditions.labels == names.index(name)) if name in names else np.arange(0))
            if not len(pools[-1]):
                raise OptionError(
                    f'no example counts as "{name}". A frame counts as its rarest class: try `crops: true`.',
                    ("classes",),
                )
        pools = pools or [np.arange(len(conditions.labels))]
        words = self.options.look
        return [pool[best_matches(words, conditions.looks[pool], 1 / 3)] for pool in pools] if words else pools

    def sample(self, draws: Sequence[Draw]) -> list[Sample]:
        import torch

        from augforge_gan.trainer import normal

        chosen = np.array([draw.rng.choice(self.pools[draw.rng.integers(len(self.pools))]) for draw in draws])
        latent = torch.stack([normal(draw.rng, (self.generator.latent_size,), self.device) for draw in draws])
        conditions = [self.conditions.vectors(each[None], draw.rng) for each, draw in zip(chosen, draws, strict=True)]
        with torch.no_grad():
            images = to_pixels(self.generator(latent, torch.cat(conditions).to(self.device)))
        return [
            Sample(image=image, boxes=Boxes([], []) if self.settings.get("backgrounds") else None, label=label)
            for image, label in zip(images, map(self._label, chosen, draws, strict=True), strict=True)
        ]

    def _label(self, example: int, draw: Draw) -> int | None:
        from augforge_gan.dcgan.training_set import NO_CLASS

        label, kinds = self.conditions.labels[example], self.conditions.kinds
        name = self.settings["classes"][label] if "class" in kinds and label != NO_CLASS else None
        draw.record(asked_class=name, look=self.conditions.looks[example] if "look" in kinds else None)
        return self.classes.index(name) if name is not None and self.settings["labelled"] else None

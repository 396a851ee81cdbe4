"""Set up any kind of augmenter, and call it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from augforge.boxes import OPTIONAL_FIELDS
from augforge.engine.fit_folder import STATE_FILE
from augforge.engine.validation import validated
from augforge.interfaces.augmenter import BatchTransform, DeferredTransform, Sampler
from augforge.interfaces.draw import Draw
from augforge.recipe.steps import Step
from augforge.sample import Sample


def ready(step: Step, classes: Sequence[str], device: str) -> Any:
    """The step's augmenter, with its fit loaded if it has one."""
    augmenter = step.build()
    assign(augmenter, classes, device if augmenter.uses_device else "cpu")
    if augmenter.mixes:  # another image's boxes may have fields that this one's lack
        augmenter.adds_fields = tuple(OPTIONAL_FIELDS)
    if step.fit:
        augmenter.load(load_file(step.fit / STATE_FILE))
    return augmenter


def assign(plugin: Any, classes: Sequence[str], device: str) -> None:
    """Give a plugin, and the detectors that it uses, their class names and device."""
    plugin.classes, plugin.device = classes, device
    for detector in plugin.detectors.values():
        assign(detector, classes, device)


def call_deferred(augmenter: DeferredTransform, sample: Sample, draw: Draw) -> tuple[Sample, Callable[[], Sample]]:
    """Its validated result without pixels, and a function that gives it with them."""
    result, render = augmenter.defer(sample, draw)
    result = validated(result, sample, len(augmenter.classes), augmenter.adds_fields)

    def rendered() -> Sample:
        image, shape = render(), result.image.shape
        if not (isinstance(image, np.ndarray) and (image.dtype, image.shape) == (np.uint8, shape)):
            raise ValueError(f"its function must make the image that it promised, uint8 of shape {shape}")
        return result.with_image(image)

    return result, rendered


def call(augmenter: Any, samples: Sequence[Sample], draws: Sequence[Draw]) -> list[Sample]:
    """Its validated results. The samples have one size; a sampler ignores them."""
    given: Sequence[Sample | None]
    # A step may write into its boxes' corners, which only a copy can show.
    given = [each.with_boxes(each.boxes.copy()) if each.boxes and each.boxes.has_shapes else each for each in samples]
    if isinstance(augmenter, Sampler):
        made, given = list(augmenter.sample(draws)), [None] * len(draws)
        if len(made) != len(draws):
            raise ValueError(f"it must return one Sample for each of the {len(draws)} draws, not {len(made)}")
    elif isinstance(augmenter, BatchTransform):
        from augforge.engine.batches import apply_batch

        made = apply_batch(augmenter, samples, draws, augmenter.device)
    else:
        made = list(map(augmenter.apply, samples, draws, strict=True))
    return [validated(*pair, len(augmenter.classes), augmenter.adds_fields) for pair in zip(made, given, strict=True)]

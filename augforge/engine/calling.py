"""Set up any kind of augmenter, and call it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from safetensors.numpy import load, load_file

from augforge.devices import repeatable
from augforge.engine.fit_folder import STATE_FILE
from augforge.engine.policy import validated
from augforge.plugin import BatchTransform, Draw, Sampler
from augforge.recipe.schema import Step
from augforge.sample import Sample


def ready(step: Step, classes: Sequence[str], device: str) -> Any:
    """The step's augmenter, with its fit loaded if it has one."""
    augmenter = step.build()
    augmenter.classes, augmenter.device = classes, device if augmenter.uses_device else "cpu"
    if step.fit:
        augmenter.load(load(step.state) if step.state else load_file(step.fit / STATE_FILE))
    return augmenter


def call(augmenter: Any, samples: Sequence[Sample], draws: Sequence[Draw]) -> list[Sample]:
    """Its validated results. The samples have one size; a sampler ignores them."""
    count = len(augmenter.classes)
    with _one_thread() if augmenter.uses_device else nullcontext(), repeatable(augmenter.device):
        if isinstance(augmenter, Sampler):
            made = list(augmenter.sample(draws))
            if len(made) != len(draws):
                raise ValueError(f"it must return one Sample for each of the {len(draws)} draws, not {len(made)}")
            return [validated(each, None, count) for each in made]
        if isinstance(augmenter, BatchTransform):
            from augforge.engine.batches import apply_batch

            made = apply_batch(augmenter, samples, draws, augmenter.device)
        else:
            made = list(map(augmenter.apply, samples, draws))
    return [validated(*pair, count) for pair in zip(made, samples, strict=True)]


@contextmanager
def _one_thread() -> Iterator[None]:
    """As in a worker. Rounding depends on how an array is shared out among threads."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)

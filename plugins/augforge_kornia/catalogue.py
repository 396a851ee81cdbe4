"""Turn a recipe's item into a Kornia module, or say what is wrong with it."""

import inspect
from typing import Any

import kornia.augmentation as K
import torch

from augforge.plugin import OptionError, Place, check_arguments, named_item, suggest

UNUSABLE = {
    name: reason
    for reason, names in {
        "leaves the range of an 8-bit picture. Do that in the trainer": "Normalize Denormalize",
        "mixes images or cuts them apart, so it cannot carry boxes or labels": (
            "RandomMixUpV2 RandomCutMixV2 RandomMosaic RandomJigsaw RandomTransplantation PatchMix"
        ),
        "redraws the picture with a diffusion model, which can erase objects": "RandomDissolving",
    }.items()
    for name in names.split()
}
TRANSFORMS = {
    name: found
    for name, found in vars(K).items()
    if inspect.isclass(found)
    and issubclass(found, K.AugmentationBase2D)
    and "Base" not in name
    and name not in UNUSABLE
}


def build(item: object, at: Place) -> tuple[Any, float, Place]:
    """The module, set to apply always, the chance that it should, and its place in the options."""
    name, arguments = named_item(item, at)
    if name in UNUSABLE:
        raise OptionError(f"{name} {UNUSABLE[name]}.", at)
    if name not in TRANSFORMS:
        raise OptionError(f'Kornia has no 2D transform "{name}".{suggest(name, TRANSFORMS)}', at)
    kind, at = TRANSFORMS[name], (*at, name)
    check_arguments(kind, arguments, at)
    if arguments.get("same_on_batch"):
        raise OptionError("it would make results depend on the batch size. Remove it.", (*at, "same_on_batch"))
    parameters = inspect.signature(kind.__init__).parameters
    chance = arguments.get("p", parameters["p"].default if "p" in parameters else 1.0)
    if not isinstance(chance, int | float) or not 0 <= chance <= 1:
        raise OptionError("p must be a number from 0 to 1.", (*at, "p"))
    arguments = {key: _tuples(value) for key, value in arguments.items()}
    if "p" in parameters:
        arguments["p"] = 1.0
    if kind is K.RandomGridDistortion:  # the one transform that reflects by default
        arguments.setdefault("padding_mode", "zeros")
    if kind is K.RandomFisheye:
        arguments |= {key: torch.tensor(value) for key, value in arguments.items() if isinstance(value, tuple)}
    try:
        module: Any = kind(**arguments)
        with torch.random.fork_rng(devices=[]):
            module.forward_parameters(torch.Size((1, 3, *_trial_size(arguments))))
    except Exception as error:
        raise OptionError(f"{name} rejects these arguments: {error}", at) from error
    return module, chance, at


def _tuples(value: Any) -> Any:
    """YAML has only lists, and Kornia often accepts only tuples."""
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _trial_size(arguments: dict[str, Any]) -> tuple[int, int]:
    """An image size that any crop fits in. Drawing once finds ranges that the constructor lets through."""
    size = arguments.get("size", 0)
    side = max(256, *(size if isinstance(size, tuple) else [size]))
    return side, side

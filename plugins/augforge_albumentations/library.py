"""Import Albumentations without its update check, and with its three heaviest imports put off until they are used.

Torch would cost each worker seconds and 500 MB. The Hub's client and SciPy are two thirds of the time that is left.
The program that called augforge may use the library too, so all of it must still work.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module, reload
from typing import Any

import scipy

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"


class _SpecialFunctions:
    """RingingOvershoot is all that it needs `scipy.special` for."""

    def __getattr__(self, name: str) -> object:
        return getattr(import_module("scipy.special"), name)


def _call_hub(name: str, *arguments: Any, **settings: Any) -> object:
    """Its module for sharing pipelines is loaded again, this time with the Hub's client."""
    return getattr(reload(albumentations.core.hub_mixin), name)(*arguments, **settings)


def _tensor_transform(name: str) -> object:
    """ToTensorV2 and ToTensor3D are all that it needs torch for."""
    if not name.startswith("ToTensor"):
        raise AttributeError(f"module 'albumentations' has no attribute {name!r}")
    return getattr(import_module("albumentations.pytorch.transforms"), name)


@contextmanager
def _standing_in(namespace: dict[str, Any], name: str, value: object) -> Iterator[None]:
    """Unless the real thing is there already. In `sys.modules`, None makes an import fail."""
    absent = name not in namespace
    namespace.setdefault(name, value)
    try:
        yield
    finally:
        if absent:
            del namespace[name]


if "torch" in sys.modules or "albumentations" in sys.modules:
    import albumentations
else:
    with (
        _standing_in(sys.modules, "albumentations.pytorch", None),
        _standing_in(sys.modules, "huggingface_hub", None),
        _standing_in(vars(scipy), "special", _SpecialFunctions()),
    ):
        import albumentations

    albumentations.__getattr__ = _tensor_transform
    vars(albumentations.core.hub_mixin).update(
        {name: partial(_call_hub, name) for name in ("HfApi", "hf_hub_download", "SoftTemporaryDirectory")},
        is_huggingface_hub_available=True,
    )

A = albumentations

"""The conformance kit for plugin authors. In a test module: `TestFog = conformance("fog")`."""

from collections.abc import Mapping
from typing import Any

from augforge.plugin import Check, Sampler
from augforge.plugin.registry import Registry
from augforge.testing.augmenters import AnyAugmenter, Fitted, Sourced
from augforge.testing.checks import AnyCheck
from augforge.testing.subject import Subject

__all__ = ["conformance"]


def conformance(
    plugin: type | str, options: Mapping[str, Any] | None = None, *, random: bool = True, tolerance: float = 2.0
) -> type:
    """A class of pytest cases for a plugin class, or for an installed plugin's name.

    `options` default to the plugin's `example`. Pass `random=False` if it draws nothing. `tolerance` is how many
    pixels a box's edge may stand from its object.
    """
    offer = Registry().named(plugin) if isinstance(plugin, str) else Registry([plugin]).offers[-1]
    found = offer.load()
    cases: list[type] = [AnyCheck] if issubclass(found, Check) else [AnyAugmenter]
    cases += [] if issubclass(found, Check | Sampler) else [Sourced]
    subject = Subject(offer.name, found, dict(found.example if options is None else options), random, tolerance)
    cases += [Fitted] if subject.unfitted.learns else []
    return type(f"Test{found.__name__}", tuple(cases), {"subject": subject})

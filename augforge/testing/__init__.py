"""The conformance kit for plugin authors. In a test module: `TestFog = conformance("fog")`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from augforge.interfaces.local import Local
from augforge.interfaces.registry import Registry
from augforge.plugin import Sampler
from augforge.recipe.document import Document
from augforge.recipe.load import Faults, configured
from augforge.testing.augmenters import AnyAugmenter, Fitted, Sourced
from augforge.testing.checks import AnyCheck
from augforge.testing.detectors import AnyDetector
from augforge.testing.formats import AnyReader, AnyWriter
from augforge.testing.shapes import Shaped
from augforge.testing.subject import Subject

__all__ = ["conformance"]

CASES = {
    "augmenter": AnyAugmenter,
    "check": AnyCheck,
    "detector": AnyDetector,
    "reader": AnyReader,
    "writer": AnyWriter,
}


def conformance(
    plugin: type | str,
    options: Mapping[str, Any] | None = None,
    *,
    kind: str | None = None,
    plugins: Sequence[Local] = (),
    sample: str | Path | None = None,
    random: bool = True,
    tolerance: float = 2.0,
) -> type:
    """A class of pytest cases for a plugin class, or for an installed plugin's name.

    `options` default to the plugin's `example`. `kind` tells plugins of one name apart, such as a reader and a writer.
    `plugins` are others that the options name and that are not installed, such as a detector.
    A reader needs a `sample`: a folder with a small dataset in its format.
    Pass `random=False` if it draws nothing. `tolerance` is how many pixels a box's edge may stand from its object.
    """
    registry = Registry(plugins if isinstance(plugin, str) else [*plugins, plugin])
    spec = registry.named(plugin, kind) if isinstance(plugin, str) else registry.specs[-1]
    found, faults = spec.load(), Faults(Document({}, spec.name))
    step = configured(spec, dict(found.example if options is None else options), (), registry, faults)
    faults.raise_any()
    cases: list[type] = [CASES[spec.kind]]
    cases += [Sourced, Shaped] if spec.kind == "augmenter" and not issubclass(found, Sampler) else []
    cases += [Fitted] if step.learns else []
    subject = Subject(step, random, tolerance, Path(sample).resolve() if sample else None)
    return type(f"Test{found.__name__}", tuple(cases), {"subject": subject})

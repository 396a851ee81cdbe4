"""The hooks on the entry-point group `augforge`.

Each returns a mapping from a name to a class, or to `"module:Class"`, which is imported only when that name is used.
"""

from collections.abc import Mapping

import pluggy

# A plugin module states the version that it was written for as AUGFORGE_API. Additions do not raise it.
API_VERSION = 1
# Each kind of plugin, with the base classes that it may have. Its hook is `augforge_KINDs`.
KINDS = {
    "augmenter": "Transform, BatchTransform or Sampler",
    "check": "Check",
    "detector": "Detector",
    "reader": "Reader",
    "writer": "Writer",
}

hookspec = pluggy.HookspecMarker("augforge")
hookimpl = pluggy.HookimplMarker("augforge")


@hookspec
def augforge_augmenters() -> Mapping[str, type | str]:
    """Announce steps for a recipe's branches."""
    raise NotImplementedError


@hookspec
def augforge_checks() -> Mapping[str, type | str]:
    """Announce checks."""
    raise NotImplementedError


@hookspec
def augforge_detectors() -> Mapping[str, type | str]:
    """Announce detectors, for the `detection` check and for teachers."""
    raise NotImplementedError


@hookspec
def augforge_readers() -> Mapping[str, type | str]:
    """Announce dataset formats to read."""
    raise NotImplementedError


@hookspec
def augforge_writers() -> Mapping[str, type | str]:
    """Announce dataset formats to export."""
    raise NotImplementedError

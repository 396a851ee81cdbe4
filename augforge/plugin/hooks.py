"""The two hooks on the entry-point group `augforge`.

Each returns a mapping from a name in recipes to a class, or to `"module:Class"`, which is imported only
when a recipe uses that name.
"""

from collections.abc import Mapping

import pluggy

# A plugin module states the version that it was written for as AUGFORGE_API. Additions do not raise it.
API_VERSION = 1

hookspec = pluggy.HookspecMarker("augforge")
hookimpl = pluggy.HookimplMarker("augforge")


@hookspec
def augforge_augmenters() -> Mapping[str, type | str]:
    """Announce augmenters."""
    raise NotImplementedError


@hookspec
def augforge_checks() -> Mapping[str, type | str]:
    """Announce checks."""
    raise NotImplementedError

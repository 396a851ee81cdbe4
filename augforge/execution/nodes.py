"""What a cluster's node needs. This module travels by value, so that it can also report that augforge is missing."""

import pickle
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path


@dataclass(frozen=True)
class Requirements:
    versions: dict[str, str]  # by distribution
    core: str  # the digest of augforge's own code
    plugins: dict[str, tuple[bytes, str | None]]  # by name: the pickled class, and its code's digest if it is installed
    readable: list[str]


def faults_of(needs: Requirements, token: Path) -> list[str]:
    """`token` is a new file in the run folder, which a folder of the same name on another disk would lack."""
    faults = []
    for name, wanted in needs.versions.items():
        found = next((each.version for each in metadata.distributions(name=name)), None)
        if found != wanted:
            faults.append(f"{f'has {name} {found}' if found else f'lacks {name}'}. Install {name} {wanted} there.")
    if not faults:
        faults += _core_faults(needs.core)
        faults += filter(None, (_plugin_fault(name, *plugin) for name, plugin in needs.plugins.items()))
    for path in needs.readable:
        if not Path(path).is_file():
            faults.append(f"cannot see {path}. Put the data, and AUGFORGE_CACHE, on shared storage.")
            break
    try:
        token.open("r+b").close()
    except OSError:
        faults.append(f"cannot write to {token.parent}. Put --out on shared storage.")
    return faults


def _core_faults(wanted: str) -> list[str]:
    try:
        from augforge.code_digest import module_digest

        if module_digest("augforge.plugin") == wanted:
            return []
    except ImportError:
        pass
    return ["has other code for augforge itself. Install it again."]


def _plugin_fault(name: str, pickled: bytes, code: str | None) -> str | None:
    try:
        from augforge.code_digest import plugin_digest

        plugin = pickle.loads(pickled)
    except Exception as error:
        return f'cannot load the plugin "{name}": {error}'
    return (
        f'has other code for the plugin "{name}". Install it again.' if code and plugin_digest(plugin) != code else None
    )

"""Names that are safe on any file system."""

import re
from collections.abc import Iterable

from augforge.data.tree import fold

_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d|classes|labels|metadata)(\.|$)", re.I)


def safe_names(names: Iterable[str]) -> list[str]:
    """One file name for each, distinct even where case is ignored. None can lead out of its folder."""
    taken: dict[str, int] = {}
    result = []
    for name in names:
        base = re.sub(r"[^\w.-]+", "_", name).strip("._-").encode()[:150].decode(errors="ignore") or "unnamed"
        base = candidate = f"x_{base}" if _RESERVED.match(base) else base
        while fold(candidate) in taken:
            taken[fold(base)] += 1
            candidate = f"{base}_{taken[fold(base)]}"
        taken[fold(candidate)] = 1
        result.append(candidate)
    return result

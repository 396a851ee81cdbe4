"""Names that are safe on any file system, and in YAML."""

import json
import re
from collections.abc import Iterable

from augforge.data.tree import fold

_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d|classes|labels|metadata)(\.|$)", re.I)
# JSON takes these as they are. YAML refuses them, or takes them for line breaks.
_NOT_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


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


def quoted(value: object, indent: int | None = None) -> str:
    """As YAML that gives the same value back, whatever its text holds."""
    text = json.dumps(value, indent=indent, ensure_ascii=False)
    return _NOT_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text)

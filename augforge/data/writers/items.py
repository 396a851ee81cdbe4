"""An image on its way out, and names that are safe on any file system."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from augforge.data.records import SPLITS, Record
from augforge.data.tree import fold

Files = Iterator[tuple[str, str]]  # path and text

_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d|classes|labels|metadata)(\.|$)", re.I)


@dataclass
class Item:
    record: Record
    split: str
    stem: str
    path: str = ""  # of the image, within the export

    @property
    def file_name(self) -> str:
        return self.path.rpartition("/")[2]


def by_split(items: list[Item]) -> dict[str, list[Item]]:
    return {split: chosen for split in SPLITS if (chosen := [item for item in items if item.split == split])}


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

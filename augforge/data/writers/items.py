"""An image on its way out."""

from collections.abc import Iterator
from dataclasses import dataclass

from augforge.data.records import SPLITS, Record

Files = Iterator[tuple[str, str]]  # path and text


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

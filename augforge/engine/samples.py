"""Records as decoded samples, and back."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from augforge.data.records import Record
from augforge.images import decode, encode
from augforge.sample import Sample
from augforge.seeds import digest


def name_with_folder(record: Record) -> str:
    """A cut-out's name. Its folder is its class, even where that is the dataset's only folder."""
    return "/".join(Path(record.path).parts[-2:])


class Samples(Sequence[Sample]):
    """Decoded on demand."""

    def __init__(self, records: Sequence[Record], alpha: bool = False) -> None:
        self.records, self.alpha = records, alpha

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Samples(self.records[index], self.alpha)
        record = self.records[index]
        image = decode(record.read(), self.alpha)
        name = name_with_folder(record) if self.alpha else record.id
        return Sample(image, boxes=record.boxes, label=record.label, name=name).copy()


def undecoded(samples: Sequence[Sample]) -> Sequence[Record | Sample]:
    """Each sample's `boxes`, `label`, `width` and `height`, without the cost of decoding its image. Only read them."""
    return samples.records if isinstance(samples, Samples) else samples


def save_sample(sample: Sample, folder: Path) -> Record:
    """As a JPEG file in the folder, for a library that reads files."""
    data = encode(sample.image, lossless=False)
    (path := folder / f"{digest(data)}.jpg").write_bytes(data)
    return Record(sample.name, str(path), path.stem, sample.width, sample.height, sample.boxes, sample.label)

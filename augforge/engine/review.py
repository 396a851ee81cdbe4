"""`review.json`: the tags and the labels that a person gave to a run's images."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from augforge.engine.labels import Labels
from augforge.errors import UserError
from augforge.storage import atomic_write, write_json

FORMAT = 2
FILE = "review.json"
KEPT = "reviewed"  # the folder of frames from outside the data
REJECT = "reject"


def is_reject(tag: str) -> bool:
    return tag.strip().casefold() == REJECT


@dataclass(frozen=True)
class Tagged:
    """Tags belong to a picture, by its `digest`: a rebuild can put another under the same row id.

    A real picture has a `source`, and its tags then hold for every row that shows it, in any recipe.
    """

    id: str
    digest: str
    tags: list[str]
    source: str | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.source or self.id, self.digest


@dataclass(frozen=True)
class Correction:
    """A person's labels for the picture with this `digest`. A `frame` is a real one that the data left unlabelled."""

    id: str
    digest: str
    source: str | None
    frame: bool
    labels: Labels

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> Self:
        objects = entry["objects"] and [
            each | {"class": str(each["class"]), "bbox": _four_numbers(*each["bbox"])} for each in entry["objects"]
        ]
        labels = Labels(objects, entry["label"], entry.get("skeleton"))
        return cls(entry["id"], entry["digest"], entry["source"], entry["frame"], labels)

    def entry(self) -> dict[str, Any]:
        labels = {name: value for name, value in vars(self.labels).items() if value or name != "skeleton"}
        return {name: value for name, value in vars(self).items() if name != "labels"} | labels


def _four_numbers(left: float, top: float, width: float, height: float) -> list[float]:
    return [float(left), float(top), float(width), float(height)]


@dataclass
class Review:
    """Entries for pictures that the run no longer holds stay, for when they come back."""

    folder: Path
    tagged: dict[tuple[str, str], Tagged] = field(default_factory=dict)
    corrections: dict[str, Correction] = field(default_factory=dict)  # by digest

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (path := folder / FILE).exists():
            return cls(folder)
        try:
            content = json.loads(path.read_bytes())
            if content.get("format_version", 1) > FORMAT:
                raise UserError(f"{path} was made by a later augforge. Upgrade to open it.")
            tagged = [
                Tagged(row["id"], row["digest"], list(row["tags"]), row.get("source")) for row in content["tagged"]
            ]
            corrections = list(map(Correction.of, content.get("labelled", ())))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(f"{path} is not a review that augforge can read ({error!r}). Repair or move it.") from error
        return cls(folder, {each.key: each for each in tagged}, {each.digest: each for each in corrections})

    def write(self) -> None:
        tagged = [asdict(each) for _, each in sorted(self.tagged.items()) if each.tags]
        labelled = [each.entry() for each in self.corrections.values()]
        write_json(self.folder / FILE, {"format_version": FORMAT, "tagged": tagged, "labelled": labelled})

    def tags(self, keys: Iterable[tuple[str, str]]) -> list[str]:
        return list(dict.fromkeys(tag for key in keys if key in self.tagged for tag in self.tagged[key].tags))

    def rejects(self, *keys: tuple[str, str]) -> bool:
        return any(map(is_reject, self.tags(keys)))

    def in_classes(self, classes: Sequence[str], changes: Mapping[str, str | None]) -> Self:
        """For a recipe whose `data.classes` may have changed since the review."""
        corrections = {
            key: replace(each, labels=each.labels.renamed(changes, classes)) for key, each in self.corrections.items()
        }
        return replace(self, corrections=corrections)

    def kept(self, digest: str) -> Path:
        """It has no suffix, or a run inside a dataset's folder would add images to that dataset."""
        return self.folder / KEPT / digest

    def keep(self, digest: str, data: bytes) -> None:
        """A frame from outside the data stays a training image when its video, or its branch, is gone."""
        (self.folder / KEPT).mkdir(exist_ok=True)
        with atomic_write(self.kept(digest)) as partial:
            partial.write_bytes(data)


def stamp(folder: Path) -> object:
    """It changes whenever the folder's review does."""
    try:
        found = (folder / FILE).stat()
    except FileNotFoundError:
        return None
    return found.st_ino, found.st_mtime_ns, found.st_size

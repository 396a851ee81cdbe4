"""The pictures that a fit learns from: the training split, outside images, and what other steps make."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from augforge.cache import cache_dir
from augforge.data.load import sample_of
from augforge.data.records import Record, Source
from augforge.data.unlabelled import outside_images
from augforge.engine.pipeline import NO_SOURCE, Output, Pipeline
from augforge.engine.plan import settings_for
from augforge.errors import OptionError, suggest
from augforge.images import decode, encode
from augforge.plugin import ImageSet
from augforge.recipe.load import Recipe
from augforge.recipe.schema import Branch
from augforge.sample import Sample
from augforge.seeds import digest, fingerprint


def _in_folder(record: Record) -> str:
    """A cut-out's name. Its folder is its class, even where that is the dataset's only folder."""
    return "/".join(Path(record.path).parts[-2:])


class Samples(Sequence[Sample]):
    def __init__(self, records: list[Record], alpha: bool = False) -> None:
        self.records, self.alpha = records, alpha

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Samples(self.records[index], self.alpha)
        record = self.records[index]
        image = decode(record.read(), self.alpha).copy()
        name = _in_folder(record) if self.alpha else record.id
        return Sample(image, record.boxes and record.boxes.copy(), record.label, name)


class ImageSets:
    def __init__(self, recipe: Recipe, source: Source, device: str) -> None:
        self.recipe, self.settings = recipe, settings_for(recipe, source, device)
        self.training = next(iter(source.splits.values()))
        self.outside: dict[ImageSet, Source] = {}
        self.branches: dict[str, Branch] = {}  # with their fits, as they get them

    def find(self, wanted: ImageSet, asking: Branch) -> None:
        """Refuses a set that is not there, before any fit starts."""
        names = [branch.name for branch in self.recipe.branches]
        if not wanted.branch:
            if wanted not in self.outside:
                self.outside[wanted] = outside_images(wanted.path, wanted.limit, self.recipe.seed)
        elif wanted.branch not in names:
            raise OptionError(f'no branch "{wanted.branch}".{suggest(wanted.branch, names)}')
        elif names.index(wanted.branch) >= names.index(asking.name):
            raise OptionError(f'it can only learn from a branch above its own. Move "{wanted.branch}" up.')

    def size(self, wanted: ImageSet) -> int:
        if not wanted.branch:
            return len(self.outside[wanted].records())
        branch = self.branches[wanted.branch]
        size = branch.count or branch.copies * len(self.training)
        return min(size, wanted.limit or size)

    def identity(self, branch: Branch) -> str:
        return fingerprint([step.identity() for step in branch.steps], str(self.recipe.boxes))

    def fingerprint(self, wanted: ImageSet) -> str:
        if wanted.branch:
            return fingerprint(self.identity(self.branches[wanted.branch]), wanted.branch, self.size(wanted))
        records = self.outside[wanted].records()
        return fingerprint([(_in_folder(each), each.digest) if wanted.alpha else each.digest for each in records])

    def seen(self, sets: Iterable[ImageSet]) -> list[Record]:
        """The real images behind these sets. What a branch's steps saw is recorded by their own fits."""
        return [
            *self.training,
            *(record for each in sets if not each.branch for record in self.outside[each].records()),
        ]

    @contextmanager
    def opened(self, sets: Mapping[str, ImageSet]) -> Iterator[dict[str, Samples]]:
        with tempfile.TemporaryDirectory(dir=cache_dir("tmp")) as folder:
            yield {
                name: Samples(self._saved(wanted, Path(folder)))
                if wanted.branch
                else Samples(self.outside[wanted].records(), wanted.alpha)
                for name, wanted in sets.items()
            }

    def inputs(self, before: Branch, count: int) -> Iterator[Sample]:
        """Draws of their own from a branch's earlier steps, which the dataset will not repeat."""
        count = count if before.sampled else min(count, len(self.training))
        return (output.sample for output in self._outputs(replace(before, name=""), count))

    def _outputs(self, branch: Branch, count: int) -> Iterator[Output]:
        copies, more = divmod(count, len(self.training))
        lucky = {record.id for record in sample_of(self.training, more, self.recipe.seed)}
        work = [(record, range(each)) for record in self.training if (each := copies + (record.id in lucky))]
        outputs = Pipeline(branch, self.settings).run([(NO_SOURCE, range(count))] if branch.sampled else work)
        yield from (output for output in outputs if output.ruling)

    def _saved(self, wanted: ImageSet, folder: Path) -> list[Record]:
        records = []
        for output in self._outputs(self.branches[wanted.branch], self.size(wanted)):
            assert output.ruling
            name = output.record.id or f"{wanted.branch}:{output.copy}"
            records.append(saved(replace(output.sample, boxes=output.ruling.boxes, name=name), folder))
        return records


def saved(sample: Sample, folder: Path) -> Record:
    data = encode(sample.image, lossless=False)
    (path := folder / f"{digest(data)}.jpg").write_bytes(data)
    return Record(sample.name, str(path), path.stem, sample.width, sample.height, sample.boxes, sample.label)

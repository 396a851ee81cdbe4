"""The images that a fit learns from: the training split, outside images, and what other steps make."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from augforge.code_digest import module_digest
from augforge.data.load import sample_of
from augforge.data.records import Record
from augforge.engine.pipeline import NO_SOURCE, Pipeline, Settings
from augforge.engine.samples import name_with_folder, save_sample
from augforge.interfaces.draw import OUTSIDE
from augforge.interfaces.training import ImageSet
from augforge.recipe.steps import Branch
from augforge.sample import Sample
from augforge.seeds import fingerprint


@dataclass(frozen=True)
class ImageSets:
    training: list[Record]
    settings: Settings
    outside: dict[ImageSet, list[Record]] = field(default_factory=dict)
    branches: dict[str, Branch] = field(default_factory=dict)  # those that are asked for, with their fits
    starts: dict[str, list[Record]] = field(default_factory=dict)  # of those that start from images of their own

    def start_of(self, branch: Branch) -> list[Record]:
        return self.starts.get(branch.name, self.training)

    def size(self, wanted: ImageSet) -> int:
        if not wanted.branch:
            return len(self.outside[wanted])
        branch = self.branches[wanted.branch]
        size = branch.count or branch.copies * len(self.start_of(branch))
        return min(size, wanted.limit or size)

    def identity(self, branch: Branch) -> str:
        """All that its outputs depend on, beside the training split and the seed."""
        steps = [step.identity() for step in branch.steps]
        own = [[record.id, *record.labelled_image()] for record in self.starts.get(branch.name, ())]
        return fingerprint(steps, own, str(self.settings.boxes), module_digest(Pipeline.__module__))

    def fingerprint(self, wanted: ImageSet) -> str:
        if wanted.branch:
            return fingerprint(self.identity(self.branches[wanted.branch]), wanted.branch, self.size(wanted))
        records = self.outside[wanted]
        return fingerprint([(name_with_folder(each), each.digest) if wanted.alpha else each.digest for each in records])

    def seen(self, sets: Iterable[ImageSet]) -> list[Record]:
        """The real images behind these sets. What a branch's steps saw is recorded by their own fits."""
        outside = (record for each in sets if not each.branch for record in self.outside[each])
        footage = (record for records in self.starts.values() for record in records if record.id.startswith(OUTSIDE))
        return [*self.training, *outside, *footage]

    def records(self, wanted: ImageSet, folder: Path) -> list[Record]:
        """A branch's outputs are made now, and saved in the folder."""
        if not wanted.branch:
            return self.outside[wanted]
        branch = self.branches[wanted.branch]
        return [save_sample(each, folder) for each in self._outputs(branch, self.start_of(branch), self.size(wanted))]

    def inputs(self, before: Branch, count: int) -> Iterator[Sample]:
        """Draws of their own from a branch's earlier steps, which the dataset will not repeat."""
        records = self.start_of(before)
        return self._outputs(replace(before, name=""), records, count if before.sampled else min(count, len(records)))

    def _outputs(self, branch: Branch, records: list[Record], count: int) -> Iterator[Sample]:
        if not (count and records):
            return
        copies, more = divmod(count, len(records))
        extra = {record.id for record in sample_of(records, more, self.settings.seed)}
        work = [(record, range(each)) for record in records if (each := copies + (record.id in extra))]
        for output in Pipeline(branch, self.settings).run([(NO_SOURCE, range(count))] if branch.sampled else work):
            if output.kept:
                name = output.record.id or f"{branch.name}:{output.copy}"
                yield replace(output.sample, boxes=output.kept.boxes, name=name)

"""The images that each branch starts from, chosen so that no held-out image leaks through an unlabelled frame."""

from collections.abc import Sequence
from dataclasses import replace

from augforge.data.footage import Frames, describe_left_out, outside_frames, read_footage, unannotated_frames
from augforge.data.load import sample_of
from augforge.data.records import Record, Source
from augforge.data.splits import mark_groups
from augforge.errors import OptionError, UserError
from augforge.interfaces.outline import class_indices
from augforge.recipe.load import Faults, Recipe
from augforge.recipe.schema import SourceOptions
from augforge.recipe.steps import Branch


class BranchSources:
    """Making one clears `leaked` from the held-out images whose only near-duplicates no step will see.

    `held_out` are images to keep apart from, beside the source's own held-out splits.
    """

    def __init__(self, recipe: Recipe, source: Source, held_out: Sequence[Record] = ()) -> None:
        self._seed, self._source = recipe.seed, source
        self._train = next(iter(source.splits.values()))
        self._held_out = [*source.records()[len(self._train) :], *held_out]
        self._unannotated = Frames([])
        if recipe.data.labelled or any(branch.source and branch.source.unlabelled for branch in recipe.branches):
            self._unannotated = unannotated_frames(source, self._train, self._held_out)
        withheld = set(self._unannotated.near_duplicates)
        if withheld and len(source.splits) > 1:
            mark_groups(source, recipe.data.split, withheld)
        #: The training images that steps and fits may see.
        self.training = [record for record in self._train if record not in withheld]
        #: What was read from outside the data, by path and seconds between frames.
        self.footage: dict[tuple[str, float | None], Source] = {}
        self._frames: dict[str, Frames] = {}
        faults = Faults(recipe.document)
        for branch in recipe.branches:
            with faults.at(("branches", branch.name, "source")):
                self._frames[branch.name] = self._choose(branch)
        faults.raise_any()

    def by_branch(self) -> dict[str, list[Record]]:
        return {name: frames.kept for name, frames in self._frames.items()}

    def left_out(self, branch: Branch) -> dict[str, int]:
        return self._frames[branch.name].left_out()

    def _choose(self, branch: Branch) -> Frames:
        if branch.source:
            frames = self._select(branch.source)
        elif branch.steps and not branch.sampled:
            frames = Frames(self.training, () if branch.share else self._unannotated.near_duplicates)
        else:
            frames = Frames(self._train)
        if not frames.kept and any(frames.left_out().values()):
            raise OptionError(
                f"all of its images are left out ({describe_left_out(frames.left_out())}). Give it other footage."
            )
        if branch.share:
            return replace(frames, kept=[record for record in frames.kept if record.annotated] or frames.kept)
        return frames

    def _select(self, options: SourceOptions) -> Frames:
        if options.path:
            frames = outside_frames(self._read(options.path, options.every), self._source, self._held_out)
        elif options.annotated is False:
            if all(record.annotated for record in self._train):
                raise OptionError(
                    "every training image is annotated. If those without an annotation are not backgrounds, set "
                    "`unlabelled: unknown` under `data:`. For other footage, give its path as the source."
                )
            frames = self._unannotated
        else:
            frames = Frames(self._annotated(options.classes))
        return replace(frames, kept=sample_of(frames.kept, options.limit, self._seed))

    def _annotated(self, classes: list[str] | None) -> list[Record]:
        records = [record for record in self._train if record.annotated]
        if classes:
            wanted = class_indices(classes, self._source.classes)
            records = [record for record in records if record.shows(wanted)]
        if not records:
            raise OptionError(f"no training image {'shows ' + ' or '.join(classes) if classes else 'is annotated'}.")
        return records

    def _read(self, path: str, every_s: float | None) -> Source:
        if (path, every_s) not in self.footage:
            try:
                self.footage[path, every_s] = read_footage(path, every_s)
            except UserError as error:
                raise OptionError(str(error), error.at if isinstance(error, OptionError) else ()) from error
        return self.footage[path, every_s]

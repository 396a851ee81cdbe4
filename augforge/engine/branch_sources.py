"""The images that each branch starts from, chosen so that no held-out image leaks through an unlabelled frame."""

from collections.abc import Sequence
from dataclasses import replace

from augforge.data.footage import Frames, describe_left_out, outside_frames, read_footage, unannotated_frames
from augforge.data.load import sample_of
from augforge.data.records import Record, Source, wholes
from augforge.data.splits import mark_groups
from augforge.data.tiles import tile_frames
from augforge.engine.plan import labels_by_model
from augforge.errors import OptionError, UserError
from augforge.interfaces.draw import OUTSIDE
from augforge.interfaces.outline import class_indices
from augforge.recipe.load import Faults, Recipe
from augforge.recipe.schema import SourceOptions
from augforge.recipe.steps import Branch


def _is_training_split(branch: Branch) -> bool:
    """Whether it holds every annotated training image, as it is."""
    return not (branch.steps or branch.count) and branch.source in (None, SourceOptions(annotated=True))


class BranchSources:
    """Making one clears `leaked` from the held-out images whose only near-duplicates no step will see.

    `held_out` are images to keep apart from, beside the source's own held-out splits. `reviewed` are the training
    images that were unlabelled frames until a person reviewed them.
    """

    def __init__(
        self, recipe: Recipe, source: Source, held_out: Sequence[Record] = (), reviewed: Sequence[Record] = ()
    ) -> None:
        self._reviewed = {key: record for record in reviewed for key in (record.original_id, record.digest)}
        self._keeps_training_images = any(map(_is_training_split, recipe.branches))
        self._seed, self._source, self._tile = recipe.seed, source, recipe.data.tile
        self._split = recipe.data.split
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
        if branch.source and branch.source.unlabelled:
            return self._with_reviewed(frames, branch)
        if branch.share:
            return replace(frames, kept=[record for record in frames.kept if record.annotated] or frames.kept)
        return frames

    def _with_reviewed(self, frames: Frames, branch: Branch) -> Frames:
        """A reviewed frame has a person's labels. Like a picked one, it leaves a branch that would repeat it."""
        kept = [self._reviewed.get(each.digest) or self._reviewed.get(each.id, each) for each in frames.kept]
        if self._keeps_training_images and all(map(labels_by_model, branch.steps)):
            kept = [record for record in kept if not record.annotated]
            if branch.steps:  # not by the reviewed ones: one tile would take its frame's others with it
                picked = [record for record in self._train if record.digest not in self._reviewed]
                kept = Frames(kept).without_labelled(self._source, picked).kept
        return replace(frames, kept=kept)

    def _select(self, options: SourceOptions) -> Frames:
        if options.path:
            frames = outside_frames(self._read(options.path, options.every), self._source, self._held_out, self._split)
        elif options.annotated is False:
            # The reviewed ones count, so that a `limit` chooses the same frames as before.
            reviewed = {each for each in self._reviewed.values() if not each.original_id.startswith(OUTSIDE)}
            if all(record.annotated for record in self._train) and not reviewed:
                raise OptionError(
                    "every training image is annotated. If those without an annotation are not backgrounds, set "
                    "`unlabelled: unknown` under `data:`. For other footage, give its path as the source."
                )
            pool = reviewed.union(self._unannotated.kept)
            frames = replace(self._unannotated, kept=[record for record in self._train if record in pool])
        else:
            frames = Frames(self._annotated(options.classes))
        chosen = set(sample_of(wholes(frames.kept), options.limit, self._seed))
        kept = [record for record in frames.kept if record.whole in chosen]
        return replace(frames, kept=tile_frames(kept, self._tile) if options.path and self._tile else kept)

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

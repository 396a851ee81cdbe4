"""What each arm of a comparison trains on, and the leak-free images that all arms are scored on."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from augforge.data.records import Record
from augforge.data.splits import mark_leaks
from augforge.engine.run import StoredRun
from augforge.errors import OptionError, suggest
from augforge.evaluation.folds import fold_runs
from augforge.evaluation.run_dataset import RunDataset, dataset_of
from augforge.evaluation.verdict import MAX_SEEDS
from augforge.evaluation.whole_frames import whole_images
from augforge.interfaces.options import Options
from augforge.interfaces.outline import Outline

BASELINE = "baseline"
Branches = Annotated[list[str], Field(min_length=1)]


class ComparisonOptions(Options):
    """The options of a check that compares arms."""

    seeds: int = Field(default=3, ge=1, le=MAX_SEEDS)
    """Trainings of each arm. One gives no verdict."""
    split: Literal["validation", "test"] = "validation"
    """The held-out split to score. Keep test for the final figure."""
    arms: dict[str, Branches] | None = Field(default=None, min_length=1)
    """Named sets of branches, each compared with the baseline. The default is one arm of all branches."""
    baseline: Branches | None = None
    """Branches to use as the baseline, in place of the source training split."""
    folds: int | None = Field(default=None, ge=2, le=20)
    """Cross-validate over the train and validation images, rebuilding the recipe within each fold."""

    @property
    def trainings(self) -> int:
        """In each fold."""
        return self.seeds * (1 + len(self.arms or [None]))


@dataclass
class Experiment:
    """Each arm's training images, `baseline` first, and the images to score.

    A held-out record is `leaked` if any arm, or any fit, saw a near-duplicate of it. In a tiled run it is a whole
    frame, and the arms hold tiles.
    """

    arms: dict[str, list[Record]]
    held_out: list[Record]
    dataset: RunDataset


def require_held_out(outline: Outline, split: str, alternative: str) -> None:
    if outline.splits.get(split, 0) < 2:
        shares = "{train: 0.85, validation: 0.15}" if split == "validation" else "{}"  # a supplied test split stays
        raise OptionError(
            f"it needs a {split} split with at least 2 images that did not leak into training or a step's fit. "
            f"Make one with `split: {shares}` under `data:`, {alternative}, or pass --no-checks."
        )


def check_comparison_options(options: ComparisonOptions, outline: Outline) -> None:
    if not options.folds:
        require_held_out(outline, options.split, "cross-validate with `folds: 5`")
        if not outline.labelled.get(options.split):
            raise OptionError(f"the {options.split} split has no labelled object to score. Choose another `split`.")
    elif options.split == "test":
        raise OptionError("folds never touch the test split. Remove `folds` or `split`.", ("split",))
    if BASELINE in (options.arms or ()):
        raise OptionError(
            "that name is taken. To choose its branches, put `baseline:` beside `arms:`.", ("arms", BASELINE)
        )
    named = {("arms", name): branches for name, branches in (options.arms or {}).items()}
    for at, branches in [*named.items(), ((BASELINE,), options.baseline or [])]:
        for branch in branches:
            if branch not in outline.branches:
                raise OptionError(f'no branch "{branch}".{suggest(branch, outline.branches)}', at)


@contextmanager
def experiments_of(run: StoredRun, options: ComparisonOptions) -> Iterator[list[Experiment]]:
    """One for each fold, or just one. Their files last until the block ends."""
    with ExitStack() as stack:
        dataset = stack.enter_context(dataset_of(run))
        if not options.folds:
            yield [_experiment(dataset, whole_images(dataset, options.split), options)]
            return
        experiments = []
        for fold, held_out in fold_runs(dataset, options.folds):
            experiments.append(_experiment(stack.enter_context(dataset_of(fold)), held_out, options))
        yield experiments


def _experiment(dataset: RunDataset, held_out: list[Record], options: ComparisonOptions) -> Experiment:
    def union(branches: list[str]) -> list[Record]:
        return [record for branch in dict.fromkeys(branches) for record in dataset.branches[branch]]

    def unrepeated(branch: str) -> list[Record]:
        """`share` weighs a branch against those of the other arm, so the baseline has each of its images once."""
        records, stored = dataset.branches[branch], dataset.run.manifest["recipe"]["branches"][branch]
        return list({(each.id, each.digest): each for each in records}.values()) if "share" in stored else records

    chosen = [record for branch in dict.fromkeys(options.baseline or ()) for record in unrepeated(branch)]
    arms = {BASELINE: chosen if options.baseline else dataset.sources}
    arms |= {name: union(branches) for name, branches in (options.arms or {"augmented": dataset.run.branches}).items()}
    # The run has marked near-duplicates of its sources. An output can be one too, though its source is not.
    # Names are left out: an output shares its source's, and was compared under it when the run was built.
    # No arm trains on a row that is not annotated.
    seen = {each.digest: replace(each, id="") for records in arms.values() for each in records if each.annotated}
    mark_leaks(held_out, [*seen.values(), *dataset.fitted_on])
    # In an order of content, so that names and branches do not change a training.
    arms = {arm: sorted(records, key=lambda each: str(each.labelled_image())) for arm, records in arms.items()}
    return Experiment(arms, held_out, dataset)

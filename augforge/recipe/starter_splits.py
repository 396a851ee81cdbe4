"""The splits that a starting recipe asks for. It never moves an image out of the user's test split."""

from dataclasses import dataclass, field, replace
from typing import Any

from augforge.data.options import DataOptions
from augforge.data.problems import Problems
from augforge.data.records import SPLITS, Record, Source
from augforge.data.resplit import SPLIT_ONE_VIDEO, resplit
from augforge.data.split_options import SplitOptions
from augforge.data.videos import sharing_a_video, videos_in
from augforge.errors import UserError, plural

FEW_TO_SPLIT = 20  # images that are not near-duplicates
TWO_WAYS = {"train": 0.85, "validation": 0.15}
THREE_WAYS = {"train": 0.7, "validation": 0.15, "test": 0.15}


@dataclass
class SplitPlan:
    scored: str | None  # the held-out split that checks can use
    notes: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)  # for the `data:` section
    splits: dict[str, list[Record]] | None = None  # if it makes new ones


def plan_splits(source: Source, options: DataOptions, seed: int) -> SplitPlan:
    if "train" in source.splits and _can_score(source, source.splits.get("validation", [])):
        return SplitPlan("validation") if options.split else _as_supplied(source)
    notes = []
    if not (options.split or options.validation) and len({each.copies for each in source.records()}) >= FEW_TO_SPLIT:
        if plan := _new_splits(source, options, seed):
            return plan
        if len(set(videos_in(source, source.splits.get("train", []))) - {None}) == 1:
            notes = ["Frames of one video stay together, which leaves none for a validation split.", SPLIT_ONE_VIDEO]
    if "train" not in source.splits:
        first = next(iter(source.splits))
        return SplitPlan(None, [f"The data has no train split, so {first} is used."], [f"train: {{use: {first}}}"])
    if _can_score(source, source.splits.get("test", [])):
        return SplitPlan("test", [*notes, "There is no validation split to score, so the checks score test."])
    return SplitPlan(None, notes)


def _can_score(source: Source, held_out: list[Record]) -> bool:
    clean = [record for record in held_out if not record.leaked]
    is_labelled = source.has_boxes or source.has_labels
    return len(clean) >= 2 and (not is_labelled or any(record.class_counts() for record in clean))


def _as_supplied(source: Source) -> SplitPlan:
    leaked = {split: sum(record.leaked for record in records) for split, records in source.splits.items()}
    sharing = sharing_a_video(source)
    plan = SplitPlan("validation")
    if count := sum(leaked.values()):
        plan.notes.append(f"Checks leave out {plural(count, 'held-out image')} with a near-duplicate in train.")
    if count := sum(sharing.values()):
        plan.notes.append(
            f"Train shares a video with {plural(count, 'held-out image')}, so new footage may score lower."
        )
    if leaked["validation"] or sharing["validation"]:
        test = " Test stays as it is." if "test" in source.splits else ""
        plan.lines = [f"# For a new train and validation that share nothing, uncomment this.{test}"]
        plan.lines.append(f"# split: {_flow(TWO_WAYS)}")
    return plan


def _new_splits(source: Source, options: DataOptions, seed: int) -> SplitPlan | None:
    """None if they would give no validation split to score."""
    first = next(iter(source.splits))
    keeps_test = "test" in source.splits and first != "test"
    # A validation split that cannot be scored has nothing to give: its images are leaked or not annotated.
    replaced = first == "train" and "validation" in source.splits
    pool = {"pool": ["train"]} if replaced else {}
    own_data = [split for split in SPLITS if getattr(options, split)]
    for shares in [TWO_WAYS] if keeps_test else [THREE_WAYS, TWO_WAYS]:
        wanted: dict[str, Any] = {**shares, **pool}
        try:
            made = resplit(replace(source, problems=Problems()), SplitOptions(**wanted), seed, own_data)
        except UserError:
            return None
        # Their marks are of leaks from the old train.
        validation = [replace(record, leaked=False) for record in made["validation"]]
        if made.keys() >= shares.keys() and _can_score(source, validation):
            break
    else:
        return None
    sizes = ", ".join(f"{split} {len(made[split]):,}" for split in shares)
    notes = [f"The recipe makes new splits from {first}, keeping near-duplicates and videos whole: {sizes}."]
    if replaced:
        notes.append("The supplied validation split is left out: too few of its images are annotated and not leaked.")
    if keeps_test:
        notes.append("Your test split stays as it is.")
    elif "test" not in made:
        notes.append("There are too few separate videos or scenes for a test split as well.")
    if len(set(videos := videos_in(source, validation))) == 1 and videos[0]:
        notes.append("Validation is one video, so a check gives scores but no verdict. That takes several videos.")
    return SplitPlan("validation", notes, [f"split: {_flow(wanted)}"], made)


def _flow(mapping: dict[str, Any]) -> str:
    """Plain words and numbers as one line of YAML."""
    return str(mapping).replace("'", "")

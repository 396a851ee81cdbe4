"""The splits that a starting recipe asks for. It never moves an image out of the user's test split."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from augforge.data.options import DataOptions
from augforge.data.problems import Problems
from augforge.data.records import SPLITS, Record, Source
from augforge.data.resplit import SPLIT_ONE_VIDEO, resplit
from augforge.data.split_options import SplitOptions
from augforge.data.videos import distances, places_in, sharing_a_video, stretches_in, videos_in
from augforge.errors import UserError, plural

FEW_TO_SPLIT = 20  # images that are not near-duplicates
TWO_WAYS = {"train": 0.85, "validation": 0.15}
THREE_WAYS = {"train": 0.7, "validation": 0.15, "test": 0.15}
BY_STRETCHES = {"train": 0.8, "validation": 0.2}
STRETCHES = 12  # so that validation gets several, as a verdict needs
LEAST_GAP, MOST_GAP = 60, 1800  # two seconds and a minute, at 30 frames a second


@dataclass
class SplitPlan:
    scored: str | None  # the held-out split that checks can use
    notes: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)  # for the `data:` section
    splits: dict[str, list[Record]] | None = None  # if it makes new ones
    options: SplitOptions | None = None  # those that make them
    one_video: bool = False  # whether that is all of validation


def plan_splits(source: Source, options: DataOptions, seed: int, has_footage: bool) -> SplitPlan:
    if "train" in source.splits and _can_score(source, source.splits.get("validation", [])):
        return SplitPlan("validation") if options.split else _as_supplied(source)
    notes = []
    if not (options.split or options.validation) and len({each.copies for each in source.records()}) >= FEW_TO_SPLIT:
        plan = _new_splits(source, options, seed)
        # Holding out one of a few videos would cost much of the labels and the footage, and still give no verdict.
        if (not plan or (has_footage and plan.one_video)) and (gap := _widest_gap(source)):
            plan = _new_splits(source, options, seed, gap) or plan
        if plan:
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


def _widest_gap(source: Source) -> int | None:
    """The widest that cuts the videos into enough stretches. None if their frames lie too close for any cut."""
    found = sorted(distances(places_in(source, next(iter(source.splits.values())))).values(), reverse=True)
    cuts = [each for each in found[:STRETCHES] if LEAST_GAP <= each < math.inf]
    return int(min(cuts[-1], MOST_GAP)) if cuts else None


def _new_splits(source: Source, options: DataOptions, seed: int, gap: int | None = None) -> SplitPlan | None:
    """None if they would give no validation split to score."""
    first = next(iter(source.splits))
    keeps_test = "test" in source.splits and first != "test"
    # A validation split that cannot be scored has nothing to give: its images are leaked or not annotated.
    replaced = first == "train" and "validation" in source.splits
    pool = {"pool": ["train"]} if replaced else {}
    own_data = [split for split in SPLITS if getattr(options, split)]
    for shares in [BY_STRETCHES] if gap else [TWO_WAYS] if keeps_test else [THREE_WAYS, TWO_WAYS]:
        wanted: dict[str, Any] = {**shares, **pool, **({"gap": gap} if gap else {})}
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
    whole = "stretches of video" if gap else "videos"
    notes = [f"The recipe makes new splits from {first}, keeping near-duplicates and {whole} whole: {sizes}."]
    if gap:
        notes.append(
            f"There are too few videos to hold out whole ones, so nothing within {gap:,} frames of a held-out frame is "
            "trained on (`gap`). Another video may score lower."
        )
    if replaced:
        notes.append("The supplied validation split is left out: too few of its images are annotated and not leaked.")
    if keeps_test:
        notes.append("Your test split stays as it is.")
    elif "test" not in made and not gap:
        notes.append("There are too few separate videos or scenes for a test split as well.")
    held_out = set(stretches_in(source, validation, gap))
    if one_video := len(held_out) == 1 and None not in held_out:
        what = "stretch" if gap else "video"
        notes.append(f"Validation is one {what}, so a check gives scores but no verdict. That takes several videos.")
    return SplitPlan("validation", notes, [f"split: {_flow(wanted)}"], made, SplitOptions(**wanted), one_video)


def _flow(mapping: dict[str, Any]) -> str:
    """Plain words and numbers as one line of YAML."""
    return str(mapping).replace("'", "")

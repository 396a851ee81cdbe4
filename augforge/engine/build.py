"""Build a run's dataset: make the shards that are missing, then publish them with `run.json`."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from augforge.data.links import without_secrets
from augforge.data.records import Source
from augforge.engine.fit import Fitter
from augforge.engine.folder import RunFolder, read_manifest
from augforge.engine.plan import FOOTAGE, PROPOSALS, Planner, frames_of, library_versions
from augforge.engine.requirements import requirements_of
from augforge.engine.shard import COUNTS
from augforge.engine.shard_builder import Built, ShardBuilder
from augforge.engine.shares import rows_for_shares
from augforge.engine.table import FORMAT_VERSION, SOURCES
from augforge.errors import UserError
from augforge.progress import say
from augforge.recipe.document import dotted
from augforge.recipe.load import Recipe
from augforge.recipe.steps import Branch, Step
from augforge.seeds import fingerprint

TOP_UPS = 30


def recipe_fingerprint(recipe: Recipe) -> str:
    return fingerprint({key: value for key, value in recipe.resolved().items() if key not in ("data", "checks")})


def origin(recipe: Recipe, source: Source, folder: RunFolder) -> dict[str, str | None]:
    """What tells a rerun of this recipe on this data from a different run."""
    path = recipe.data.path
    return {
        "recipe": recipe_fingerprint(recipe),
        "recipe_file": folder.relative(recipe.file) if recipe.file else None,
        "data": source.fingerprint(),
        "data_path": folder.relative(Path(path)) if path and Path(path).exists() else without_secrets(path),
    }


def build(
    fitter: Fitter,
    folder: RunFolder,
    origin: dict[str, Any],
    reviewable: bool = True,
    fit_ended: Callable[[Step], None] = lambda step: None,
) -> None:
    """A run that is `reviewable` also keeps what a person needs to correct a model's boxes."""
    executor = fitter.executor
    read = [fitter.source, *fitter.outside.values(), *fitter.sources.footage.values()]
    executor.require(partial(requirements_of, fitter.recipe.steps, read))
    builder = ShardBuilder(fitter, folder)
    fitter.fitted(builder.spare_task, fit_ended)
    planner = fitter.planner()
    recipe, source = planner.recipe, fitter.source
    built = builder.complete(planner.plan() + (planner.for_review() if reviewable else []))
    for branch in recipe.branches:
        built += [] if branch.share else _top_up(branch, built, planner, builder)
    built += _shared(built, planner, builder)
    order = {branch.name: index for index, branch in enumerate(recipe.branches)}
    built.sort(key=lambda each: (each[0].split, order.get(each[0].branch.name, 0)))
    filled = [shard for shard, summary in built if summary.counts["rows"]]
    files = {
        split: [f"dataset/data/{shard.file_name}" for shard in filled if shard.split == split]
        for split in source.splits
    }
    source_files = [f"sources/{shard.file_name}" for shard in filled if shard.split == SOURCES]
    source_files += [f"dataset/data/{shard.file_name}" for shard in filled if shard.branch is planner.original]
    review_files = {
        split: [f"sources/{shard.file_name}" for shard in filled if shard.split == split]
        for split in (FOOTAGE, PROPOSALS, *map(frames_of, source.frames))
    }
    frame_files = [review_files[frames_of(split)] for split in source.frames]
    splits = {
        split: {key: _total(built, split)[key] for key in ("rows", "boxes")} | counts
        for split, counts in source.counts().items()
    }
    held_out = fingerprint(
        {split: [each.digest for each in source.splits[split]] for split in files if split != "train"}
    )
    if (earlier := read_manifest(folder.path)) and earlier["fingerprints"]["held_out"] != held_out:
        say("note: the held-out images have changed since the last run here, so its scores do not compare.")
    manifest = {
        "format_version": FORMAT_VERSION,
        "name": recipe.name,
        "recipe": recipe.resolved(),
        "quick": recipe.quick,
        "quick_changes": {dotted(step.at): changes for step in recipe.steps if (changes := step.quick_changes())},
        "overrides": recipe.overrides,
        "shipped": recipe.shipped,
        "arguments": recipe.command,
        "versions": library_versions()
        | {name: each for step in recipe.steps for name, each in step.versions().items()},
        "fingerprints": origin | {"dataset": fingerprint(files, source_files, *frame_files), "held_out": held_out},
        "source": {"name": source.name, "format": source.format}
        | ({"pasted": True} if any(each.other_parents for each in source.records()) else {}),
        "credits": list({str(each): each for data in read for each in data.credits}.values()),
        "classes": source.classes,
        "has_boxes": source.has_boxes,
        "has_labels": source.has_labels,
        "files": files,
        "source_files": source_files,
        "review_files": review_files,
        "reviewed": fitter.reviewed.applied,
        "splits": splits,
        "branches": {branch.name: _branch_counts(built, branch, fitter) for branch in recipe.branches},
        "fits": {
            dotted(step.at): folder.keep_fit(step.name, step.fit, step.fit_content) for step in recipe.steps if step.fit
        },
        "skipped": [
            {"branch": shard.branch.name, **each}
            for shard, summary in built
            if shard.split == "train"
            for each in summary.skipped
        ],
        "problems": [problem.as_json() for problem in source.problems],
    }
    folder.publish(manifest)


def _top_up(branch: Branch, built: Built, planner: Planner, builder: ShardBuilder) -> Built:
    """`count` is exact, so each skipped output is replaced by the next in the branch's list."""
    extra: Built = []
    for _ in range(TOP_UPS):
        counts = _total(built + extra, "train", branch)
        tried, short = counts["rows"] + counts["skipped"], (branch.count or 1) - counts["rows"]
        if short <= 0 or not (branch.sampled or planner.starts[branch.name]):
            return extra
        if not branch.count or (not counts["rows"] and tried >= len(planner.starts[branch.name])):
            break
        extra += builder.complete(planner.outputs(branch, tried, tried + short))
    reason = next(each["reason"] for shard, summary in built if shard.branch is branch for each in summary.skipped)
    raise UserError(
        f"{planner.recipe.document.locate(('branches', branch.name))}: only {counts['rows']:,} of {tried:,} outputs "
        f"could be made: {reason}"
    )


def _shared(built: Built, planner: Planner, builder: ShardBuilder) -> Built:
    """The branches with a `share`. They come last, as steps may reject some of the others' outputs."""
    branches = [
        branch for branch in planner.recipe.branches if branch.share and (branch.sampled or planner.starts[branch.name])
    ]
    if not branches:
        return []
    others = [summary for shard, summary in built if shard.split == "train"]
    # A trainer passes over the rows that are not annotated, unless the data has no labels at all.
    is_labelled = planner.source.has_boxes or planner.source.has_labels
    rows = rows_for_shares(
        {branch.name: branch.share or 0 for branch in branches},
        {name: len(records) for name, records in planner.starts.items()},
        sum(summary.annotated if is_labelled else summary.counts["rows"] for summary in others),
    )
    shards = [shard for branch in branches for shard in planner.outputs(branch, 0, rows[branch.name])]
    made = builder.complete(shards)
    return made + [each for branch in branches for each in _top_up(branch, made, planner, builder)]


def _branch_counts(built: Built, branch: Branch, fitter: Fitter) -> dict[str, Any]:
    counts, left_out = _total(built, "train", branch), fitter.sources.left_out(branch)
    return {**counts, "left_out": left_out} if branch.source or any(left_out.values()) else counts


def _total(built: Built, split: str, branch: Branch | None = None) -> dict[str, int]:
    total: Counter[str] = Counter()
    for shard, summary in built:
        if shard.split == split and (branch is None or shard.branch is branch):
            total.update(summary.counts)
    return {name: total[name] for name in COUNTS}

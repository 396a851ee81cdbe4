"""Build a run's dataset: make the shards that are missing, then publish them with `run.json`."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from augforge.data.records import Source
from augforge.engine.fit import Fitter
from augforge.engine.folder import RunFolder, read_manifest
from augforge.engine.plan import Planner, library_versions
from augforge.engine.requirements import requirements_of
from augforge.engine.shard import COUNTS, Shard, ShardSummary, build_shard, read_summary
from augforge.engine.table import FORMAT_VERSION, SOURCES
from augforge.errors import UserError, plural
from augforge.execution.executor import Executor, Task
from augforge.progress import progress, say
from augforge.recipe.document import dotted
from augforge.recipe.load import Recipe
from augforge.recipe.steps import Branch
from augforge.seeds import fingerprint

TOP_UPS = 30

Built = list[tuple[Shard, ShardSummary]]


def recipe_fingerprint(recipe: Recipe) -> str:
    return fingerprint({key: value for key, value in recipe.resolved().items() if key not in ("data", "checks")})


def origin(recipe: Recipe, source: Source, folder: RunFolder) -> dict[str, str | None]:
    """What tells a rerun of this recipe on this data from a different run."""
    path = recipe.data.path
    return {
        "recipe": recipe_fingerprint(recipe),
        "recipe_file": folder.relative(recipe.file) if recipe.file else None,
        "data": source.fingerprint(),
        "data_path": folder.relative(Path(path)) if path and Path(path).exists() else path,
    }


def build(fitter: Fitter, folder: RunFolder, origin: dict[str, Any]) -> None:
    executor = fitter.executor
    executor.require(partial(requirements_of, fitter.recipe.steps, [fitter.source, *fitter.outside.values()]))
    recipe, source = fitter.fitted(), fitter.source
    planner = Planner(recipe, source, fitter.device)
    folder.adopt_shards()
    built = _complete(planner.plan(), folder, executor)
    for branch in recipe.branches:
        built += _top_up(branch, built, planner, folder, executor)
    order = {branch.name: index for index, branch in enumerate(recipe.branches)}
    built.sort(key=lambda each: (each[0].split, order.get(each[0].branch.name, 0)))
    filled = [shard for shard, summary in built if summary.counts["rows"]]
    files = {
        split: [f"dataset/data/{shard.file_name}" for shard in filled if shard.split == split]
        for split in source.splits
    }
    source_files = [f"sources/{shard.file_name}" for shard in filled if shard.split == SOURCES]
    source_files += [f"dataset/data/{shard.file_name}" for shard in filled if shard.branch is planner.original]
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
        "overrides": recipe.overrides,
        "shipped": recipe.shipped,
        "arguments": recipe.command,
        "versions": library_versions()
        | {name: each for step in recipe.steps for name, each in step.versions().items()},
        "fingerprints": origin | {"dataset": fingerprint(files, source_files), "held_out": held_out},
        "source": {"name": source.name, "format": source.format}
        | ({"pasted": True} if any(each.other_parents for each in source.records()) else {}),
        "classes": source.classes,
        "has_boxes": source.has_boxes,
        "has_labels": source.has_labels,
        "files": files,
        "source_files": source_files,
        "splits": splits,
        "branches": {branch.name: _total(built, "train", branch) for branch in recipe.branches},
        "fits": {
            dotted(step.at): folder.keep_fit(step.name, step.fit, step.fit_content) for step in recipe.steps if step.fit
        },
        "skipped": [{"branch": shard.branch.name, **each} for shard, summary in built for each in summary.skipped],
        "problems": [problem.as_json() for problem in source.problems],
    }
    folder.publish(manifest)


def _complete(shards: list[Shard], folder: RunFolder, executor: Executor) -> Built:
    summaries = {shard.key: summary for shard in shards if (summary := read_summary(folder.shards / shard.file_name))}
    # The quick copies go last, where they fill the gaps.
    missing = sorted(
        (shard for shard in shards if shard.key not in summaries), key=lambda shard: not shard.branch.steps
    )
    if summaries:
        say(f"Reusing {len(summaries):,} of {plural(len(shards), 'shard')}.")
    tasks = {
        Task(
            partial(build_shard, shard, folder.shards.resolve()),
            gpu=float(shard.settings.device != "cpu"),
            isolated=shard.branch.isolated,
        ): shard
        for shard in missing
    }
    with progress("Building", sum(shard.size for shard in missing)) as advance:
        for task, summary in executor.map(list(tasks)):
            summaries[tasks[task].key] = summary
            advance(tasks[task].size)
    return [(shard, summaries[shard.key]) for shard in shards]


def _top_up(branch: Branch, built: Built, planner: Planner, folder: RunFolder, executor: Executor) -> Built:
    """`count` is exact, so each skipped output is replaced by the next in the branch's list."""
    extra: Built = []
    for _ in range(TOP_UPS):
        counts = _total(built + extra, "train", branch)
        tried, short = counts["rows"] + counts["skipped"], (branch.count or 1) - counts["rows"]
        if short <= 0:
            return extra
        if not branch.count or (not counts["rows"] and tried >= len(planner.source.splits["train"])):
            break
        extra += _complete(planner.outputs(branch, tried, tried + short), folder, executor)
    reason = next(each["reason"] for shard, summary in built if shard.branch is branch for each in summary.skipped)
    raise UserError(
        f"{planner.recipe.document.locate(('branches', branch.name))}: only {counts['rows']:,} of {tried:,} outputs "
        f"could be made: {reason}"
    )


def _total(built: Built, split: str, branch: Branch | None = None) -> dict[str, int]:
    total: Counter[str] = Counter()
    for shard, summary in built:
        if shard.split == split and (branch is None or shard.branch is branch):
            total.update(summary.counts)
    return {name: total[name] for name in COUNTS}

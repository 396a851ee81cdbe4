"""A run's stages before it starts: what is cached, and how long the rest should take."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from augforge.data.footage import describe_left_out
from augforge.data.records import Record
from augforge.engine.fit import Fitter
from augforge.engine.folder import RunFolder, read_manifest
from augforge.engine.plan import UNCHANGED
from augforge.engine.run import StoredRun
from augforge.engine.shard import Shard
from augforge.engine.workloads import expected_rows, output_seconds, workload_of
from augforge.errors import UserError, plural
from augforge.evaluation.scoring import is_scored
from augforge.execution.speed import slowness
from augforge.progress import rough_time
from augforge.recipe.document import dotted
from augforge.recipe.steps import Branch

State = Literal["to do", "cached", "left out", "on a GPU", "done"]


@dataclass(frozen=True)
class Stage:
    """`seconds` is what is left of it on this machine, or None if that is not known."""

    kind: Literal["fit", "build", "check"]
    name: str
    detail: str
    state: State
    seconds: float | None = 0
    step: str = ""  # a fit's place in the recipe

    @property
    def time(self) -> str:
        if self.state not in ("to do", "on a GPU"):
            return self.state
        if self.seconds is None:
            return "unknown" + (" on a GPU" if self.state == "on a GPU" else "")
        return rough_time(self.seconds)


@dataclass(frozen=True)
class RunPlan:
    """`findings` are sentences about the data: its size, and its leaks."""

    name: str
    quick: bool
    cores: int
    findings: Sequence[str]
    stages: Sequence[Stage]

    def seconds(self, *kinds: str) -> float:
        """Of the stages whose time is known. Fits run side by side, the longest first, and shards fill the gaps."""
        known = {
            kind: [each.seconds or 0 for each in self.stages if each.kind == kind and kind in (kinds or [kind])]
            for kind in ("fit", "build", "check")
        }
        busy = [0.0] * self.cores
        for seconds in sorted(known["fit"], reverse=True):
            heapq.heapreplace(busy, busy[0] + seconds)
        return max(*busy, sum(busy) / self.cores + sum(known["build"])) + sum(known["check"])

    @property
    def total(self) -> str:
        if not (left := [each for each in self.stages if each.state in ("to do", "on a GPU")]):
            return "Everything is cached."
        unknown = sum(each.seconds is None for each in left)
        if unknown == len(left):
            return "Its time is unknown."
        beside = f", and {plural(unknown, 'stage')} of unknown length" if unknown else ""
        return f"In all: about {rough_time(self.seconds())} on {plural(self.cores, 'core')}{beside}."

    def __str__(self) -> str:
        rows = [(each.kind, each.name, each.detail, each.time) for each in self.stages]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = [
            "  " + "  ".join([*map(str.ljust, row[:-1], widths[:-1], strict=True), row[-1].rjust(widths[-1])])
            for row in rows
        ]
        title = f"The plan for {self.name}{', with --quick' if self.quick else ''}:"
        return "\n".join([*self.findings, title, *table, self.total])


def plan_run(fitter: Fitter, folder: RunFolder, left_out: Mapping[str, str] | None) -> RunPlan:
    """`left_out` is None where no check is to run."""
    recipe = fitter.recipe
    rows = expected_rows(recipe.branches, fitter.sources.by_branch())
    stages = [*_fits(fitter), *_builds(fitter, folder, rows)]
    if left_out is not None:
        earlier = _unchanged_run(fitter, folder) if all(each.state == "cached" for each in stages) else None
        stages += _checks(fitter, rows, left_out, earlier)
    return RunPlan(recipe.name, recipe.quick, fitter.executor.cores, list(_findings(fitter)), stages)


def _findings(fitter: Fitter) -> Iterator[str]:
    counts = fitter.source.counts()
    sizes = ", ".join(f"{plural(each['sources'], 'image')} in {split}" for split, each in counts.items())
    yield f"{fitter.source.name}: {sizes}."
    for split, each in counts.items():
        if each["leaked"]:
            leaked = f"{each['leaked']:,} of {each['sources']:,}"
            yield f"Leaks: {leaked} in {split} have a near-duplicate that a model learns from. Checks leave them out."
    if len(counts) > 1 and not any(each["leaked"] for each in counts.values()):
        yield "Leaks: none found."
    for branch in fitter.recipe.branches:
        if left_out := describe_left_out(fitter.sources.left_out(branch)):
            yield f"The branch {branch.name} leaves out {left_out}."


def _to_do(stage: Stage, seconds: float | None, on_gpu: bool) -> Stage:
    """Plugins estimate for a CPU."""
    if on_gpu:
        return replace(stage, state="on a GPU", seconds=None)
    return replace(stage, state="to do", seconds=None if seconds is None else seconds * slowness())


def _fits(fitter: Fitter) -> Iterator[Stage]:
    missing = fitter.missing()
    for branch in fitter.recipe.branches:
        for step in (step for step in branch.steps if step.learns):
            stage = Stage("fit", branch.name, step.fit_activity, "cached", step=dotted(step.at))
            if step.at in missing:
                stage = _to_do(stage, missing[step.at], fitter.device != "cpu" and step.build().fit_uses_device())
            yield stage


def _builds(fitter: Fitter, folder: RunFolder, rows: Mapping[str, int]) -> Iterator[Stage]:
    source, cores, starts = fitter.source, fitter.executor.cores, fitter.sources.by_branch()
    stored = _stored_shards(fitter, folder, rows)

    def stage(name: str, branch: Branch, count: int, shards: Sequence[Shard], pool: Sequence[Record]) -> Stage:
        cached = sum(shard.size for shard in shards)
        detail = plural(count, "image") + (f", {cached:,} cached" if 0 < cached < count else "")
        whole = Stage("build", name, detail, "cached")
        if cached >= count:
            return whole
        each = output_seconds(branch, workload_of(pool, len(source.classes)))
        seconds = None if each is None else each * (count - cached) / cores
        return _to_do(whole, seconds, fitter.device != "cpu" and branch.uses_device)

    for branch in fitter.recipe.branches:
        own = [shard for shard in stored if shard.split == "train" and shard.branch.name == branch.name]
        count = sum(shard.size for shard in own) if branch.share and own else rows[branch.name]
        yield stage(branch.name, branch, count, own, starts[branch.name])
    for split, records in source.splits.items():
        if split != "train":
            yield stage(split, UNCHANGED, len(records), [each for each in stored if each.split == split], records)


def _stored_shards(fitter: Fitter, folder: RunFolder, rows: Mapping[str, int]) -> list[Shard]:
    """Those of the plan that the folder holds. A branch with a `share` has all of them, or counts as new."""
    if not (names := folder.shard_names()):
        return []
    planner = fitter.planner()
    stored = [shard for shard in planner.plan() if shard.file_name in names]
    last = (read_manifest(folder.path) or {}).get("branches", {})
    for branch in (branch for branch in planner.recipe.branches if branch.share and branch.name in last):
        same_recipe = _unchanged_run(fitter, folder)  # its size then follows from the same rows as last time
        shards = planner.outputs(branch, 0, last[branch.name]["rows"] if same_recipe else rows[branch.name])
        stored += shards if all(shard.file_name in names for shard in shards) else []
    return stored


def _unchanged_run(fitter: Fitter, folder: RunFolder) -> StoredRun | None:
    """The folder's run, if it was made by the same branches."""
    try:
        earlier = StoredRun(folder.path)
    except UserError:
        return None
    return earlier if earlier.manifest["recipe"]["branches"] == fitter.recipe.resolved()["branches"] else None


def _checks(
    fitter: Fitter, rows: Mapping[str, int], left_out: Mapping[str, str], earlier: StoredRun | None
) -> Iterator[Stage]:
    source, executor = fitter.source, fitter.executor
    held_out = {split: count for split, count in fitter.outline().splits.items() if split != "train"}
    for check in fitter.recipe.checks:
        changes = ", ".join(f"{key} {value}" for key, value in check.quick_changes().items())
        stage = Stage("check", check.name, changes, "left out" if check.name in left_out else "cached")
        if check.name not in left_out and not (earlier and is_scored(check, earlier, executor)):
            workload = workload_of(fitter.training, len(source.classes), executor.cores)
            seconds = check.build().score_seconds(replace(workload, branches=rows, held_out=held_out))
            stage = _to_do(stage, seconds, seconds is not None and executor.device != "cpu")
        yield stage

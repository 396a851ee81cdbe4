"""Make the shards that a run's folder lacks: some on the cores that fits leave free, and then the rest."""

from collections import deque
from functools import partial

from augforge.engine.fit import Fitter
from augforge.engine.folder import RunFolder
from augforge.engine.shard import Shard, ShardSummary, build_shard, read_summary
from augforge.errors import plural
from augforge.execution.executor import Task
from augforge.progress import progress, say

Built = list[tuple[Shard, ShardSummary]]


class ShardBuilder:
    def __init__(self, fitter: Fitter, folder: RunFolder) -> None:
        self.fitter, self.folder = fitter, folder
        self.spare: deque[Shard] = deque()
        self.made_early: set[str] = set()
        self.ready: set[str] | None = None  # the branches that `spare` was planned for
        folder.adopt_shards()

    def spare_task(self) -> Task | None:
        """The next missing shard that waits for no fit, and takes no GPU from one."""
        if (ready := {branch.name for branch in self.fitter.ready_branches()}) != self.ready:
            self.ready, stored = ready, self.folder.shard_names()
            self.spare = deque(
                shard
                for shard in self.fitter.planner().plan()
                if shard.split != "train" or shard.branch.name in ready
                if shard.settings.device == "cpu" and shard.key not in self.made_early and shard.file_name not in stored
            )
        if not self.spare:
            return None
        self.made_early.add((shard := self.spare.popleft()).key)
        return self._task(shard)

    def complete(self, shards: list[Shard]) -> Built:
        paths = {shard.key: self.folder.shards / shard.file_name for shard in shards}
        summaries = {key: summary for key, path in paths.items() if (summary := read_summary(path))}
        # The quick copies go last, where they fill the gaps.
        missing = sorted(
            (shard for shard in shards if shard.key not in summaries), key=lambda shard: not shard.branch.steps
        )
        if reused := summaries.keys() - self.made_early:
            say(f"Reusing {len(reused):,} of {plural(len(shards), 'shard')}.")
        tasks = {self._task(shard): shard for shard in missing}
        with progress("Building the dataset", sum(shard.size for shard in missing)) as advance:
            for task, summary in self.fitter.executor.map(list(tasks)):
                summaries[tasks[task].key] = summary
                advance(tasks[task].size)
        return [(shard, summaries[shard.key]) for shard in shards]

    def _task(self, shard: Shard) -> Task:
        return Task(
            partial(build_shard, shard, self.folder.shards.resolve()),
            gpu=float(shard.settings.device != "cpu"),
            isolated=shard.branch.isolated,
        )

"""Give each trainable step its fit. Fits that do not depend on each other run side by side."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from augforge.data.records import Record, Source, skeleton_of
from augforge.data.unlabelled import outside_images
from augforge.engine.branch_sources import BranchSources
from augforge.engine.calling import ready
from augforge.engine.fit_folder import adopt_fit, content_of, kept_fit, seen_by
from augforge.engine.fit_task import Fit, blaming
from augforge.engine.image_sets import ImageSets
from augforge.engine.mixing import with_others
from augforge.engine.plan import Planner, settings_for
from augforge.engine.reviewed_source import NOT_REVIEWED, Reviewed
from augforge.engine.workloads import workload_of
from augforge.errors import MissingExtra, OptionError, Place, suggest
from augforge.execution.cached import CacheEntry, into_cache
from augforge.execution.executor import Executor, Task
from augforge.interfaces.outline import Outline
from augforge.interfaces.training import ImageSet
from augforge.progress import say
from augforge.recipe.load import Recipe
from augforge.recipe.steps import Branch, Step

WORTH_A_WORKER_S = 10  # a shorter fit is over by the time that another process has started


class Fitter:
    """Making one finds all that the steps need, so that nothing is refused after a long fit.

    `kept` is a run's own folder of fits. `held_out` are the images to be scored, where the source lacks them.
    """

    def __init__(
        self,
        recipe: Recipe,
        source: Source,
        executor: Executor,
        kept: Path | None = None,
        held_out: Sequence[Record] = (),
        reviewed: Reviewed = NOT_REVIEWED,
    ) -> None:
        self.recipe, self.source, self.executor, self.kept = recipe, source, executor, kept
        self.reviewed = reviewed
        self.sources = BranchSources(recipe, source, held_out, reviewed.frames)
        self.training = self.sources.training
        self.trusted = [record for record in self.training if record not in reviewed.rejected]
        self.recipe = replace(
            recipe, branches=tuple(with_others(b, self.trusted, recipe.seed) for b in recipe.branches)
        )
        self.outside: dict[ImageSet, Source] = {}
        self.done: dict[Place, Step] = {}  # the steps that have their fits
        self._entries: dict[Place, CacheEntry] = {}
        self._planner: Planner | None = None  # it lasts until another step gets its fit
        # Asking for the device loads torch, which a recipe without such a step is spared.
        on_device = any(
            step.plugin.uses_device or (step.learns and step.build().fit_uses_device()) for step in recipe.steps
        )
        self.device = executor.device if on_device else "cpu"
        self._refuse_unpaired_mirrors()
        self._prepare()

    @cached_property
    def beyond_training(self) -> list[Record]:
        """What the fits see beside the training split: other image sets, and the data of earlier fits."""
        earlier = [step.fit for step in self.done.values() if step.fit]
        training = {record.whole.digest for record in self.training}
        outside = [
            record for each in self.outside.values() for record in each.records() if record.digest not in training
        ]
        return [*(replace(each, id="") for each in outside), *seen_by(earlier, self.training)]

    def outline(self) -> Outline:
        source, names = self.source, [branch.name for branch in self.recipe.branches]
        return Outline.of(source.counts(), names, source.classes, source.has_boxes, source.has_labels)

    def _refuse_unpaired_mirrors(self) -> None:
        starts = self.sources.by_branch()
        for branch in self.recipe.branches:
            own = [] if branch.sampled else starts[branch.name]
            for step in branch.steps:
                # A step that learns may bring objects of the training split into any image.
                skeleton = skeleton_of(self.training if step.learns else own)
                if skeleton and step.p and step.build().mirrors():
                    with blaming(step, self.recipe.document, "prepare"):
                        skeleton.mirror_pairs()

    def _prepare(self) -> None:
        """A shipped recipe must work in any install, so it goes without a branch whose extra is missing."""
        for branch in self.recipe.branches:
            outside = dict(self.outside)
            if not all(self._prepare_step(step, branch) for step in branch.steps if step.learns):
                rest = tuple(each for each in self.recipe.branches if each is not branch)
                self.recipe, self.outside = replace(self.recipe, branches=rest), outside

    def _prepare_step(self, step: Step, branch: Branch) -> bool:
        with blaming(step, self.recipe.document, "prepare"):
            augmenter = ready(step, self.source.classes, self.device)
            try:
                augmenter.prepare(self.outline())
            except MissingExtra as error:
                if not (self.recipe.shipped and any(each.steps for each in self.recipe.branches if each is not branch)):
                    raise
                say(f'warning: the branch "{branch.name}" is left out, because of its step "{step.name}": {error}')
                return False
            if earlier := augmenter.earlier_fit():
                self._attach(step, adopt_fit(earlier, step.name))
            else:
                for wanted in augmenter.image_sets().values():
                    self._find(wanted, branch)
        return True

    def _find(self, wanted: ImageSet, asking: Branch) -> None:
        names = [branch.name for branch in self.recipe.branches]
        if not wanted.branch:
            if wanted not in self.outside:
                self.outside[wanted] = outside_images(wanted.path, wanted.limit, self.recipe.seed)
        elif wanted.branch not in names:
            raise OptionError(f'no branch "{wanted.branch}".{suggest(wanted.branch, names)}')
        elif names.index(wanted.branch) >= names.index(asking.name):
            raise OptionError(f'it can only learn from a branch above its own. Move "{wanted.branch}" up.')

    def missing(self) -> dict[Place, float | None]:
        """The steps whose fits are not cached, each with its seconds on the reference core, where its plugin says."""
        self._unstarted()
        return {
            step.at: self._seconds(step, branch)
            for branch in self.recipe.branches
            for step in branch.steps
            if step.learns and step.at not in self.done
        }

    def ready_branches(self) -> list[Branch]:
        """Those that have all their fits."""
        branches = map(self._with_fits, self.recipe.branches)
        return [each for each in branches if all(step.fit or not step.learns for step in each.steps)]

    def planner(self) -> Planner:
        """Only the shards of the branches that are ready are the final ones."""
        if not self._planner:
            self._planner = Planner(self._recipe_with_fits(), self.source, self.sources.by_branch(), self.device)
        return self._planner

    def leave_out(self, steps: Collection[Place]) -> list[str]:
        """Go without these steps' branches, and those that wait for their fits. Returns their names."""
        names: list[str] = []
        for branch in self.recipe.branches:
            unfitted = [step for step in branch.steps if step.learns and step.at not in self.done]
            needs = {each.branch for step in unfitted for each in step.build().image_sets().values()}
            if needs.intersection(names) or any(step.at in steps for step in unfitted):
                names.append(branch.name)
        rest = tuple(each for each in self.recipe.branches if each.name not in names)
        self.recipe, self._planner = replace(self.recipe, branches=rest), None
        return names

    def fitted(
        self, spare_work: Callable[[], Task | None] = lambda: None, ended: Callable[[Step], None] = lambda step: None
    ) -> Recipe:
        """The recipe with a `fit` on each step that learns. Each step goes to `ended` as it gets its own.

        The longest fits start first. A core that none of them can use takes short tasks from `spare_work`.
        """
        tasks: list[Task] = []
        running: dict[Task, list[Step]] = {}  # two steps may share one fit
        by_key: dict[str, Task] = {}
        spare: set[Task] = set()
        seconds, cores = self.missing(), self.executor.cores

        def start_fits() -> None:
            started = {step.at for steps in running.values() for step in steps}
            for step, entry in sorted(self._unstarted(started), key=lambda each: -(seconds[each[0].at] or 0)):
                if by_key.get(entry.key) not in running:
                    by_key[entry.key] = entry.task(self.executor)
                    tasks.append(by_key[entry.key])
                running.setdefault(by_key[entry.key], []).append(step)

        def fill_free_cores() -> None:
            if any((seconds[steps[0].at] or 0) >= WORTH_A_WORKER_S for steps in running.values()):
                while len(spare) + sum(each.reserves(cores) for each in running) < cores and (task := spare_work()):
                    spare.add(task)
                    tasks.append(task)

        start_fits()
        fill_free_cores()
        for task, filled in self.executor.map(tasks):
            spare.discard(task)
            if steps := running.pop(task, []):
                for step in steps:
                    self._load(step, into_cache("fits", filled))
                    ended(self.done[step.at])
                start_fits()
            fill_free_cores()
        return self._recipe_with_fits()

    def _recipe_with_fits(self) -> Recipe:
        return replace(self.recipe, branches=tuple(map(self._with_fits, self.recipe.branches)))

    def _unstarted(self, started: Collection[Place] = ()) -> list[tuple[Step, CacheEntry]]:
        """The fits that could start now. Cached ones are loaded, in one pass: a step depends only on those above it."""
        found = []
        for branch in self.recipe.branches:
            for index, step in enumerate(branch.steps):
                if step.at in self.done or step.at in started or not step.learns:
                    continue
                fit = self._fit_of(step, replace(branch, steps=branch.steps[:index]))
                if any(each.learns and not each.fit for each in fit.upstream):
                    continue
                if step.at not in self._entries:
                    self._entries[step.at] = self._entry(fit)
                entry = self._entries[step.at]
                if self.kept and (own := kept_fit(self.kept, entry.key)):
                    self._load(step, own.resolve())
                elif entry.is_cached:
                    self._load(step, entry.folder)
                else:
                    found.append((step, entry))
        return found

    def _seconds(self, step: Step, branch: Branch) -> float | None:
        augmenter, sets = step.build(), self._fit_of(step, Branch(branch.name)).sets
        sizes = {name: sets.size(each) for name, each in augmenter.image_sets().items()}
        learnt_from = [record for record in sets.training if record.annotated or not step.detectors]
        workload = workload_of(learnt_from, len(self.source.classes), self.executor.cores)
        with blaming(step, self.recipe.document, "estimate its time"):
            seconds: float | None = augmenter.fit_seconds(replace(workload, image_sets=sizes))
        return seconds

    def _fit_of(self, step: Step, before: Branch) -> Fit:
        wanted = step.build().image_sets().values()
        outside = {each: self.outside[each].records() for each in wanted if not each.branch}
        names = {each.branch for each in wanted}
        branches = {each.name: self._with_fits(each) for each in self.recipe.branches if each.name in names}
        before = self._with_fits(before) if step.plugin.inputs_wanted else Branch(before.name)
        settings = settings_for(self.recipe, self.source, self.device)
        starts = self.sources.by_branch()
        own = {each.name: starts[each.name] for each in (before, *branches.values()) if each.source or each.share}
        # A rejected image's labels are not to be trusted. Its pixels are no reason to train a GAN again.
        training = self.trusted if step.build().reads_labels() else self.training
        return Fit(step, before, ImageSets(training, settings, outside, branches, own), self.recipe.document)

    def _entry(self, fit: Fit) -> CacheEntry:
        dependencies = fit.dependencies()
        key, step = dependencies["key"], fit.step
        on_device = step.build().fit_uses_device() or any(each.plugin.uses_device for each in fit.upstream)
        processes = min(step.build().fit_processes(), self.executor.cores // self.executor.training_cores)
        return CacheEntry(
            key,
            partial(fit.fill, dependencies, processes, self.executor.folder("fitting") / key),
            "fits",
            cores=self.executor.training_cores,
            gpu=float(on_device),
            isolated=any(each.plugin.isolated for each in (step, *fit.upstream)),
            processes=processes,
        )

    def _with_fits(self, branch: Branch) -> Branch:
        return replace(branch, steps=tuple(self.done.get(step.at, step) for step in branch.steps))

    def _load(self, step: Step, fit: Path) -> None:
        with blaming(step, self.recipe.document, "load its fit"):
            self._attach(step, fit)

    def _attach(self, step: Step, fit: Path) -> None:
        step = replace(step, fit=self.executor.share(fit), fit_content=content_of(fit))
        if not step.plugin.isolated:  # loaded once here, so that a refusal names its place in the recipe
            ready(step, self.source.classes, "cpu")
        self.done[step.at], self._planner = step, None

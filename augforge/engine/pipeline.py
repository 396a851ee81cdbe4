"""Apply a branch's steps to sources, drawing again until the steps and the box policy accept the result."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from augforge.batching import Batcher, lacks_memory, prefetch
from augforge.data.records import Record
from augforge.engine.box_filter import FilterResult, filter_boxes
from augforge.engine.calling import call, call_deferred, ready
from augforge.engine.mixing import Others
from augforge.errors import AugforgeError, UserError, storage_trouble
from augforge.geometry.keypoints import UnknownFlipPairs
from augforge.images import decode
from augforge.interfaces.augmenter import DeferredTransform, Sampler, Transform
from augforge.interfaces.draw import GENTLER, Draw
from augforge.recipe.document import dotted
from augforge.recipe.schema import BoxPolicy
from augforge.recipe.steps import Branch, Step
from augforge.sample import Sample
from augforge.seeds import derive_seed

# Small batches stay in a CPU's cache; a GPU wants large ones.
CPU_BATCH_PIXELS = 1_000_000
GPU_BATCH_PIXELS = 16_000_000
# Image kernels push Python out of the processor's caches, so many outputs are drawn before any is rendered.
DEFERRED_BATCH_PIXELS = 6_000_000
# A sampler's outputs are copies of this. Its size only sets how many share a batch.
NO_SOURCE = Record("", "", "", 256, 256, None, None)
LOST_BOXES = f"every draw lost all boxes, or left a visible object without one. {GENTLER}"
BLANK = Sample(np.zeros((1, 1, 3), np.uint8))


@dataclass(frozen=True)
class Settings:
    seed: int
    classes: tuple[str, ...]
    boxes: BoxPolicy
    skip_errors: bool = False
    device: str = "cpu"


@dataclass(slots=True, eq=False)
class Output:
    """One copy of one source. In the end it has the boxes that the policy `kept`, or a `failure` that says why not."""

    record: Record
    copy: int
    data: bytes
    source: Sample
    sample: Sample
    trace: list[dict[str, Any]] = field(default_factory=list)
    parents: list[str] = field(default_factory=list)  # beside its source
    attempt: int = 0
    kept: FilterResult | None = None
    failure: str | None = None
    rejection: str | None = None  # of this attempt, by a step
    rejections: int = 0
    render: Callable[[], Sample] | None = None  # until it is called, `sample` has no pixels

    @property
    def untouched(self) -> bool:
        before, after = self.source.image, self.sample.image
        middle = len(before) // 2  # one row decides it for nearly every output
        return (
            bool(self.data)
            and before.shape == after.shape
            and np.array_equal(before[middle], after[middle])
            and np.array_equal(before, after)
        )


class Pipeline:
    def __init__(self, branch: Branch, settings: Settings) -> None:
        self.branch, self.settings = branch, settings
        self.augmenters = [ready(step, settings.classes, settings.device) for step in branch.steps]
        batch_pixels = CPU_BATCH_PIXELS if settings.device == "cpu" else GPU_BATCH_PIXELS
        self.only_defers = len(self.augmenters) == 1 and isinstance(self.augmenters[0], DeferredTransform)
        self.batch_pixels = batch_pixels if branch.uses_device else DEFERRED_BATCH_PIXELS * self.only_defers
        self.batchers = [Batcher() for _ in branch.steps]
        self.others = [Others(step.others) if step.plugin.mixes else None for step in branch.steps]

    def depth(self, work: Sequence[tuple[Record, range]]) -> int:
        """How many images to decode or encode while a GPU works: a batch. On a CPU, the cores are busy already."""
        if self.settings.device == "cpu" or not (self.branch.uses_device and work):
            return 0
        return 1 + self.batch_pixels // max(record.width * record.height for record, _ in work)

    def run(self, work: Sequence[tuple[Record, range]]) -> Iterator[Output]:
        """Outputs in order. Each source is decoded once, and only a batch or two are in memory."""
        batch: list[Output] = []
        pixels = 0
        sources = prefetch(self._source, (record for record, _ in work), self.depth(work))
        for (record, copies), (data, source) in zip(work, sources, strict=True):
            for copy in copies:
                batch.append(Output(record, copy, data, source, source))
                pixels += record.width * record.height
                if pixels >= self.batch_pixels:
                    yield from self._finish(batch)
                    batch, pixels = [], 0
        yield from self._finish(batch)

    def run_on(self, sample: Sample, copy: int) -> Output:
        """For a source that is decoded already. Its name stands for its record's."""
        (output,) = self._finish([Output(Record(sample.name, "", "", 0, 0, None, None), copy, b"", sample, sample)])
        if np.may_share_memory(output.sample.image, sample.image):  # the caller may change it
            output.sample = output.sample.copy()
        return output

    def _source(self, record: Record) -> tuple[bytes, Sample]:
        if self.branch.sampled:
            return b"", BLANK
        return (data := record.read()), Sample(decode(data), boxes=record.boxes, label=record.label)

    def _finish(self, batch: list[Output]) -> Iterator[Output]:
        self._draw_until_kept(batch)
        while batch:  # it lets go of each, so that the next can have its memory
            output = batch.pop(0)
            if output.kept and output.render:
                try:
                    output.sample, output.render = output.render(), None
                except Exception as error:
                    output.kept = None
                    self._fail(self.branch.steps[-1], output, error)
            yield output

    def _draw_until_kept(self, batch: list[Output]) -> None:
        pending = batch
        for attempt in range(self.settings.boxes.attempts):
            for output in pending:
                # A copy, so that a step that works in place harms no other output.
                source, output.render = output.source, None
                output.sample = (
                    source.with_boxes(source.boxes and source.boxes.copy()) if self.only_defers else source.copy()
                )
                output.attempt, output.trace, output.parents, output.rejection = attempt, [], [], None
            for index in range(len(self.augmenters)):
                self._step(index, [output for output in pending if not (output.failure or output.rejection)])
            pending = [output for output in pending if not output.failure]
            for output in pending:
                if output.rejection:
                    output.rejections += 1
                else:
                    output.kept = filter_boxes(output.source.boxes, output.sample.boxes, self.settings.boxes)
            if not (pending := [output for output in pending if not output.kept]):
                break
        for output in pending:
            output.failure = output.rejection or LOST_BOXES

    def _seed(self, index: int, output: Output) -> int | None:
        """None where the step's `p` passes this output by."""
        names = self.settings.seed, self.branch.name, output.record.id, output.copy, index, output.attempt
        chance = self.branch.steps[index].p
        if chance < 1 and derive_seed(*names, "p") / 2**63 >= chance:
            return None
        return derive_seed(*names)

    def _step(self, index: int, outputs: list[Output]) -> None:
        groups = defaultdict(list)
        batched = not isinstance(self.augmenters[index], Transform)
        for output in outputs:
            if (seed := self._seed(index, output)) is not None:
                groups[output.sample.image.shape if batched else id(output)].append((output, seed))
        for group in groups.values():
            self._apply(index, group)

    def _apply(self, index: int, group: list[tuple[Output, int]]) -> None:
        step, augmenter, others = self.branch.steps[index], self.augmenters[index], self.others[index]

        def drawn(part: Sequence[tuple[Output, int]]) -> Iterator[tuple[Sample, Draw]]:
            # A batch may be tried again, so it gets draws and boxes of its own.
            samples = [output.sample for output, _ in part]
            draws = [Draw(seed, partial(others.choose, output.record.id) if others else None) for output, seed in part]
            if isinstance(augmenter, DeferredTransform) and augmenter is self.augmenters[-1]:
                result, part[0][0].render = call_deferred(augmenter, samples[0], draws[0])
                return zip([result], draws, strict=True)
            if len(part) > 1:
                samples = [each.with_boxes(each.boxes and each.boxes.copy()) for each in samples]
            return zip(call(augmenter, samples, draws), draws, strict=True)

        try:
            results = list(self.batchers[index].map(drawn, group))
        except Exception as error:
            if len(group) == 1:
                self._fail(step, group[0][0], error)
            else:  # one at a time, to name the image
                for each in group:
                    self._apply(index, [each])
            return
        for (output, _), (result, draw) in zip(group, results, strict=True):
            output.sample = result
            output.rejection = draw.rejection and f"{step.name} rejected it: {draw.rejection}"
            if isinstance(augmenter, Sampler):  # the policy compares the end result with this
                output.source = result.with_boxes(result.boxes and result.boxes.copy())
            output.trace.append({"step": step.name, "drawn": draw.drawn})
            output.parents += draw.parents

    def _fail(self, step: Step, output: Output, error: Exception) -> None:
        cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        output.failure = f"{dotted(step.at)} failed on {output.record.id or f'output {output.copy}'}: {cause}"
        # The machine's faults are never skipped, or a finished shard would keep them.
        machine = lacks_memory(error) or isinstance(error, BrokenExecutor) or storage_trouble(error)
        if machine or isinstance(error, UnknownFlipPairs) or not self.settings.skip_errors:
            if isinstance(error, UserError):
                raise UserError(output.failure) from error
            raise AugforgeError(f"{output.failure}\n--debug shows where.") from error

"""Expand a recipe into shards, each named by all that its bytes depend on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import repeat

import cv2
import numpy as np
import PIL

from augforge.boxes import OPTIONAL_FIELDS
from augforge.code_digest import module_digest
from augforge.data.records import Record, Source
from augforge.engine.pipeline import NO_SOURCE, Settings
from augforge.engine.shard import Shard, Work
from augforge.engine.table import SOURCES, Layout
from augforge.interfaces.draw import OUTSIDE
from augforge.recipe.load import Recipe
from augforge.recipe.steps import Branch, Step
from augforge.seeds import derive_seed, fingerprint
from augforge.version import __version__

# A shard is about a second's work: little is lost to a kill, and workers finish together.
SHARD_OUTPUTS = 256
SHARD_PIXELS = 200_000_000
PLAIN_SHARD_FACTOR = 4  # copying is far quicker than augmenting
MODEL_SHARD_FACTOR = 1 / 8  # a teacher takes up to a second a frame
UNCHANGED = Branch("original")
# Kept for review: outside frames as they came, and a model's boxes on the frames that other steps go on to change.
FOOTAGE, PROPOSALS = "footage", "proposals"


def frames_of(split: str) -> str:
    """Where a tiled run keeps a split's whole frames, for its checks."""
    return f"frames-{split}"


def labels_by_model(step: Step) -> bool:
    return "scores" in step.plugin.adds_fields


def library_versions() -> dict[str, str]:
    return {"augforge": __version__, "numpy": np.__version__, "opencv": cv2.__version__, "pillow": PIL.__version__}


def settings_for(recipe: Recipe, source: Source, device: str) -> Settings:
    return Settings(recipe.seed, tuple(source.classes), recipe.boxes, recipe.on_error == "skip", device)


class Planner:
    """`starts` are the images that each branch starts from, by its name."""

    def __init__(self, recipe: Recipe, source: Source, starts: Mapping[str, list[Record]], device: str) -> None:
        self.recipe, self.source, self.starts = recipe, source, starts
        labelled = source.has_labels or any(branch.sampled for branch in recipe.branches)  # as an object crop is
        present = {field for record in source.records() if record.boxes for field in record.boxes.columns()}
        present |= {field for step in recipe.steps for field in step.plugin.adds_fields}
        self.layout = Layout(
            tuple(source.classes), labelled, tuple(each for each in OPTIONAL_FIELDS if each in present)
        )
        self.settings = settings_for(recipe, source, device)
        # A branch that is just the training split saves storing that twice.
        self.original = next((each for each in recipe.branches if each == Branch(each.name)), None)

    def plan(self) -> list[Shard]:
        """All but the branches with a `share`, whose size follows from the others' rows."""
        return list(self._planned)

    @cached_property
    def _planned(self) -> list[Shard]:
        shards = [
            shard
            for branch in self.recipe.branches
            if not branch.share
            for shard in self.outputs(branch, 0, branch.count or branch.copies * len(self.starts[branch.name]))
        ]
        for split, records in self.source.splits.items():
            if split != "train" or not self.original:
                work = zip(records, repeat(range(1)))
                shards += self._shards(SOURCES if split == "train" else split, UNCHANGED, work)
        for split, frames in self.source.frames.items():
            shards += self._shards(frames_of(split), UNCHANGED, zip(frames, repeat(range(1))))
        return shards

    def for_review(self) -> list[Shard]:
        """A person reviews a frame as it came, which the dataset may hold only painted, or moved by other steps."""
        shards: list[Shard] = []
        outside: dict[str, Record] = {}
        for branch in self.recipe.branches:
            if branch.sampled or not (labeller := next(filter(labels_by_model, branch.steps), None)):
                continue
            frames = [record for record in self.starts[branch.name] if not record.annotated]
            outside |= {record.id: record for record in frames if record.id.startswith(OUTSIDE)}
            if len(branch.steps) > 1:
                alone = replace(branch, steps=(replace(labeller, p=1),))
                shards += self._shards(PROPOSALS, alone, zip(frames, repeat(range(1))))
        return [*shards, *self._shards(FOOTAGE, UNCHANGED, zip(outside.values(), repeat(range(1))))]

    def outputs(self, branch: Branch, start: int, stop: int) -> list[Shard]:
        """A stretch of the branch's endless list: every source's first copy in a seeded order, then its second, ..."""
        if branch.sampled:
            starts = range(start, stop, SHARD_OUTPUTS)
            stretches = [(NO_SOURCE, range(each, min(each + SHARD_OUTPUTS, stop))) for each in starts]
            return list(self._shards("train", branch, stretches))
        records = self.starts[branch.name]
        if not (count := len(records)):  # all its frames have been reviewed
            return []
        turns: Sequence[int] = range(count)
        if start % count or stop % count:
            turns = np.argsort(
                np.argsort([derive_seed(self.recipe.seed, branch.name, each.id) for each in records])
            ).tolist()
        stretch = cache(range)  # there are at most three, for a million records to share
        work = (
            (record, stretch(-((turn - start) // count), -((turn - stop) // count)))
            for record, turn in zip(records, turns, strict=True)
        )
        return list(self._shards("train", branch, work))

    def _shards(self, split: str, branch: Branch, work: Iterable[Work]) -> Iterator[Shard]:
        settings = self.settings if branch.uses_device else replace(self.settings, device="cpu")
        identity: list[object] = [module_digest(Shard.__module__), library_versions()]
        identity += [self.layout.schema_json(), split, branch.name]
        if branch.steps:
            identity += [step.identity() for step in branch.steps]
            identity += [settings.seed, settings.boxes.model_dump(), settings.skip_errors]
            identity += [settings.device, self.recipe.images.model_dump()]
        for part in _cut(work, _shard_factor(branch)):
            key = fingerprint(identity, [(record.content(), copies.start, copies.stop) for record, copies in part])
            yield Shard(key, split, branch, part, self.layout, settings, self.recipe.images)


def _shard_factor(branch: Branch) -> float:
    if any(map(labels_by_model, branch.steps)):
        return MODEL_SHARD_FACTOR
    return 1 if branch.steps else PLAIN_SHARD_FACTOR


def _cut(work: Iterable[Work], factor: float) -> Iterator[tuple[Work, ...]]:
    part: list[Work] = []
    load = 0.0
    for record, copies in work:
        cost = max(1 / SHARD_OUTPUTS, record.width * record.height / SHARD_PIXELS)
        most = max(1, int(factor / cost))  # a source with more copies than a shard holds spans several
        for start in range(0, len(copies), most):
            part.append((record, some := copies if len(copies) <= most else copies[start : start + most]))
            load += len(some) * cost
            if load >= factor:
                yield tuple(part)
                part, load = [], 0.0
    if part:
        yield tuple(part)

"""The time and memory of planning a million outputs, from few sources and from a million. No image is read."""

import time

import psutil
from measure import HERE

from augforge.boxes import Boxes
from augforge.data.problems import Problems
from augforge.data.records import Record, Source
from augforge.engine.plan import Planner
from augforge.recipe.load import load_recipe
from augforge.seeds import digest

MILLION = 1_000_000
recipe = load_recipe(
    HERE / "classical.yaml", ["branches.classical.copies=null", f"branches.classical.count={MILLION}"], "demo"
)


def record(index):
    name = f"train/images/{index:07}.jpg"
    return Record(name, f"/data/{name}", digest(name.encode()), 416, 416, Boxes([[8, 8, 64, 64]], [0]), None)


def megabytes():
    return psutil.Process().memory_info().rss / 1e6


for count in (1886, MILLION):
    source = Source("made up", "", ["plastic"], {"train": list(map(record, range(count)))}, Problems())
    before, start = megabytes(), time.perf_counter()
    starts = {branch.name: source.splits["train"] for branch in recipe.branches}
    shards = Planner(recipe, source, starts, "cpu").plan()
    seconds, added = time.perf_counter() - start, megabytes() - before
    print(f"{count:,} sources: {len(shards):,} shards in {seconds:.1f} s, adding {added:,.0f} MB to {before:,.0f}")

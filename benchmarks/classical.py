"""Four classical copies of DeepTrash's training split, whole process, against three scripts; and reruns.

All get the same unpacked folder, two workers and a cold cache.
"""

from pathlib import Path

from measure import HERE, alternate, beside_deeptrash, clear, measure, row, run, script

RECIPE = HERE / "classical.yaml"
SMALL_BRANCH = "branches.flipped={{count: 200, steps: [{{albumentations: {{transforms: [{}]}}}}]}}"


def one_round():
    for name in ("pool", "map", "codec"):
        clear("out", "cache")
        yield name, measure(script(name, "deeptrash", "out"))
    clear("out", "cache")
    yield "first", measure(run(RECIPE))
    yield "again", measure(run(RECIPE))
    measure(run(RECIPE, SMALL_BRANCH.format("HorizontalFlip")))
    before = shards()
    yield "changed", measure(run(RECIPE, SMALL_BRANCH.format("VerticalFlip")))
    assert len(shards() - before) == 1, "more than the changed branch was built"


def shards():
    return {(path.name, path.stat().st_mtime_ns) for path in Path("out").glob("*/**/*.parquet")}


with beside_deeptrash():
    taken = alternate(one_round)

row("four classical copies", taken["first"], "a `multiprocessing.Pool` script", taken["pool"], 1.3)
row("the same", taken["first"], "`datasets.map(num_proc=2)`", taken["map"], 1.6)
row("the same", taken["first"], "decoding and encoding alone", taken["codec"])
row("its rerun, with nothing changed", taken["again"], "the first run", taken["first"], 10)
row("its rerun, with a branch of 200 changed", taken["changed"], "the first run", taken["first"])

"""What polygons cost beside boxes, in processor time, so that another job on the machine changes it little."""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import HERE, Measured, alternate, dataset, row

import augforge


def timed(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return Measured(time.process_time() - start)


def classical(data):
    shutil.rmtree(out := data.with_name("out"), ignore_errors=True)
    augforge.run(HERE / "classical.yaml", data=str(data), out=out, workers=1, checks=False)


def as_boxes(polygons, folder):
    """The same dataset, with each polygon's box in its place."""
    for path in Path(shutil.copytree(polygons, folder)).glob("**/labels/*.txt"):
        rows = [line.split() for line in path.read_text().splitlines() if line.strip()]
        shapes = [(label, np.array(values, float).reshape(-1, 2)) for label, *values in rows]
        boxes = [(label, *(each.min(axis=0) + each.max(axis=0)) / 2, *np.ptp(each, axis=0)) for label, each in shapes]
        path.write_text("".join(" ".join(map(str, box)) + "\n" for box in boxes))
    return folder


with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    shutil.unpack_archive(dataset("trashbags-polygons"), scratch / "polygons")
    sets = {"polygons": scratch / "polygons", "boxes": as_boxes(scratch / "polygons", scratch / "boxes")}
    classical(sets["polygons"])  # the imports
    taken = alternate(lambda: ((kind, timed(classical, data)) for kind, data in sets.items()))
    row("four classical copies of Trashbags, with polygons", taken["polygons"], "with their boxes", taken["boxes"], 0.8)

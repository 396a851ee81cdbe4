"""Preview one of a finished run's branches on some of its rows, with the run's own fits."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PIL import Image

from augforge.cache import cache_dir
from augforge.data.records import Record
from augforge.engine.frames import ORIGINALS, frame_rows
from augforge.engine.mixing import with_others
from augforge.engine.pipeline import Settings
from augforge.engine.run import StoredRun
from augforge.errors import UserError
from augforge.evaluation.run_dataset import RunDataset
from augforge.execution.local import LocalExecutor
from augforge.recipe.document import dotted
from augforge.recipe.load import load_recipe
from augforge.views.preview import draw_sheet


def branches_to_preview(run: StoredRun) -> list[str]:
    return [
        name for name, branch in run.manifest["recipe"]["branches"].items() if branch["steps"] and name in run.branches
    ]


def preview_rows(run: StoredRun, name: str, ids: Sequence[str]) -> Image.Image:
    """With the labels that the rows have now. A frame that nobody has reviewed starts without any, as it did."""
    stored = run.manifest["recipe"]
    recipe = load_recipe(stored | {"branches": {name: stored["branches"][name]}, "checks": []}, quick=run.quick)
    fits = {place: (run.path / folder).resolve() for place, folder in run.manifest["fits"].items()}
    (branch,) = recipe.branches
    steps = tuple(replace(step, fit=fits.get(dotted(step.at))) for step in branch.steps)
    with tempfile.TemporaryDirectory(dir=cache_dir("tmp")) as folder, LocalExecutor("cpu") as executor:
        settings = Settings(recipe.seed, tuple(run.classes), recipe.boxes)
        dataset, branch = RunDataset(run, Path(folder)), replace(branch, steps=steps, source=None)
        if any(step.plugin.mixes for step in steps):
            branch = with_others(branch, dataset.sources, recipe.seed)
        return draw_sheet([(_records(dataset, ids), [branch])], settings, executor, across=2)


def _records(dataset: RunDataset, ids: Sequence[str]) -> list[Record]:
    run = dataset.run
    rows = {row["id"]: row for split in run.all_splits for row in run.find(split, "id", ids)}
    frames = {row["source_id"]: key for key, row in frame_rows(run).items() if key in rows}
    rows |= {frames[row["source_id"]]: row for split in ORIGINALS for row in run.find(split, "source_id", frames)}
    if not rows:
        raise UserError("the run no longer holds these samples. Start `augforge view` again.")
    return [dataset.record(rows[key]) for key in ids if key in rows]

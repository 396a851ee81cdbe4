"""From a recipe to its transform: the data, the fits, and the rows of the branches that are too slow."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from augforge.cache import cached_folder
from augforge.data.links import without_secrets
from augforge.data.records import Record, Source
from augforge.engine.fit import Fitter
from augforge.engine.folder import RunFolder, read_manifest
from augforge.engine.loading import recipe_and_data, source_with_train
from augforge.engine.plan import settings_for
from augforge.engine.reviewed_source import apply_review
from augforge.engine.run import StoredRun
from augforge.engine.shares import rows_for_shares
from augforge.engine.table import Row, boxes_of
from augforge.errors import UserError, plural
from augforge.execution.local import LocalExecutor
from augforge.interfaces.local import Local
from augforge.online.drawing import Part, RecipeTransform
from augforge.progress import say
from augforge.recipe.load import Recipe, RecipeLike
from augforge.recipe.steps import Branch
from augforge.seeds import digest, fingerprint


def transform(
    recipe: RecipeLike | Recipe,
    data: Any = None,
    *,
    run: str | Path | None = None,
    overrides: Sequence[str] = (),
    plugins: Sequence[Local] = (),
    device: str = "auto",
) -> RecipeTransform:
    """A picklable callable that applies the recipe's branches, in the shares that they would have in a run.

    `run` is the recipe's run folder, by default `runs/<recipe name>`. It gives the review, and the rows of branches
    that are too slow for a data loader. `device` is for fits: the transform itself works on the CPU.
    """
    recipe, in_memory = recipe_and_data(recipe, data, overrides, plugins)
    folder = RunFolder(Path(run or Path("runs", recipe.name)).expanduser())
    source = source_with_train(recipe, in_memory)
    data_fingerprint = source.fingerprint()
    served = {
        branch.name: _served(branch, slow, recipe, data_fingerprint, folder.path)
        for branch in recipe.branches
        if (slow := [step.name for step in branch.steps if step.plugin.isolated or not step.plugin.on_the_fly])
    }
    reviewed = apply_review(source, recipe, folder.path)
    with LocalExecutor(device) as executor:
        fitter = Fitter(recipe, source, executor, folder.fits, reviewed=reviewed)
        branches = fitter.fitted().branches
    starts = {
        name: _usable(source, [record for record in records if record not in reviewed.rejected])
        for name, records in fitter.sources.by_branch().items()
    }
    parts = _parts(branches, starts, {name: _usable(source, records) for name, records in served.items()})
    if not (parts and (training := _usable(source, fitter.trusted))):
        raise UserError("no branch has an annotated image to start from.")
    return RecipeTransform(parts, training, settings_for(recipe, source, "cpu"), fitter)


def _usable(source: Source, records: list[Record]) -> list[Record]:
    """A trainer would take an image that is not annotated for a background."""
    if source.has_boxes or source.has_labels:
        records = [each for each in records if (each.boxes if source.has_boxes else each.label) is not None]
    return [replace(record, thumbnail=None, columns={}) for record in records]


def _parts(branches: Sequence[Branch], starts: dict[str, list[Record]], served: dict[str, list[Record]]) -> list[Part]:
    branches = [each for each in branches if served.get(each.name, each.sampled or starts[each.name])]
    shares = {each.name: each.share for each in branches if each.share and each.name not in served}
    rows = {
        each.name: len(served[each.name]) if each.name in served else each.count or each.copies * len(starts[each.name])
        for each in branches
        if each.name not in shares
    }
    rows |= rows_for_shares(shares, {name: len(starts[name]) for name in shares}, sum(rows.values()))
    return [
        Part(Branch(each.name), rows[each.name], served[each.name])
        if each.name in served
        else Part(each, rows[each.name], starts[each.name] if each.source else ())
        for each in branches
    ]


def _served(branch: Branch, slow: list[str], recipe: Recipe, data_fingerprint: str, path: Path) -> list[Record]:
    """The branch's reviewed rows as files, since Parquet is slow to read in a random order."""
    why = f'the branch "{branch.name}" is too slow for a data loader, because of {" and ".join(slow)}'
    manifest = read_manifest(path)
    if not manifest or (manifest["recipe"]["branches"].get(branch.name), manifest["fingerprints"]["data"]) != (
        without_secrets(branch.resolved()),
        data_fingerprint,
    ):
        fault = "was built from another recipe or other data" if manifest else "is not built"
        raise UserError(f"{why}. It is served from the run {path}, which {fault}. Run the recipe, or give `run=`.")
    run = StoredRun(path).as_exported()
    if run.quick:
        say(f"warning: {path} was built with --quick, so its fits are smaller than the recipe asks for.")

    def rows(columns: Sequence[str]) -> Any:
        return (row for row in run.rows("train", [*columns, "id", "branch"]) if row["branch"] == branch.name)

    def extract(folder: Path) -> None:
        for row in rows(["image"]):
            (folder / row["id"]).write_bytes(row["image"]["bytes"])

    key = fingerprint(manifest["fingerprints"]["dataset"], run.corrections.fingerprint(), branch.name)
    folder = cached_folder("served", key, extract)
    records = [_record(row, folder / row["id"]) for row in rows(["source_id", "width", "height", "objects", "label"])]
    say(f"note: {why}. It is served from {path} ({plural(len(records), 'row')}).")
    return records


def _record(row: Row, file: Path) -> Record:
    size, labels = (row["width"], row["height"]), (boxes_of(row["objects"]), row.get("label"))
    return Record(row["source_id"] or "", str(file), digest(file.read_bytes()), *size, *labels)

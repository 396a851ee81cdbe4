"""Cross-validation: rebuild a run's recipe within each fold, fits included."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from augforge.data.problems import Problems
from augforge.data.records import Record, Source
from augforge.data.splits import stratified_group_split
from augforge.engine.build import build
from augforge.engine.fit import Fitter
from augforge.engine.folder import RunFolder
from augforge.engine.review import Review
from augforge.engine.reviewed_source import Reviewed
from augforge.engine.run import StoredRun
from augforge.errors import UserError, plural
from augforge.evaluation.run_dataset import RunDataset
from augforge.progress import say
from augforge.recipe.load import load_recipe


def fold_runs(dataset: RunDataset, folds: int) -> Iterator[tuple[StoredRun, list[Record]]]:
    """Each fold's images, with a run that is built from the other folds alone."""
    run, groups = dataset.run, defaultdict(list)
    if run.manifest["source"].get("pasted"):
        raise UserError("the data holds pasted images, whose objects would cross the folds. Use their source data.")
    for split, records in (("train", dataset.sources), ("validation", dataset.split("validation"))):
        for record in records:
            groups[record.group].append(replace(record, id=f"{split}/{record.id}", leaked=False))
    if len(groups) < folds:
        raise UserError(f"the images form only {plural(len(groups), 'group')}, too few for {folds} folds.")
    recipe = load_recipe(run.manifest["recipe"] | {"checks": []}, plugins=run.plugins)
    parts = stratified_group_split(
        list(groups.values()), {str(fold): 1.0 for fold in range(folds)}, len(run.classes), recipe.seed
    )
    frames = {each.source for each in Review.read(run.path).corrections.values() if each.frame}
    for name, held_out in parts.items():
        say(f"Fold {int(name) + 1} of {folds}")
        train = [record for other, records in parts.items() if other != name for record in records]
        source = Source(f"fold {name}", "run", run.classes, {"train": train}, Problems())
        reviewed = Reviewed(frames=[record for record in train if record.original_id in frames])
        folder = RunFolder(dataset.folder / f"fold-{name}")
        with folder.locked():
            build(Fitter(recipe, source, run.executor, None, held_out, reviewed), folder, {}, reviewable=False)
        yield StoredRun(folder.path).for_checks(run.executor, run.plugins), held_out

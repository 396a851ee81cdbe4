"""Cross-validation: rebuild a run's recipe within each fold, fits included."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from augforge.data.problems import Problems
from augforge.data.records import Record, Source
from augforge.data.splits import stratified_group_split
from augforge.data.tile_plan import with_few_empty
from augforge.engine.build import build
from augforge.engine.fit import Fitter
from augforge.engine.folder import RunFolder
from augforge.engine.review import Review
from augforge.engine.reviewed_source import Reviewed
from augforge.engine.run import StoredRun
from augforge.errors import UserError, plural
from augforge.evaluation.run_dataset import RunDataset
from augforge.evaluation.whole_frames import TiledFrame, rows_of, whole_images
from augforge.progress import say
from augforge.recipe.load import load_recipe


def fold_runs(dataset: RunDataset, folds: int) -> Iterator[tuple[StoredRun, list[Record]]]:
    """Each fold's images, with a run that is built from the other folds alone."""
    run, groups = dataset.run, defaultdict(list)
    if run.manifest["source"].get("pasted"):
        raise UserError("the data holds pasted images, whose objects would cross the folds. Use their source data.")
    rows: dict[Record, list[Record]] = {}  # what each image gives to train on
    for split in ("train", "validation"):
        for image in whole_images(dataset, split):
            whole = replace(image, id=f"{split}/{image.id}", leaked=False)
            groups[whole.group].append(whole)
            frame = whole if isinstance(whole, TiledFrame) else None
            rows[whole] = [replace(row, id=f"{split}/{row.id}", leaked=False, frame=frame) for row in rows_of(image)]
    if len(groups) < folds:
        raise UserError(f"the images form only {plural(len(groups), 'group')}, too few for {folds} folds.")
    recipe = load_recipe(run.manifest["recipe"] | {"checks": []}, plugins=run.plugins, quick=run.quick)
    parts = stratified_group_split(
        list(groups.values()), {str(fold): 1.0 for fold in range(folds)}, len(run.classes), recipe.seed
    )
    frames = {each.source for each in Review.read(run.path).corrections.values() if each.frame}
    for name, held_out in parts.items():
        say(f"Fold {int(name) + 1} of {folds}")
        train = [row for other, images in parts.items() if other != name for image in images for row in rows[image]]
        if tile := recipe.data.tile:  # the validation split has kept all its empty tiles
            train = [train[index] for index in with_few_empty(train, tile.empty, recipe.seed)]
        source = Source(f"fold {name}", "run", run.classes, {"train": train}, Problems())
        reviewed = Reviewed(frames=[record for record in train if record.original_id in frames])
        folder = RunFolder(dataset.folder / f"fold-{name}")
        with folder.locked():
            build(Fitter(recipe, source, run.executor, None, held_out, reviewed), folder, {}, reviewable=False)
        yield StoredRun(folder.path).for_checks(run.executor, run.plugins), held_out

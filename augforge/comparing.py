"""`augforge.compare()`: the verdict from any model's predictions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from augforge.boxes import Boxes
from augforge.checks.detection.scores import DetectionScores
from augforge.data.export import ExportedImage, exported_images
from augforge.data.links import last_part
from augforge.data.load import load
from augforge.data.locate import is_run
from augforge.data.records import Record, Source
from augforge.engine.card import is_report
from augforge.engine.loading import report_problems
from augforge.engine.reviewed_rows import drop_rows, read_as_reviewed
from augforge.engine.run import StoredRun
from augforge.errors import UserError, plural
from augforge.evaluation.experiments import BASELINE, ComparisonOptions, experiments_of
from augforge.evaluation.mismatch import refuse_mismatches
from augforge.evaluation.predictions import read_predictions
from augforge.evaluation.results import verdict_on
from augforge.evaluation.whole_frames import from_rows
from augforge.execution.local import LocalExecutor
from augforge.interfaces.local import Local
from augforge.interfaces.outline import class_indices
from augforge.progress import say
from augforge.recipe.data_argument import data_options
from augforge.seeds import digest
from augforge.storage import atomic_write
from augforge.views.report import comparison_page

CAVEAT = "That the arms were trained equally, and never on these images, is your word: augforge saw only predictions."
USUAL_CUT = 0.1  # a file with no score below this has lost the faint detections that mAP needs

Split = Literal["validation", "test"]
Files = Sequence[str | Path]


def compare(
    data: str | Path,
    baseline: Files,
    augmented: Files,
    *,
    split: Split = "validation",
    classes: Sequence[str] = (),
    report: str | Path | None = None,
    overrides: Sequence[str] = (),
    plugins: Sequence[Local] = (),
) -> dict[str, Any]:
    """A check's verdict, from each arm's predictions on `data`'s held-out images: a file or folder for each seed.

    Seeds are paired in order. With `classes`, the verdict is about those. `report` is an HTML file to write.
    """
    arms = _paired(baseline, augmented)
    if report and (page := Path(report)).exists() and not is_report(page):
        raise UserError(f"{report} exists, and is not a report. Choose another --report.")
    options, seed = data_options(str(data), overrides)
    report_problems(source := load(options, seed, plugins=plugins))
    rejected, images = read_as_reviewed(source, options), exported_images(source)
    drop_rows(source, rejected)
    if split not in source.splits:
        raise UserError(f"{source.name} has no {split} split, only {' and '.join(source.splits)}. See --split.")
    chosen = class_indices(classes, source.classes)
    found = _read([file for files in arms.values() for file in files], images, split, source.classes)
    with _held_out(data, source, split) as held_out:
        by_file = {file: [from_rows(image, rows) for image in held_out] for file, rows in found.items()}
        # An export leaves leaked images out, and then there is no score with them to give.
        leaks_shown = any(
            boxes for each in by_file.values() for image, boxes in zip(held_out, each, strict=True) if image.leaked
        )
        kept = [
            at for at, image in enumerate(held_out) if image.boxes is not None and (leaks_shown or not image.leaked)
        ]
        detections = {arm: [[by_file[file][at] for at in kept] for file in files] for arm, files in arms.items()}
        DetectionScores.require_objects(scored := [held_out[at] for at in kept], source.classes, chosen)
        scores = DetectionScores(scored, detections, source.classes, chosen)
        verdict = verdict_on("detector", "mAP50", scores.map50, scored, split, source.classes, classes=chosen)
        result = verdict | scores.details() | {"caveat": CAVEAT}
    result["files"] = {arm: list(map(str, files)) for arm, files in arms.items()}
    if report:
        page.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(page) as partial:
            partial.write_bytes(
                comparison_page(Path(last_part(str(data))).name, result).encode(errors="backslashreplace")
            )
    return result


def _paired(baseline: Files, augmented: Files) -> dict[str, list[Path]]:
    arms = {
        arm: [Path(file).expanduser() for file in ([files] if isinstance(files, str | Path) else files)]
        for arm, files in ((BASELINE, baseline), ("augmented", augmented))
    }
    if len({len(files) for files in arms.values()}) > 1 or not arms[BASELINE]:
        counts = " and ".join(plural(len(files), "file") for files in arms.values())
        raise UserError(f"seeds are paired, so each arm needs one file for each, and they have {counts}.")
    return arms


def _read(
    files: Sequence[Path], images: Sequence[ExportedImage], split: str, classes: Sequence[str]
) -> dict[Path, dict[str, Boxes]]:
    """Each file's detections, by row."""
    own, others = ([each for each in images if (each.split == split) == wanted] for wanted in (True, False))
    records, found, seen = [each.record for each in own], dict[Path, list[Boxes]](), dict[str, Path]()
    for file in files:
        found[file] = read_predictions(file, own, len(classes), others)
        scores = (every := Boxes.concatenate(found[file])).column("scores")
        if not every:
            raise UserError(f"{file} holds no prediction.")
        if (
            content := digest(every.xyxy.tobytes() + scores.tobytes())
        ) in seen:  # it would pass for a seed without noise
            raise UserError(f"{seen[content]} and {file} hold the same predictions. Give one for each training.")
        seen[content] = file
        if scores.min() >= USUAL_CUT:
            say(f"warning: {file} has no score under {scores.min():.2f}, which lowers mAP. Predict with conf=0.001.")
    refuse_mismatches(records, {str(file): boxes for file, boxes in found.items()}, classes)
    keys = [record.row_id or record.id for record in records]
    return {file: dict(zip(keys, boxes, strict=True)) for file, boxes in found.items()}


@contextmanager
def _held_out(data: str | Path, source: Source, split: Split) -> Iterator[list[Record]]:
    """A run's are those that its checks score, with the same leaks and groups."""
    if not is_run(Path(data).expanduser()):
        yield source.splits[split]
        return
    run = StoredRun(data).for_checks(LocalExecutor("cpu"))
    with experiments_of(run, ComparisonOptions(split=split)) as (experiment,):
        yield experiment.held_out

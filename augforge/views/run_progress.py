"""What a run's folder shows while the run waits for a fit or a long build: a preview, and a first report."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from PIL import Image

from augforge.engine.fit import Fitter
from augforge.engine.folder import PREVIEW, REPORT, RunFolder
from augforge.evaluation.run_plan import RunPlan
from augforge.progress import say
from augforge.recipe.document import dotted
from augforge.recipe.steps import Step
from augforge.storage import atomic_write
from augforge.views.preview import is_preview, save_sheet, sheet_of
from augforge.views.report.page import started_page, write_page

LONG_BUILD_S = 30
SOURCES_SHOWN = 4


@contextmanager
def showing_progress(plan: RunPlan, fitter: Fitter, folder: RunFolder) -> Iterator[Callable[[Step], None]]:
    """Yields what to call with each step whose fit has ended. If the build fails, the last run gets its report back."""
    to_do = {stage.kind for stage in plan.stages if stage.state != "cached"}
    if "fit" not in to_do and plan.seconds("build") < LONG_BUILD_S:
        if "build" in to_do and is_preview(folder.path / PREVIEW):  # it shows an earlier recipe
            (folder.path / PREVIEW).unlink()
        yield lambda step: None
        return
    report, sheet = folder.path / REPORT, _preview(fitter, folder)
    earlier = report.read_bytes() if report.is_file() and (folder.path / "run.json").is_file() else None
    fits: dict[str, Path] = {}

    def write(stopped: bool = False) -> None:
        stages = [replace(each, state="done", seconds=0) if each.step in fits else each for each in plan.stages]
        write_page(report, started_page(replace(plan, stages=stages), sheet, fits, stopped))

    def fit_ended(step: Step) -> None:
        assert step.fit
        fits[dotted(step.at)] = step.fit
        write()

    write()
    say(f"The report, {report}, grows as stages end.")
    try:
        yield fit_ended
    except BaseException:
        with suppress(OSError):  # a full disk may be why it failed
            if earlier and report.exists():
                with atomic_write(report) as partial:
                    partial.write_bytes(earlier)
            else:
                write(stopped=True)
        raise


def _preview(fitter: Fitter, folder: RunFolder) -> Image.Image | None:
    """Of the branches that wait for no fit. A user's own file of that name stays."""
    path, branches = folder.path / PREVIEW, [each for each in fitter.ready_branches() if each.steps]
    is_free = not path.exists() or is_preview(path)
    if is_free:
        path.unlink(missing_ok=True)
    if not branches:
        return None
    sheet = sheet_of(fitter, branches, SOURCES_SHOWN)
    if is_free:
        save_sheet(sheet, path)
        say(f"A preview of {', '.join(each.name for each in branches)} is in {path}.")
    return sheet

"""Export a run as its review leaves it, or any dataset."""

from collections.abc import Sequence
from pathlib import Path

from augforge.data.export import Exported, export
from augforge.data.load import load
from augforge.data.locate import is_run
from augforge.data.occupied import refuse_among_source_files, refuse_inside_source
from augforge.data.options import TaskName
from augforge.engine.loading import report_problems
from augforge.engine.reviewed_rows import read_as_reviewed
from augforge.engine.run_files import RunFiles
from augforge.errors import UserError
from augforge.interfaces.local import Local
from augforge.interfaces.registry import Registry
from augforge.progress import say
from augforge.recipe.data_argument import data_options, is_recipe


def export_data(
    data: str,
    format: str,
    to: Path,
    task: TaskName | None,
    drop_leaked: bool | None,
    overrides: Sequence[str] = (),
    plugins: Sequence[Local] = (),
) -> Exported:
    writer = Registry(plugins).find("writer", format).build()
    if is_recipe(data):
        raise UserError(f"{data} is a recipe. Export the run that it makes, such as runs/{Path(data).stem}.")
    options, seed = data_options(data, overrides)
    _refuse_mixing(to, options.local_paths())
    source = load(options, seed, plugins=plugins)
    report_problems(source)
    done = export(source, writer, to, drop_leaked, read_as_reviewed(source, options), task)
    for note in done.notes:
        say(f"warning: {note}")
    return done


def _refuse_mixing(to: Path, sources: list[Path]) -> None:
    runs = [each for path in sources for each in (path, path.parent) if is_run(each)]
    for path in sources:
        refuse_inside_source(to, path / "dataset" if path in runs else path)
    for run in runs:
        if built_from := RunFiles(run).manifest["fingerprints"].get("data_path"):
            refuse_among_source_files(to, run, (run / built_from).resolve())

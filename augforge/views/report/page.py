"""Gather what the templates show. They escape all text."""

import html
import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from augforge.data.footage import describe_left_out
from augforge.engine.card import MARK
from augforge.engine.card_facts import QUICK_DATASET
from augforge.engine.fit_folder import HISTORY
from augforge.engine.folder import REPORT
from augforge.engine.run import StoredRun
from augforge.errors import plural
from augforge.evaluation.check import Table, plain_values
from augforge.evaluation.results import QUICK_VERDICT
from augforge.evaluation.run_plan import RunPlan
from augforge.recipe.document import as_yaml
from augforge.recipe.steps import Step
from augforge.storage import atomic_write
from augforge.views.colours import class_colour
from augforge.views.report.charts import fit_charts, verdict_charts
from augforge.views.report.gallery import Gallery, Pictures
from augforge.views.report.survey import SIDES, ClassCounts, survey
from augforge.views.report.tables import arm_tables, fit_tables, skipped_sources

MAX_ROWS = 60  # of any table
MAX_TEXT = 20_000
SHEET_SIDE = 1600


def write_report(run: StoredRun, checks: Sequence[Step], pending: Sequence[str] = ()) -> None:
    """`pending` names the checks that are still to be scored."""
    run = run.as_exported()
    manifest, results, gallery = run.manifest, run.checks, Gallery(run)
    scored = {name: each for name, each in results.items() if "fingerprint" in each}
    realism = next(reversed(run.results("realism")), None)
    # The detector's verdict leads, as that is what the dataset is for.
    verdicts = dict(sorted(run.results("verdict").items(), key=lambda item: item[1]["subject"] != "detector"))
    steps = {check.name: check for check in checks}
    before, branches = survey(run)
    values = run.row_values(realism) if realism else {}
    recipe, changes = dict(manifest["recipe"]), []
    if not all({name: each["options"]} in recipe["checks"] for name, each in scored.items()):  # by `augforge check`
        recipe["checks"] = [{name: each["options"]} for name, each in scored.items()]
        changes = ["--set", f"checks={json.dumps(recipe['checks'], ensure_ascii=False)}"]
    page = _render(
        "page.html",
        manifest=manifest,
        pending=pending,
        quick_dataset=QUICK_DATASET if run.quick else "",
        quick_checks=[name for name, each in scored.items() if each.get("quick")],
        quick_changes=manifest.get("quick_changes", {})
        | {name: each["quick_changes"] for name, each in scored.items() if each.get("quick_changes")},
        classes=run.classes,
        verdicts={name: each | verdict_charts(each) for name, each in verdicts.items()},
        unfinished={name: each for name, each in results.items() if name not in scored or "later_error" in each},
        realism=scored[realism] if realism else None,
        galleries=gallery.of_branches(branches, values),
        before=before,
        after=sum(branches.values(), ClassCounts()),
        sides=SIDES,
        rejected=run.corrections.counts()["rejected"],
        review_notes=run.corrections.notes(),
        skipped=skipped_sources(manifest["skipped"]),
        arm_tables=arm_tables(verdicts),
        class_tables={step: tables for step, tables in fit_tables(run, by_class=True).items() if tables},
        fits=_fits(run, gallery),
        sections={
            name: _section(steps.get(name), each, gallery)
            for name, each in scored.items()
            if each.get("kind") not in ("verdict", "realism")
        },
        recipe=as_yaml(recipe)[:MAX_TEXT],
        command=shlex.join(["augforge", "run", *manifest["arguments"], *changes]),
    )
    write_page(run.path / REPORT, page)


def started_page(plan: RunPlan, sheet: Image.Image | None, fits: Mapping[str, Path], stopped: bool) -> str:
    """The report of a run that has no dataset yet. `fits` are the folders of those that have ended."""
    gallery = Pictures()
    picture = gallery.address(np.asarray(sheet), SHEET_SIDE) if sheet else None
    charts: dict[str, dict[str, Any]] = {
        step: fit_charts(folder / HISTORY, gallery) | {"tables": {}} for step, folder in fits.items()
    }
    shown = {step: fit for step, fit in charts.items() if any(fit.values())}
    return _render("started.html", plan=plan, sheet=picture, fits=shown, stopped=stopped)


def write_page(path: Path, page: str) -> None:
    with atomic_write(path) as partial:
        partial.write_bytes(page.encode(errors="backslashreplace"))


def comparison_page(name: str, result: dict[str, Any]) -> str:
    """The verdict's part of a report, for predictions that have no run."""
    verdicts = {name: result | verdict_charts(result)}
    tables = arm_tables(verdicts)
    return _render(
        "comparison.html", name=name, verdicts=verdicts, unfinished={}, pending=(), arm_tables=tables, class_tables={}
    )


def inline(page: str) -> str:
    """For a notebook. The frame keeps the page's styles to itself."""
    return f'<iframe sandbox srcdoc="{html.escape(page)}" style="width: 100%; height: 720px; border: 0"></iframe>'


def _render(template: str, **values: Any) -> str:
    environment = Environment(loader=PackageLoader("augforge.views.report"), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"plural": plural, "number": _number, "colour": class_colour, "left_out": describe_left_out}
    return environment.get_template(template).render(
        mark=MARK, max_rows=MAX_ROWS, quick_verdict=QUICK_VERDICT, **values
    )


def _fits(run: StoredRun, gallery: Gallery) -> dict[str, dict[str, Any]]:
    """Those that have something to show."""
    fits = {
        step: fit_charts(run.path / run.manifest["fits"][step] / HISTORY, gallery) | {"tables": tables}
        for step, tables in fit_tables(run, by_class=False).items()
    }
    return {step: fit for step, fit in fits.items() if any(fit.values())}


def _number(value: object, digits: int = 3) -> str:
    if value is None:
        return "\N{EN DASH}"
    if isinstance(value, float):
        return f"{value:,.{digits}f}".replace("-", "\N{MINUS SIGN}")
    return f"{value:,}" if isinstance(value, int) and not isinstance(value, bool) else str(value)[:200]


def _section(check: Step | None, result: Mapping[str, Any], gallery: Gallery) -> list[dict[str, Any]]:
    """A third party's blocks. Its failure costs only its own section. Without its plugin, it is plain values."""

    def block(given: object) -> dict[str, Any]:
        if isinstance(given, Table):
            return {"header": list(given.header), "rows": [list(row) for row in given.rows]}
        return (
            {"picture": gallery.address(given, 900)}
            if isinstance(given, np.ndarray)
            else {"text": str(given)[:MAX_TEXT]}
        )

    try:
        parts = check.build().section(result) if check else plain_values(result)
        return [block(each) for each in list(parts)[:MAX_ROWS]]
    except Exception as error:
        return [block(f"This section could not be written: {type(error).__name__}: {error}")]

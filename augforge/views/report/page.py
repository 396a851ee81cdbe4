"""Gather what the templates show. They escape all text."""

import io
import json
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from ruamel.yaml import YAML

from augforge.engine.fit_folder import HISTORY
from augforge.engine.folder import REPORT
from augforge.engine.review import count_rejected
from augforge.engine.run import Run
from augforge.engine.table import MARK
from augforge.errors import plural
from augforge.plugin import Table
from augforge.recipe.schema import Step
from augforge.storage import appearing
from augforge.views.colours import class_colour
from augforge.views.report.charts import fit_charts, verdict_charts
from augforge.views.report.gallery import Gallery
from augforge.views.report.survey import SIDES, Tally, survey

VERDICT_CHECKS = ("yolo", "classifier")
REALISM_CHECKS = ("realism", "fid")
MAX_ROWS = 60  # of any table
MAX_TEXT = 20_000


def write_report(run: Run, checks: Sequence[Step]) -> None:
    manifest, results, gallery = run.manifest, run.checks, Gallery(run)
    scored = {name: each for name, each in results.items() if "fingerprint" in each}
    realism = next((name for name in REALISM_CHECKS if name in scored), None)
    before, branches = survey(run)
    values = run.row_values(realism) if realism else {}
    recipe, changes = dict(manifest["recipe"]), []
    if not all({name: each["options"]} in recipe["checks"] for name, each in scored.items()):  # by `augforge check`
        recipe["checks"] = [{name: each["options"]} for name, each in scored.items()]
        changes = ["--set", f"checks={json.dumps(recipe['checks'], ensure_ascii=False)}"]
    environment = Environment(loader=PackageLoader("augforge.views.report"), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"plural": plural, "number": _number, "colour": class_colour}
    page = environment.get_template("page.html").render(
        mark=MARK,
        manifest=manifest,
        classes=run.classes,
        verdicts={name: scored[name] | verdict_charts(scored[name]) for name in VERDICT_CHECKS if name in scored},
        unfinished={name: each for name, each in results.items() if name not in scored},
        realism=scored[realism] if realism else None,
        galleries=gallery.of_branches(branches, values),
        before=before,
        after=sum(branches.values(), Tally()),
        sides=SIDES,
        rejected=count_rejected(run),
        fits={step: fit_charts(run.path / folder / HISTORY, gallery) for step, folder in manifest["fits"].items()},
        sections={
            check.name: _section(check, scored[check.name], gallery)
            for check in checks
            if check.name in scored and check.name not in VERDICT_CHECKS + REALISM_CHECKS
        },
        recipe=_yaml(recipe)[:MAX_TEXT],
        command=shlex.join(["augforge", "run", *manifest["arguments"], *changes]),
        max_rows=MAX_ROWS,
    )
    with appearing(run.path / REPORT) as partial:
        partial.write_bytes(page.encode(errors="backslashreplace"))


def _number(value: object, digits: int = 3) -> str:
    if value is None:
        return "\N{EN DASH}"
    if isinstance(value, float):
        return f"{value:,.{digits}f}".replace("-", "\N{MINUS SIGN}")
    return f"{value:,}" if isinstance(value, int) and not isinstance(value, bool) else str(value)[:200]


def _yaml(recipe: Mapping[str, Any]) -> str:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.indent(sequence=4, offset=2)
    writer.dump(recipe, text)
    return text.getvalue()


def _section(check: Step, result: Mapping[str, Any], gallery: Gallery) -> list[dict[str, Any]]:
    """A third party's blocks. Its failure costs only its own section."""

    def block(given: object) -> dict[str, Any]:
        if isinstance(given, Table):
            return {"header": list(given.header), "rows": [list(row) for row in given.rows]}
        return (
            {"picture": gallery.address(given, 900)}
            if isinstance(given, np.ndarray)
            else {"text": str(given)[:MAX_TEXT]}
        )

    try:
        return [block(each) for each in list(check.build().section(result))[:MAX_ROWS]]
    except Exception as error:
        return [block(f"This section could not be written: {type(error).__name__}: {error}")]

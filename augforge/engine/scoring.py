"""Run a recipe's checks on its finished run."""

from collections.abc import Sequence

from augforge.devices import resolve_device
from augforge.engine.run import Run
from augforge.errors import AugforgeError
from augforge.plugin import Outline
from augforge.recipe.load import Faults, Recipe
from augforge.recipe.schema import Step
from augforge.seeds import fingerprint
from augforge.storage import write_json


def prepare_checks(recipe: Recipe, outline: Outline) -> None:
    faults = Faults(recipe.document)
    for check in recipe.checks:
        with faults.at(check.at):
            check.build().prepare(outline)
    faults.raise_any()


def run_checks(run: Run, checks: Sequence[Step], device: str) -> None:
    """Score what is missing or has changed. One failure does not stop the others; it is raised at the end."""
    results = {name: result for name, result in run.checks.items() if name in [check.name for check in checks]}
    failures = []
    for check in checks:
        key = fingerprint(
            run.manifest["fingerprints"]["dataset"], check.resolved(), check.versions(), check.build().inputs()
        )
        stamp = {"options": check.resolved()[check.name], "fingerprint": key}
        if results.get(check.name, {}).get("fingerprint") == key:
            continue
        try:
            results[check.name] = {**check.build().score(run, resolve_device(device)), **stamp}
            write_json(run.path / "checks.json", results)
        except Exception as error:
            cause = str(error) if isinstance(error, AugforgeError) else f"{type(error).__name__}: {error}"
            results[check.name] = {"error": cause}
            failures.append((f'the check "{check.name}" failed: {cause}', error))
    write_json(run.path / "checks.json", results)
    if failures:
        message = "\n".join([*(text for text, _ in failures), f"The dataset in {run.path} is whole."])
        raise AugforgeError(message) from failures[0][1]

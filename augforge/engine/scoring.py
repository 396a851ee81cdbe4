"""Run a recipe's checks on its finished run."""

from collections.abc import Mapping, Sequence

from augforge.data.names import safe_names
from augforge.devices import resolve_device
from augforge.engine.run import Run
from augforge.errors import AugforgeError, MissingExtra, UserError
from augforge.plugin import Outline
from augforge.progress import say
from augforge.recipe.load import Faults, Recipe
from augforge.recipe.schema import Step
from augforge.seeds import fingerprint
from augforge.storage import write_json


def prepare_checks(recipe: Recipe, outline: Outline) -> dict[str, str]:
    """The checks to leave out, with reasons. Only a shipped recipe, which must work in any install, has any."""
    faults, left_out = Faults(recipe.document), {}
    for check in recipe.checks:
        with faults.at(check.at):
            try:
                check.build().prepare(outline)
            except MissingExtra as error:
                if not recipe.shipped:
                    raise
                left_out[check.name] = str(error)
                say(f'warning: the check "{check.name}" will be left out, as {error}')
    faults.raise_any()
    return left_out


def run_checks(run: Run, checks: Sequence[Step], device: str, left_out: Mapping[str, str]) -> None:
    """Score what is missing or has changed. One failure does not stop the others; it is raised at the end."""
    results = {name: result for name, result in run.checks.items() if name in [check.name for check in checks]}
    failures = []
    for check in checks:
        if check.name in left_out:
            results.setdefault(check.name, {"left_out": left_out[check.name]})
            continue
        options = str(check.resolved())  # as text they keep their order, and the first of `arms` is the headline
        dataset = run.manifest["fingerprints"]["dataset"]
        key = fingerprint(dataset, options, check.versions(), check.code, check.build().inputs())
        stamp = {"options": check.resolved()[check.name], "fingerprint": key}
        earlier = results.get(check.name, {})
        # A score from a GPU is not redone merely because the run has moved to a machine without one.
        if earlier.get("fingerprint") == key and device.partition(":")[0] in ("auto", earlier["device"]):
            continue
        try:
            used = resolve_device(device)
            result = dict(check.build().score(run, used), device=used.partition(":")[0])
            if isinstance(result.get("rows"), Mapping):
                result["rows_file"] = f"checks/{safe_names([check.name])[0]}-rows.json"
                (run.path / "checks").mkdir(exist_ok=True)
                write_json(run.path / result["rows_file"], result.pop("rows"))
            results[check.name] = result | stamp
            write_json(run.path / "checks.json", results)
        except Exception as error:
            cause = str(error) if isinstance(error, AugforgeError) else f"{type(error).__name__}: {error}"
            results[check.name] = {"error": cause}
            failures.append((f'the check "{check.name}" failed: {cause}', error))
    write_json(run.path / "checks.json", results)
    if failures:
        message = "\n".join([*(text for text, _ in failures), f"The dataset in {run.path} is whole."])
        kind = UserError if all(isinstance(error, UserError) for _, error in failures) else AugforgeError
        raise kind(message) from failures[0][1]

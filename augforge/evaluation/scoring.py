"""Run a recipe's checks on its finished run."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from augforge.data.links import without_secrets
from augforge.data.names import safe_names
from augforge.devices import resolve_device
from augforge.engine.requirements import requirements_of
from augforge.engine.run import StoredRun
from augforge.errors import AugforgeError, MissingExtra, UserError
from augforge.execution.executor import Executor
from augforge.interfaces.outline import Outline
from augforge.progress import say
from augforge.recipe.load import Faults, Recipe
from augforge.recipe.steps import Step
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


def is_scored(check: Step, run: StoredRun, executor: Executor) -> bool:
    """A score from a GPU is not redone merely because the run has moved to a machine without one."""
    earlier, device = run.checks.get(check.name, {}), executor.requested_device.partition(":")[0]
    return (
        "fingerprint" in earlier
        and earlier["fingerprint"] == _key(check, run)
        and device in ("auto", earlier["device"])
    )


def _key(check: Step, run: StoredRun) -> str:
    dataset = [run.manifest["fingerprints"]["dataset"], run.corrections.fingerprint()]
    # As text the options keep their order, and the first of `arms` is the headline.
    options = str(check.resolved() | _quick_marks(check))
    return fingerprint(dataset, options, check.versions(), check.code_digests(), check.build().inputs())


def _quick_marks(check: Step) -> dict[str, Any]:
    return {"quick": True, "quick_changes": check.quick_changes()} if check.quick else {}


def run_checks(
    run: StoredRun, checks: Sequence[Step], left_out: Mapping[str, str], waiting: Callable[[list[str]], None]
) -> None:
    """Score what is missing or has changed. One failure does not stop the others; it is raised at the end.

    The results of other checks stay, and so does the last score of one that fails. Before each check is scored,
    `waiting` gets the names of those still to come.
    """
    results, failures, executor = run.checks, [], run.executor
    wanted = [check for check in checks if check.name not in left_out]
    executor.require(partial(requirements_of, wanted))
    pending = [check.name for check in wanted if not is_scored(check, run, executor)]
    for check in checks:
        earlier = {key: value for key, value in results.get(check.name, {}).items() if key != "later_error"}
        scored = "fingerprint" in earlier
        if check.name not in pending:
            results[check.name] = earlier if scored else {"left_out": left_out[check.name]}
            continue
        waiting(pending[pending.index(check.name) :])
        about = _quick_marks(check) | {"options": check.resolved()[check.name], "fingerprint": _key(check, run)}
        try:
            results[check.name] = without_secrets(_score(check, run) | about)
        except Exception as error:
            cause = str(error) if isinstance(error, AugforgeError) else f"{type(error).__name__}: {error}"
            results[check.name] = earlier | {"later_error": cause} if scored else {"error": cause}
            failures.append((f'the check "{check.name}" failed: {cause}', error))
        write_json(run.path / "checks.json", results)
    write_json(run.path / "checks.json", results)
    if failures:
        message = "\n".join([*(text for text, _ in failures), f"The dataset in {run.path} is whole."])
        kind = UserError if all(isinstance(error, UserError) for _, error in failures) else AugforgeError
        raise kind(message) from failures[0][1]


def _score(check: Step, run: StoredRun) -> dict[str, Any]:
    kind, device = run.executor.device, _device_here(run.executor)
    with run.executor.threads_here():
        # Through JSON at once, so that a result that cannot be stored replaces nothing.
        result = json.loads(json.dumps(dict(check.build().score(run, device), device=kind)))
    if isinstance(result.get("rows"), Mapping):
        result["rows_file"] = f"checks/{safe_names([check.name])[0]}-rows.json"
        (run.path / "checks").mkdir(exist_ok=True)
        write_json(run.path / result["rows_file"], result.pop("rows"))
    return dict(result)


def _device_here(executor: Executor) -> str:
    """A cluster may have a GPU that this machine lacks."""
    try:
        return resolve_device(executor.requested_device)
    except UserError:
        return "cpu"

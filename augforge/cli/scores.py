"""`check` and `fid`, and how checks are shown."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from augforge.cli.common import (
    Command,
    address_option,
    device_option,
    executor_option,
    json_option,
    plugin_option,
    quick_option,
    script_option,
    set_option,
    show,
    show_json,
    workers_option,
)
from augforge.errors import UserError

if TYPE_CHECKING:
    from augforge.engine.run import StoredRun
    from augforge.recipe.steps import Step


def show_checks(finished: StoredRun, checks: Sequence[Step]) -> None:
    from augforge.engine.card_facts import QUICK_DATASET

    results = finished.checks
    for check in checks:
        result = results[check.name]
        lines = [f"left out, as {result['left_out']}"] if "left_out" in result else check.build().summary(result)
        show(f"\n{check.name}{' (quick)' if result.get('quick') else ''}: " + "\n  ".join(lines))
    if finished.quick:
        show(f"\n{QUICK_DATASET}")


@click.command(cls=Command)
@click.argument("path", metavar="RUN", type=click.Path())
@set_option
@plugin_option
@script_option
@quick_option
@workers_option
@device_option
@executor_option
@address_option
@json_option
def check(
    path: str,
    overrides: tuple[str, ...],
    plugins: tuple[str, ...],
    script: str | None,
    quick: bool,
    workers: int | None,
    device: str,
    executor: str | None,
    address: str | None,
    as_json: bool,
) -> None:
    """Run the recipe's checks that are missing or have changed."""
    from augforge import api
    from augforge.interfaces.local import with_script

    local = with_script(plugins, script)
    finished, recipe = api.check(
        path,
        overrides=overrides,
        plugins=local,
        quick=quick,
        workers=workers,
        device=device,
        executor=executor,
        address=address,
    )
    if as_json:
        show_json(finished.checks)
    elif recipe.checks:
        show_checks(finished, recipe.checks)
    else:
        show("The recipe has no checks. Add some, or try --set 'checks=[realism, classifier]'.")


@click.command(cls=Command)
@click.argument("first", metavar="A", type=click.Path())
@click.argument("second", metavar="B", type=click.Path())
@click.option(
    "--features",
    default="inception-tv",
    show_default=True,
    help="The network. Their values differ.",
    type=click.Choice(["inception-tv", "inception-fid"]),
)
@click.option("--n", "limit", type=click.IntRange(min=2), help="Use at most this many images a side, chosen by seed.")
@device_option
@json_option
def fid(first: str, second: str, features: Any, limit: int | None, device: str, as_json: bool) -> None:
    """Compare two sets of images by FID and KID.

    A and B are any datasets; their labels are ignored. Name one split as in runs/demo:validation.
    """
    from augforge.data.load import sample_of
    from augforge.data.unlabelled import image_set
    from augforge.devices import check_device_name, resolve_device
    from augforge.evaluation.distances import frechet_distance, kernel_distance
    from augforge.pretrained.features import Features

    check_device_name(device)
    sources = [image_set(name) for name in (first, second)]
    sets = [sample_of(source.records(), limit, 0) for source in sources]
    for source, records in zip(sources, sets, strict=True):
        if len(records) < 2:
            raise UserError(f"{source.name} holds one image, and FID needs at least 2.")
    network = Features(features, resolve_device(device))
    a, b = (
        network.of((each.read() for each in records), len(records), name)
        for name, records in zip("AB", sets, strict=True)
    )
    result = {"fid": frechet_distance(a, b), "kid": kernel_distance(a, b), "features": features, "n": [len(a), len(b)]}
    if as_json:
        show_json(result)
    else:
        show(f"FID {result['fid']:.2f}, KID {result['kid']:.4f} ({features}; {len(a):,} and {len(b):,} images)")
    if (fewest := min(len(a), len(b))) < a.shape[1]:
        show(
            f"note: with {fewest:,} images on a side, FID is biased upwards: even two samples of the same images score "
            f"far above 0. Compare it only with FIDs of the same sizes, or go by KID, which is unbiased.",
            err=True,
        )

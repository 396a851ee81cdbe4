"""A run in FiftyOne. The library is configured before any other module here imports it."""

from collections.abc import Callable
from typing import Any

from augforge.engine.run import StoredRun
from augforge.views.fiftyone.library import configure
from augforge.views.fiftyone.server import listen, serve


def open_dataset(run: StoredRun) -> Any:
    """The run's dataset, imported or refreshed if need be. From now on its review is saved in the run folder."""
    configure()
    from augforge.views.fiftyone.mirror import mirror_of

    return mirror_of(run).dataset


def show_run(run: StoredRun, port: int | None, announce: Callable[[str], None]) -> None:
    """Serve the App until Ctrl-C. `announce` is given its address."""
    with listen(port) as listener:
        configure()
        from augforge.views.fiftyone.appearance import link_families
        from augforge.views.fiftyone.mirror import mirror_of
        from augforge.views.fiftyone.plugin import load_operators

        mirror = mirror_of(run)
        load_operators(mirror.folder / "plugins")
        address = f"http://localhost:{listener.getsockname()[1]}/datasets/{mirror.dataset.name}"
        link_families(mirror.dataset, address)
        try:
            serve(listener, lambda: announce(address), mirror.try_to_sync)
        finally:
            mirror.close()

"""`view`."""

import click

from augforge.cli.common import Command, show
from augforge.errors import plural


@click.command(cls=Command)
@click.argument("path", metavar="RUN", type=click.Path())
@click.option("--port", type=click.IntRange(0, 65535), help="On 127.0.0.1.  [default: 5151, or any that is free]")
@click.option("--no-browser", is_flag=True, help="Only print the address, as for a remote machine.")
def view(path: str, port: int | None, no_browser: bool) -> None:
    """Browse a run in the FiftyOne App.

    Tag samples `reject` there, and exports and checks leave them out.
    """
    import webbrowser

    from augforge.engine.run import StoredRun
    from augforge.views.fiftyone import show_run

    run = StoredRun(path)

    def announce(address: str) -> None:
        show(f"{address}\nTag a sample `reject` to leave it out of exports and checks. Ctrl-C stops.")
        if not no_browser:
            webbrowser.open(address)

    show_run(run, port, announce)
    show(f"\nStopped. {plural(len(run.rejected()), 'image')} rejected.")

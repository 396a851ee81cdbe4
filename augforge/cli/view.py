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

    Correct boxes and reject samples there. Exports, checks and the next run follow.
    """
    import webbrowser

    from augforge.engine.review import FILE
    from augforge.engine.run import StoredRun
    from augforge.views.fiftyone import show_run

    run = StoredRun(path)

    def announce(address: str) -> None:
        show(f"{address}\nCorrections and rejections are saved in {run.path / FILE} as you go. Ctrl-C stops.")
        if not no_browser:
            webbrowser.open(address)

    show_run(run, port, announce)
    corrections = StoredRun(path).corrections  # it may have been rebuilt meanwhile
    counts = corrections.counts()
    show(
        f"\nStopped. {plural(counts['rejected'], 'image')} rejected, and {counts['labelled']:,} accepted or corrected."
    )
    if counts["labelled"]:
        show("Run the recipe again, for its steps to learn from these labels and rebuild their outputs.")

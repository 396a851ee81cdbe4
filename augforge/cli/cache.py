"""`cache`."""

import click

from augforge.cache import KINDS, cache_root, files_within, is_ours
from augforge.cli.common import Command, json_option, show, show_json, show_table
from augforge.storage import remove

MAY_HOLD_WORK = {"mongodb": "your own views and fields in FiftyOne", "weights": "files that you saved there"}


@click.command(cls=Command)
@click.argument("kinds", nargs=-1, type=click.Choice(list(KINDS)), metavar="[KIND]...")
@click.option("--clear", is_flag=True, help="Delete it. No other augforge should be running.")
@json_option
def cache(kinds: tuple[str, ...], clear: bool, as_json: bool) -> None:
    """Show what the cache holds, or clear it. Runs keep all that they need."""
    root = cache_root()
    present = [kind for kind in kinds or KINDS if (root / kind).is_dir()]
    sizes = {
        kind: sum(each.st_size for each in files_within(root / kind).values()) for kind in filter(is_ours, present)
    }
    for kind in present:
        if kind not in sizes:
            show(f"note: {root / kind} is left alone, as it may hold files that augforge did not make.", err=True)
        elif clear and kind in MAY_HOLD_WORK and not kinds:
            show(f"note: {kind} is kept, as it may hold {MAY_HOLD_WORK[kind]}. Name it to clear it.", err=True)
            del sizes[kind]
        elif clear:
            remove(root / kind)
    if as_json:
        show_json({"path": str(root), "bytes": sizes, "cleared": clear})
        return
    show_table([str(root), "MB"], [[f"{kind}: {KINDS[kind]}", round(size / 1e6)] for kind, size in sizes.items()])
    show(f"{'Cleared' if clear else 'In all'}: {sum(sizes.values()) / 1e6:,.0f} MB")

"""Save a fit for others, without the record of the images that it saw."""

import json
from pathlib import Path

from safetensors.numpy import save

from augforge.data.destination import writing_to
from augforge.data.duplicates import thumbnails
from augforge.engine.fit_folder import ABOUT_FILE, FIT_FORMAT, SEEN_FILE, STATE_FILE, readable_fit
from augforge.errors import UserError
from augforge.interfaces.registry import Registry
from augforge.interfaces.training import Trainable

SHARED_KEYS = ("plugin", "versions", "options", "classes")


def share_fit(fit: Path, to: Path) -> None:
    about = readable_fit(fit, str(fit))
    plugin = Registry().find("augmenter", about["plugin"]).load()
    # The fits of paste, images and filter are the pictures themselves.
    if getattr(plugin, "earlier_fit", Trainable.earlier_fit) is Trainable.earlier_fit:
        raise UserError(f"{about['plugin']} takes no `weights`, so nobody could load its fit.")
    shared = {"format_version": FIT_FORMAT, **{key: about.get(key) for key in SHARED_KEYS}, "seen": None}
    with writing_to(to) as destination:
        destination.write(STATE_FILE, (fit / STATE_FILE).read_bytes())
        destination.write(SEEN_FILE, save({"thumbnails": thumbnails([])}))
        destination.write(ABOUT_FILE, json.dumps(shared, indent=2).encode())

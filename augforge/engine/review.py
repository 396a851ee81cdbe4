"""`review.json`: the tags that a user gave to a run's images."""

import json
from pathlib import Path

from augforge.errors import UserError
from augforge.storage import write_json

REJECT = "reject"
FILE = "review.json"

# A row's id and its image's digest. A rebuild can put another image under an id, and nobody reviewed that one.
Key = tuple[str, str]
Tags = dict[Key, list[str]]


def read_tags(path: Path) -> Tags:
    if not path.exists():
        return {}
    try:
        return {(row["id"], row["digest"]): list(row["tags"]) for row in json.loads(path.read_bytes())["tagged"]}
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is not a review that augforge can read ({error!r}). Repair or move it.") from error


def write_tags(path: Path, tags: Tags) -> None:
    rows = [{"id": key[0], "digest": key[1], "tags": each} for key, each in sorted(tags.items()) if each]
    write_json(path, {"tagged": rows})


def rejected(run_folder: Path) -> set[Key]:
    tags = read_tags(run_folder / FILE)
    return {key for key, each in tags.items() if REJECT in [tag.strip().casefold() for tag in each]}

"""The dataset card, `dataset/README.md`. A rebuild updates its file list and its facts, and keeps all else."""

import io
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from augforge.storage import atomic_write

MARK = "<!-- written by augforge -->"
FACTS_START, FACTS_END = "<!-- augforge rewrites what follows -->", "<!-- end of what augforge rewrites -->"
FORMAT_1_FACTS = r"\| Split \| Rows \|\n\|---\|---\|\n(?:\| \w+ \| [\d,]+ \|\n)+"
BODY = f"""{MARK}

# Augmented dataset

Open it with `datasets.load_dataset(path)`. Only `train` is augmented. The source data's licence and
credit apply to it.

{FACTS_START}
{FACTS_END}

`objects.bbox` is `[x, y, width, height]` in pixels of the upright image. Empty lists mean a known
background, and null means not annotated. Where there is an `objects.score`, the boxes that have one are a model's.
`objects.iscrowd` marks a region of many objects. `leaked` marks a held-out image with a near-duplicate in `train`.

Where the data has shapes, they are in the same pixels, and null for an object without one. `objects.polygons` lists an
object's parts, each as its outline and then its holes: `[[[x, y, x, y, ...]]]`. `objects.oriented` marks those that are
an oriented box's four corners. `objects.keypoints` is COCO's `[x, y, visibility, ...]`, named by `objects.skeleton`.
"""


def is_report(path: Path) -> bool:
    """Whether it is a page that augforge wrote, and so may write over."""
    return path.is_file() and MARK.encode() in path.read_bytes()[:200]


def read_card(path: Path) -> str | None:
    text = path.read_bytes().decode(errors="surrogateescape") if path.is_file() else None
    return text and text.removeprefix("\ufeff").replace("\r\n", "\n")


def write_card(path: Path, text: str) -> None:
    with atomic_write(path) as partial:
        partial.write_bytes(text.encode(errors="surrogateescape"))


def with_files(card: str | None, files: Mapping[str, Sequence[str]]) -> str:
    """The card as it stands, or a new one, with each split's files in its header."""
    # Every file is listed by name: with a pattern, `load_dataset` would not notice a missing one.
    listed = [{"split": split, "path": list(paths)} for split, paths in files.items()]
    configs = [{"config_name": "default", "data_files": listed}]
    text = BODY if card is None else card
    if (match := re.match(r"---[ \t]*\n(.*?)\n---[ \t]*\n", text, re.S)) and (header := _updated(match[1], configs)):
        return f"---\n{header}\n---\n{text[match.end() :]}"
    return f"---\n{json.dumps({'tags': ['augforge'], 'configs': configs}, indent=1)}\n---\n{text}"


def with_facts(card: str, facts: str) -> str:
    """A card from which the user took the facts stays without them."""
    block = f"{re.escape(FACTS_START)}.*{re.escape(FACTS_END)}\n|{FORMAT_1_FACTS}"
    return re.sub(block, lambda _: f"{FACTS_START}\n\n{facts}\n{FACTS_END}\n", card, count=1, flags=re.S)


def _updated(header: str, configs: list[dict[str, Any]]) -> str | None:
    """With the user's own keys and comments. None if it cannot be read; it then stays in the card as text."""
    try:
        return json.dumps(json.loads(header) | {"configs": configs}, indent=1, ensure_ascii=False)
    except ValueError, TypeError:
        yaml, text = YAML(), io.StringIO()
    try:
        content = yaml.load(header)
        content["configs"] = configs
    except YAMLError, TypeError:
        return None
    yaml.dump(content, text)
    return text.getvalue().rstrip("\n")

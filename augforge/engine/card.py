"""The dataset card, `dataset/README.md`. A rebuild updates its file list and its counts, and keeps all else."""

import io
import json
import re
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML, YAMLError

MARK = "<!-- written by augforge -->"


def card(manifest: Mapping[str, Any], current: str | None, earlier: Mapping[str, Any] | None) -> str:
    """`current` is the card as it stands, and `earlier` the manifest that it was written for."""
    # Every file is listed by name: with a pattern, `load_dataset` would not notice a missing one.
    files = [
        {"split": split, "path": [path.removeprefix("dataset/") for path in paths]}
        for split, paths in manifest["files"].items()
    ]
    configs = [{"config_name": "default", "data_files": files}]
    text = _body(manifest) if current is None else current.removeprefix("\ufeff").replace("\r\n", "\n")
    if earlier:
        text = text.replace(_counts(earlier), _counts(manifest))
    if (match := re.match(r"---[ \t]*\n(.*?)\n---[ \t]*\n", text, re.S)) and (header := _updated(match[1], configs)):
        return f"---\n{header}\n---\n{text[match.end() :]}"
    return f"---\n{json.dumps({'tags': ['augforge'], 'configs': configs}, indent=1)}\n---\n{text}"


def _updated(header: str, configs: list[dict[str, Any]]) -> str | None:
    """With the user's own keys and comments. None if it cannot be read; it then stays in the card as text."""
    try:
        return json.dumps(json.loads(header) | {"configs": configs}, indent=1, ensure_ascii=False)
    except (ValueError, TypeError):
        yaml, text = YAML(), io.StringIO()
    try:
        content = yaml.load(header)
        content["configs"] = configs
    except (YAMLError, TypeError):
        return None
    yaml.dump(content, text)
    return text.getvalue().rstrip("\n")


def _counts(manifest: Mapping[str, Any]) -> str:
    rows = "".join(f"| {split} | {counts['rows']:,} |\n" for split, counts in manifest["splits"].items())
    return f"| Split | Rows |\n|---|---|\n{rows}"


def _body(manifest: Mapping[str, Any]) -> str:
    return f"""{MARK}

# Augmented dataset

Open it with `datasets.load_dataset(path)`. Only `train` is augmented. The source data's licence and
credit apply to it.

{_counts(manifest)}
`objects.bbox` is `[x, y, width, height]` in pixels of the upright image. Empty lists mean a known
background, and null means not annotated. Where there is an `objects.score`, the boxes that have one are a model's.
`objects.iscrowd` marks a region of many objects. `leaked` marks a held-out image with a near-duplicate in `train`.

Where the data has shapes, they are in the same pixels, and null for an object without one. `objects.polygons` lists an
object's parts, each as its outline and then its holes: `[[[x, y, x, y, ...]]]`. `objects.oriented` marks those that are
an oriented box's four corners. `objects.keypoints` is COCO's `[x, y, visibility, ...]`, named by `objects.skeleton`.
"""

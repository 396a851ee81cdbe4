"""Read what an earlier run format stored as if it were today's. The files stay as they are."""

from collections.abc import Iterable, Mapping
from typing import Any

from augforge.data.duplicates import Groups
from augforge.data.videos import video_of

# Format 1 knew a result's kind by the name of its check.
FORMAT_1_RESULTS = {
    "yolo": {"kind": "verdict", "subject": "detector"},
    "classifier": {"kind": "verdict", "subject": "classifier"},
    "fid": {"kind": "realism"},
    "realism": {"kind": "realism"},
}


def migrated_checks(results: dict[str, Any]) -> dict[str, Any]:
    return {
        name: FORMAT_1_RESULTS.get(name, {}) | result if "fingerprint" in result else result
        for name, result in results.items()
    }


def groups_by_video(manifest: Mapping[str, Any], rows: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Format 1 did not join a video's frames unless the recipe asked. This gives each stored group its new one."""
    split = manifest["recipe"]["data"].get("split") or {}
    if manifest["format_version"] > 1 or split.get("pattern") or split.get("column"):
        return {}
    pairs = [(row["group"], video_of(row["source_id"])) for row in rows if row["source_id"]]
    groups = Groups(len(pairs))
    for keys in zip(*pairs, strict=True):
        groups.join_equal(keys)
    return {group: pairs[root][0] for (group, _), root in zip(pairs, groups.roots().tolist(), strict=True)}

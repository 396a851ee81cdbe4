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
FIXED_THRESHOLD = 0.25  # what a detector's result without `thresholds` was scored at


def migrated_checks(results: dict[str, Any], format_version: int) -> dict[str, Any]:
    kinds = FORMAT_1_RESULTS if format_version == 1 else {}
    return {
        name: _with_thresholds(kinds.get(name, {}) | result) if "fingerprint" in result else result
        for name, result in results.items()
    }


def _with_thresholds(result: dict[str, Any]) -> dict[str, Any]:
    if result.get("kind") != "verdict" or "files" not in result or "thresholds" in result:
        return result
    found = {name: each | {"threshold": FIXED_THRESHOLD} for name, each in result.get("still_found", {}).items()}
    thresholds = {arm: [FIXED_THRESHOLD] * len(result["seeds"]["baseline"]) for arm in result["files"]}
    return result | {"thresholds": thresholds, "still_found": found}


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

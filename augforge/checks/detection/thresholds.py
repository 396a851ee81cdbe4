"""Each trained detector's confidence threshold, and its precision and recall there."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from augforge.plugin import Boxes, Matches, Record

# A briefly trained model may never reach a fixed threshold, so each gets that of its best F1.
WITHOUT_HITS = 0.25  # no threshold is better than another for a detector that finds nothing


def at_thresholds(
    held_out: Sequence[Record], detections: Mapping[str, Sequence[list[Boxes]]], classes: Sequence[str]
) -> dict[str, Any]:
    """Each arm's threshold for each seed, and by class its precision and recall over all seeds. Leaks do not count."""
    clean = [not record.leaked for record in held_out]
    matches = {
        arm: [Matches(list(compress(held_out, clean)), list(compress(each, clean)), len(classes)) for each in seeds]
        for arm, seeds in detections.items()
    }
    thresholds = {arm: [each.best_threshold() or WITHOUT_HITS for each in seeds] for arm, seeds in matches.items()}
    by_class = {
        arm: {name: _scores(seeds, thresholds[arm], label) for label, name in enumerate(classes)}
        for arm, seeds in matches.items()
    }
    return {"thresholds": thresholds, "precision_recall": by_class}


def _scores(seeds: Sequence[Matches], thresholds: Sequence[float], label: int) -> dict[str, float | None]:
    ranked = [each.ranked(label) for each in seeds]
    kept = np.concatenate([hits[scores >= at] for (scores, hits, _), at in zip(ranked, thresholds, strict=True)])
    objects = ranked[0][2]
    return {
        "precision": float(kept.mean()) if len(kept) else None,
        "recall": float(kept.sum() / (objects * len(seeds))) if objects else None,
        "objects": objects,
    }

"""Choose a few images that stand for all the others."""

import heapq

import numpy as np

MOST_TARGETS = 4000  # a sample this large shows the variety, and keeps the work linear in the candidates
BLOCK = 1024


def most_representative(features: np.ndarray, count: int, labelled: np.ndarray, priority: np.ndarray) -> list[int]:
    """Greedy facility location, best first: each choice most raises the images' cosine to their nearest labelled one.

    `labelled` are the features of images that have labels already. An image counts by its `priority`, both as one to
    be stood for and as one to choose.
    """
    features, labelled = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (features, labelled))
    sampled = np.random.default_rng(0).permutation(len(features))[:MOST_TARGETS]
    targets, weights = features[sampled].T, priority[sampled]
    covered = (labelled @ targets).max(axis=0, initial=-1)

    def gains(rows: slice) -> np.ndarray:
        return np.asarray(np.maximum(features[rows] @ targets - covered, 0) @ weights * priority[rows])

    first = np.concatenate([gains(slice(start, start + BLOCK)) for start in range(0, len(features), BLOCK)])
    waiting, chosen = sorted(zip((-first).tolist(), range(len(features)), strict=True)), list[int]()
    while waiting and len(chosen) < count:
        # Gains only fall, so one that still leads after an update is the best, and the others need none.
        _, index = heapq.heappop(waiting)
        updated = -float(gains(slice(index, index + 1))[0]), index
        if waiting and updated > waiting[0]:
            heapq.heappush(waiting, updated)
        else:
            chosen.append(index)
            covered = np.maximum(covered, features[index] @ targets)
    return chosen

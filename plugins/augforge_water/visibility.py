"""Whether an object can still be seen."""

import cv2
import numpy as np

SIDE = 16
BLANK = 0.5  # grey levels; there was nothing to lose
FAINT_KEEPS = 0.7  # of its contrast, for an object that was below the floor already
OWN_SHARE = 0.7  # the rest may be the water's own patterns
_down, _across = np.indices((SIDE, SIDE)).reshape(2, -1)
SLOPES = np.linalg.qr(np.column_stack([np.ones(SIDE**2), _down, _across]))[0].astype(np.float32)


def still_shows(before: np.ndarray, after: np.ndarray, window: np.ndarray, floor: float) -> bool:
    """Whether the old structure in a window is still `floor` grey levels strong, and most of what is there."""
    old, new = (_structure(image[window[1] : window[3], window[0] : window[2]]) for image in (before, after))
    was, now = (np.sqrt(np.square(each).mean(axis=0)) for each in (old, new))
    if was.max() < BLANK:
        return True
    kept = (old * new).mean(axis=0) / np.maximum(was, 1e-3)
    return bool(((kept >= min(floor, FAINT_KEEPS * was.max())) & (kept >= OWN_SHARE * now)).any())


def _structure(window: np.ndarray) -> np.ndarray:
    small = cv2.resize(cv2.resize(window, (2 * SIDE, 2 * SIDE)), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    values = small.reshape(-1, 3).astype(np.float32)
    return np.asarray(values - SLOPES @ (SLOPES.T @ values))

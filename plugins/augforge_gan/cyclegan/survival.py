"""Whether a labelled object is still there after a translation. A cycle loss says nothing about that."""

import cv2
import numpy as np

COARSE, FINE = 32, 64  # px, to which an object is scaled. At the first alone, its shadow could stand in for it
MIN_SIDE = 12  # px; a smaller window would correlate by chance
MARGIN = 0.1
FAINTEST = 2.0  # grey levels of structure that can plainly be seen
RESTORED_CONTRAST = 0.5, 1.0  # of what it was


def survival(before: np.ndarray, after: np.ndarray, box: np.ndarray) -> float:
    """From 0 to 1: how well what now shows in the box follows its old structure."""
    old, new = (image[_window(box)] for image in (before, after))
    if min(old.shape[:2]) < FINE / 2:
        return _kept(old, new, COARSE)
    old, new = (cv2.medianBlur(np.ascontiguousarray(each), 3) for each in (old, new))  # speckle is no part of it
    return min(_kept(old, new, COARSE), _kept(old, new, FINE))


def _window(box: np.ndarray) -> tuple[slice, slice]:
    middle, half = (box[:2] + box[2:]) / 2, np.maximum((box[2:] - box[:2]) * (0.5 + MARGIN), MIN_SIDE / 2)
    (left, top), (right, bottom) = np.maximum(middle - half, 0).astype(int), np.ceil(middle + half).astype(int)
    return slice(top, bottom), slice(left, right)


def _kept(before: np.ndarray, after: np.ndarray, side: int) -> float:
    """The correlation of their strongest colours. A CycleGAN can hide a perfect copy in a faint one."""
    old, new = _structure(before, side), _structure(after, side)
    was, now = (each @ np.linalg.eigh(each.T @ each)[1][:, -1] for each in (old, new))
    if was.std() < 0.1:
        return 1.0  # there was nothing to lose
    # Any mix of the old channels may match, since a tint changes which of them shows most.
    matched = old @ np.linalg.solve(old.T @ old + 0.01 * (was @ was) * np.eye(3), old.T @ now)
    correlation = matched @ now / max(np.linalg.norm(matched) * np.linalg.norm(now), 1e-9)
    return float(correlation * min(1, correlation * now.std() / min(FAINTEST, 0.2 * was.std())))


def _structure(window: np.ndarray, side: int) -> np.ndarray:
    """Without grain or gradients of light, and weighted to the middle, where the object is."""
    small = cv2.resize(window.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
    band = cv2.GaussianBlur(small, (0, 0), 0.7) - cv2.GaussianBlur(small, (0, 0), 2)
    centre = np.sqrt(np.outer(*[np.hanning(side + 2)[1:-1]] * 2))
    return np.asarray((band * centre[..., None]).reshape(-1, 3))


def restored(before: np.ndarray, after: np.ndarray, box: np.ndarray) -> np.ndarray:
    """`after`, with the box's old strong structure put back in the new colours.

    Faint structure is left out, as the old background's texture would outline the box.
    """
    window = _window(box)
    old, new = (image[window].astype(np.float32) for image in (before, after))
    reach = max(old.shape[:2]) / 8
    old_light, new_light = (cv2.blur(each, (2 * int(reach) + 3,) * 2) for each in (old, new))
    detail = (old - old_light).mean(axis=2)
    energy = cv2.GaussianBlur(detail**2, (0, 0), max(1, reach / 6))
    inwards = (np.minimum(np.hanning(side + 2)[1:-1] * 6, 1) for side in detail.shape)
    weight = np.outer(*inwards) * np.minimum(energy / (np.quantile(energy, 0.75) + 1e-3), 1)
    gain = np.clip(after[::4, ::4].std(axis=(0, 1)).max() / (before[::4, ::4].std() + 1), *RESTORED_CONTRAST)
    tint = (new_light.mean(axis=(0, 1)) + 20) / (new_light.mean(axis=(0, 1)).max() + 20)
    result = after.copy()
    result[window] = np.clip(
        new + weight[..., None] * (new_light + gain * tint * detail[..., None] - new) + 0.5, 0, 255
    )
    return result

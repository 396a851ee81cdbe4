"""Whether a labelled object is still visible after a step has changed an image's colours or texture.

Both measures compare the same window before and after. `survival_score` is for a generator, which may redraw
an object, and so ignores contrast until little is left. `keeps_contrast` is for haze and dim light, which
leave an object's shape alone and only weaken it.
"""

import cv2
import numpy as np

from augforge.boxes import Boxes
from augforge.sample import Sample

# survival_score
COARSE_SIDE, FINE_SIDE = 32, 64  # px. At the coarse scale alone, an object's shadow could stand in for it
MIN_WINDOW_SIDE = 12  # px; a smaller window would correlate by chance
WINDOW_MARGIN = 0.1  # of the box, on each side
MIN_VISIBLE_STD = 2.0  # grey levels

# keeps_contrast
THUMBNAIL_SIDE = 16  # px
FLAT_RMS = 0.5  # grey levels; a flatter window has nothing to lose
FAINT_OBJECT_SHARE = 0.7  # an object that starts below the minimum contrast must keep this share of its own
MIN_OBJECT_SHARE = 0.7  # of the window's new contrast; the rest may be patterns that the step added
_rows, _columns = np.indices((THUMBNAIL_SIDE, THUMBNAIL_SIDE)).reshape(2, -1)
_PLANE_BASIS = np.linalg.qr(np.column_stack([np.ones(len(_rows)), _rows, _columns]))[0].astype(np.float32)


def labelled_regions(sample: Sample) -> Boxes:
    """What must stay visible: the sample's boxes or, if it has only a class label, the whole image."""
    if sample.boxes is not None:
        return sample.boxes
    return Boxes([], []) if sample.label is None else Boxes([[0, 0, sample.width, sample.height]], [sample.label])


def survival_window(box: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns that `survival_score` compares for an xyxy box."""
    centre = (box[:2] + box[2:]) / 2
    half = np.maximum((box[2:] - box[:2]) * (0.5 + WINDOW_MARGIN), MIN_WINDOW_SIDE / 2)
    (left, top), (right, bottom) = np.maximum(centre - half, 0).astype(int), np.ceil(centre + half).astype(int)
    return slice(top, bottom), slice(left, right)


def survival_score(before: np.ndarray, after: np.ndarray, box: np.ndarray) -> float:
    """From 0 to 1: the correlation of the band-passed pixels in an xyxy box, before and after."""
    old, new = (image[survival_window(box)] for image in (before, after))
    if min(old.shape[:2]) < FINE_SIDE / 2:
        return _correlation(old, new, COARSE_SIDE)
    old, new = (cv2.medianBlur(np.ascontiguousarray(each), 3) for each in (old, new))  # removes speckle
    return min(_correlation(old, new, COARSE_SIDE), _correlation(old, new, FINE_SIDE))


def keeps_contrast(before: np.ndarray, after: np.ndarray, window: np.ndarray, min_rms: float) -> bool:
    """Whether the original pattern in an integer xyxy window is still visible in some channel.

    It must keep an RMS contrast of `min_rms` grey levels, and make up most of the window's new contrast.
    """
    old, new = (_detrended(image[window[1] : window[3], window[0] : window[2]]) for image in (before, after))
    old_rms, new_rms = (np.sqrt(np.square(each).mean(axis=0)) for each in (old, new))
    if old_rms.max() < FLAT_RMS:
        return True
    kept_rms = (old * new).mean(axis=0) / np.maximum(old_rms, 1e-3)  # the new pattern projected on the old
    strong = kept_rms >= min(min_rms, FAINT_OBJECT_SHARE * old_rms.max())
    return bool((strong & (kept_rms >= MIN_OBJECT_SHARE * new_rms)).any())


def _correlation(before: np.ndarray, after: np.ndarray, side: int) -> float:
    """Correlate along the first principal colour axis only: a CycleGAN can hide a perfect copy in a weak axis."""
    old, new = _band_passed(before, side), _band_passed(after, side)
    old_main, new_main = (each @ np.linalg.eigh(each.T @ each)[1][:, -1] for each in (old, new))
    if old_main.std() < 0.1:
        return 1.0  # there was nothing to lose
    # Ridge regression on the old channels, since a tint changes which of them shows most.
    fitted = old @ np.linalg.solve(old.T @ old + 0.01 * (old_main @ old_main) * np.eye(3), old.T @ new_main)
    correlation = fitted @ new_main / max(np.linalg.norm(fitted) * np.linalg.norm(new_main), 1e-9)
    fading = min(1, correlation * new_main.std() / min(MIN_VISIBLE_STD, 0.2 * old_main.std()))
    return float(correlation * fading)


def _band_passed(window: np.ndarray, side: int) -> np.ndarray:
    """(pixels, 3): a difference of Gaussians under a Hann window, which favours the middle, where the object is."""
    small = cv2.resize(window.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
    band = cv2.GaussianBlur(small, (0, 0), 0.7) - cv2.GaussianBlur(small, (0, 0), 2)
    hann = np.sqrt(np.outer(*[np.hanning(side + 2)[1:-1]] * 2))
    return np.asarray((band * hann[..., None]).reshape(-1, 3))


def _detrended(window: np.ndarray) -> np.ndarray:
    """(pixels, 3): a thumbnail minus its best-fitting plane, so that a gradient of light does not count."""
    side = THUMBNAIL_SIDE
    small = cv2.resize(cv2.resize(window, (2 * side, 2 * side)), (side, side), interpolation=cv2.INTER_AREA)
    values = small.reshape(-1, 3).astype(np.float32)
    return np.asarray(values - _PLANE_BASIS @ (_PLANE_BASIS.T @ values))

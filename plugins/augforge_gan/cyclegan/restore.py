"""Put back an object that a translation has faded."""

import cv2
import numpy as np

from augforge.plugin import survival_window

RESTORED_CONTRAST = 0.5, 1.0  # of what it was


def restore_object(before: np.ndarray, after: np.ndarray, box: np.ndarray) -> np.ndarray:
    """`after`, with the box's old strong structure put back in the new colours.

    Faint structure is left out, as the old background's texture would outline the box.
    """
    window = survival_window(box)
    old, new = (image[window].astype(np.float32) for image in (before, after))
    radius = max(old.shape[:2]) / 8
    old_low_pass, new_low_pass = (cv2.blur(each, (2 * int(radius) + 3,) * 2) for each in (old, new))
    detail = (old - old_low_pass).mean(axis=2)
    energy = cv2.GaussianBlur(detail**2, (0, 0), max(1, radius / 6))
    tapers = (np.minimum(np.hanning(side + 2)[1:-1] * 6, 1) for side in detail.shape)
    weight = np.outer(*tapers) * np.minimum(energy / (np.quantile(energy, 0.75) + 1e-3), 1)
    gain = np.clip(after[::4, ::4].std(axis=(0, 1)).max() / (before[::4, ::4].std() + 1), *RESTORED_CONTRAST)
    tint = (new_low_pass.mean(axis=(0, 1)) + 20) / (new_low_pass.mean(axis=(0, 1)).max() + 20)
    result = after.copy()
    result[window] = np.clip(
        new + weight[..., None] * (new_low_pass + gain * tint * detail[..., None] - new) + 0.5, 0, 255
    )
    return result

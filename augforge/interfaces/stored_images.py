"""Images that are kept in a fit, so that the run holds them and the leak checks cover them."""

from collections.abc import Iterable, Mapping

import numpy as np

from augforge.errors import OptionError
from augforge.images import decode, encode
from augforge.interfaces.training import array_text, text_array
from augforge.sample import Sample

MAX_BYTES = 500_000_000  # every worker holds them all


class StoredImages:
    """Return `pack`'s arrays from `fit`, and give the state to this in `load`. `prefix` tells several sets apart."""

    def __init__(self, state: Mapping[str, np.ndarray], prefix: str = "") -> None:
        self.files, self.ends = state[f"{prefix}files"], state[f"{prefix}ends"]
        self.names: list[str] = array_text(state[f"{prefix}names"])

    def image(self, index: int) -> np.ndarray:
        return decode(self.files[self.ends[index] : self.ends[index + 1]].tobytes()).copy()

    @staticmethod
    def pack(samples: Iterable[Sample], prefix: str = "") -> dict[str, np.ndarray]:
        files, names, ends = bytearray(), list[str](), [0]
        for sample in samples:
            files += encode(sample.image, lossless=False)
            if len(files) > MAX_BYTES:
                raise OptionError(f"they hold more than {MAX_BYTES // 10**6} MB. Set `limit` to {len(names)} or less.")
            names.append(sample.name)
            ends.append(len(files))
        return {
            f"{prefix}files": np.frombuffer(files, np.uint8),
            f"{prefix}ends": np.array(ends),
            f"{prefix}names": text_array(names),
        }

"""Label Studio's brush masks: RGBA pixels, packed into a stream of bits by run-length encoding."""

import numpy as np

from augforge.data.tree import BadFile

CHANNELS = 4


class _Bits:
    def __init__(self, data: bytes) -> None:
        self.data, self.place = data, 0

    def read(self, count: int) -> int:
        first, self.place = self.place // 8, self.place + count
        if (last := -(-self.place // 8)) > len(self.data):
            raise BadFile("the mask's RLE ends too soon.")
        return int.from_bytes(self.data[first:last]) >> (8 * last - self.place) & ((1 << count) - 1)


def decode_brush(rle: list[int], width: int, height: int) -> np.ndarray:
    """A boolean (H, W) mask.

    The header gives the number of values, the bits in each, and four widths for a run's length. A run then says
    whether it repeats one value or lists several, which width it uses, and its length.
    """
    bits = _Bits(bytes(list(rle)))
    if bits.read(32) != (total := width * height * CHANNELS):
        raise BadFile(f"the mask is not of its image's stated size, {width}x{height}.")
    word, widths = bits.read(5) + 1, [bits.read(4) + 1 for _ in range(4)]
    alpha, start = np.zeros(width * height, np.uint8), 0
    while start < total:
        repeats, length = bits.read(1), bits.read(widths[bits.read(2)]) + 1
        for step in [length] if repeats else [1] * length:
            # Alpha is each pixel's last value, so these are the pixels whose alpha lies in the run.
            alpha[start // CHANNELS : (start + step) // CHANNELS] = min(bits.read(word), 255)
            start += step
    # A stroke's edge is anti-aliased.
    return np.asarray(alpha > alpha.max() // 2).reshape(height, width)

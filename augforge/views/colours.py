"""A class has one colour in the preview, the report and FiftyOne."""

import colorsys


def class_colour(index: int) -> str:
    """Hues a golden angle apart, starting from a yellow that stands out under water."""
    parts = colorsys.hsv_to_rgb((0.13 + index * 0.382) % 1, 0.7, 1)
    return "#" + "".join(f"{round(255 * part):02x}" for part in parts)

"""A picture with its caption, boxes and shapes, scaled to fit a tile."""

from collections.abc import Collection
from functools import partial
from itertools import product
from operator import itemgetter

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from augforge.boxes import Boxes
from augforge.data.records import Record
from augforge.data.tree import basename
from augforge.images import decode
from augforge.views.colours import class_colour
from augforge.views.outlines import Outlines, outlines_of

CAPTION = 20
DASH, DASH_EVERY = 4, 8
PAPER, INK = "#14181f", "#dfe5ee"


class Tiles:
    def __init__(self, classes: list[str], width: int, height: int) -> None:
        self.classes, self.width, self.height = classes, width, height
        self.font, self.small = ImageFont.load_default(13), ImageFont.load_default(10)

    def source(self, record: Record) -> Image.Image:
        name = basename(record.id)
        caption = f"source: {name if len(name) < 30 else name[:27] + '...'}"
        return self.draw(decode(record.read()), record.boxes, record.label, caption)

    def draw(
        self, pixels: np.ndarray, boxes: Boxes | None, label: int | None, caption: str, pasted: Collection[int] = ()
    ) -> Image.Image:
        """A model's box is dashed. One whose id is in `pasted` has a white dot on each corner."""
        scale = min(self.width / pixels.shape[1], self.height / pixels.shape[0])
        size = max(1, round(pixels.shape[1] * scale)), max(1, round(pixels.shape[0] * scale))
        tile = Image.new("RGB", (self.width, self.height + CAPTION), PAPER)
        tile.paste(Image.fromarray(pixels).resize(size, Image.Resampling.LANCZOS), (0, CAPTION))
        pen = ImageDraw.Draw(tile)
        scores = boxes.column("scores") if boxes else np.empty(0)
        caption += "" if np.isnan(scores).all() else ", model-labelled (dashed)"
        caption += f", {len(pasted)} pasted (dots)" if pasted else ""
        pen.text((0, 2), caption if label is None else f"{self.classes[label]} | {caption}", INK, self.font)
        if boxes:
            named: set[int] = set()
            names, dots = [], list[tuple[float, float]]()
            corners = boxes.xyxy * scale + (0, CAPTION, 0, CAPTION)
            for (x1, y1, x2, y2), index, score, key, shapes in zip(
                corners, boxes.labels.tolist(), scores, boxes.ids.tolist(), outlines_of(boxes, scale), strict=True
            ):
                colour, width = class_colour(index), 2 if len(boxes) < 10 else 1
                if not (shapes.rings and np.isnan(score)):
                    outline = pen.rectangle if np.isnan(score) else partial(_dashed, pen)
                    outline((x1 - 1, y1 - 1, x2, y2), outline=colour, width=width)
                _draw_shapes(pen, shapes, colour, width)
                # Names would bury a crowded picture, so there each class is named once.
                words = [self.classes[index][:24].replace("\n", " ")] * (len(self.classes) > 1)
                words += [] if np.isnan(score) else [f"{score:.2f}"]
                if words and (len(boxes) < 6 or index not in named):
                    named.add(index)
                    # The corner of an outline's box is not drawn, and may lie on another object.
                    left = min(np.vstack(shapes.rings).tolist(), key=itemgetter(1))[0] if shapes.rings else x1
                    names.append((" ".join(words), left, y1, colour))
                dots += product((x1 - 1, x2), (y1 - 1, y2)) if key in pasted else ()
            for name, left, top, colour in names:  # after the boxes, so that no line runs through one
                at = min(left, self.width - pen.textlength(name, self.small) - 2), max(top - 13, CAPTION)
                pen.rectangle((at[0] - 1, at[1], at[0] + pen.textlength(name, self.small) + 2, at[1] + 12), colour)
                pen.text(at, name, "black", self.small)
            for x, y in dots:
                pen.ellipse((x - 2.5, y - 2.5, x + 2.5, y + 2.5), "white", "black")
        return tile


def _draw_shapes(pen: ImageDraw.ImageDraw, shapes: Outlines, colour: str, width: int) -> None:
    """Keypoints differ in colour, so that a wrong swap shows. An occluded one is hollow."""
    for line in (*shapes.rings, *shapes.edges):
        pen.line(np.add(line, (-0.5, CAPTION - 0.5)).ravel().tolist(), colour, width)
    for number, x, y, visible in shapes.points:
        dot, own = (x - 3.5, y + CAPTION - 3.5, x + 2.5, y + CAPTION + 2.5), class_colour(number + 1)
        pen.ellipse(dot, own if visible else None, "black" if visible else own)


def _dashed(pen: ImageDraw.ImageDraw, box: tuple[float, float, float, float], outline: str, width: int) -> None:
    left, top, right, bottom = box
    for x, y in product(np.arange(left, right, DASH_EVERY), (top, bottom)):
        pen.line((x, y, min(x + DASH, right), y), outline, width)
    for x, y in product((left, right), np.arange(top, bottom, DASH_EVERY)):
        pen.line((x, y, x, min(y + DASH, bottom)), outline, width)

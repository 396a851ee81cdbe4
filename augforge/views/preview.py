"""A sheet of a few outputs of each branch, beside their sources, with boxes drawn."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps, PngImagePlugin

from augforge.boxes import Boxes
from augforge.data.load import sample_of
from augforge.data.records import Record, Source
from augforge.data.tree import basename
from augforge.engine.fit import Fitter
from augforge.engine.fit_folder import HISTORY
from augforge.engine.pipeline import NO_SOURCE, Pipeline
from augforge.engine.plan import settings_for
from augforge.images import decode
from augforge.recipe.load import Recipe
from augforge.views.colours import class_colour

TILE, GAP, CAPTION = 300, 8, 20
PAPER, INK = "#14181f", "#dfe5ee"
SHEET_MARK = "augforge preview"


def png_mark() -> PngImagePlugin.PngInfo:
    info = PngImagePlugin.PngInfo()
    info.add_text("Software", SHEET_MARK)
    return info


def preview_sheet(recipe: Recipe, source: Source, device: str, count: int) -> Image.Image:
    """One source a row. The outputs are the very ones that `run` would make as its first copies."""
    pool = next(iter(source.splits.values()))
    records = sample_of([record for record in pool if record.boxes] or pool, count, recipe.seed)
    tallest = max(record.height / max(record.width, record.height) for record in records)
    tiles = Tiles(source.classes, TILE, max(TILE // 3, round(TILE * tallest)))
    recipe = Fitter(recipe, source, device).fitted()
    branches = [branch for branch in recipe.branches if branch.steps]
    copies = range(max(1, 4 // max(len(branches), 1)))
    rows = [[tiles.source(record)] for record in records]
    for branch in branches:
        pipeline = Pipeline(branch, settings_for(recipe, source, device))
        for index, (row, record) in enumerate(zip(rows, records, strict=True)):
            sampled = NO_SOURCE, range(index * len(copies), (index + 1) * len(copies))
            for output in pipeline.run([sampled if branch.sampled else (record, copies)]):
                if output.ruling:
                    row.append(tiles.draw(output.sample.image, output.ruling.boxes, output.sample.label, branch.name))
                else:
                    row.append(tiles.draw(output.source.image // 5, None, None, f"{branch.name}: skipped"))
    if not branches:
        rows = [[row[0] for row in rows[start : start + 4]] for start in range(0, len(rows), 4)]
    width, height = rows[0][0].width + GAP, rows[0][0].height + GAP
    sheet = Image.new("RGB", (width * len(rows[0]) + GAP, height * len(rows) + GAP), PAPER)
    for down, row in enumerate(rows):
        for across, tile in enumerate(row):
            sheet.paste(tile, (GAP + across * width, GAP + down * height))
    return _with_what_was_learnt(sheet, recipe)


def _with_what_was_learnt(sheet: Image.Image, recipe: Recipe) -> Image.Image:
    """Below it, the last picture that each fit kept, such as the bank of objects to paste."""
    for fit, step in {step.fit: step for step in recipe.steps if step.fit}.items():
        for path in sorted((fit / HISTORY).glob("*.jpg"))[-1:]:
            picture = Image.fromarray(decode(path.read_bytes()))
            picture.thumbnail((sheet.width - 2 * GAP, 2 * TILE))
            top = sheet.height
            sheet = ImageOps.expand(sheet, (0, 0, 0, CAPTION + picture.height + GAP), PAPER)
            ImageDraw.Draw(sheet).text((GAP, top + 2), f"what {step.name} learnt", INK, ImageFont.load_default(13))
            sheet.paste(picture, (GAP, top + CAPTION))
    return sheet


class Tiles:
    def __init__(self, classes: list[str], width: int, height: int) -> None:
        self.classes, self.width, self.height = classes, width, height
        self.font, self.small = ImageFont.load_default(13), ImageFont.load_default(10)

    def source(self, record: Record) -> Image.Image:
        name = basename(record.id)
        caption = f"source: {name if len(name) < 30 else name[:27] + '...'}"
        return self.draw(decode(record.read()), record.boxes, record.label, caption)

    def draw(self, pixels: np.ndarray, boxes: Boxes | None, label: int | None, caption: str) -> Image.Image:
        scale = min(self.width / pixels.shape[1], self.height / pixels.shape[0])
        size = max(1, round(pixels.shape[1] * scale)), max(1, round(pixels.shape[0] * scale))
        tile = Image.new("RGB", (self.width, self.height + CAPTION), PAPER)
        tile.paste(Image.fromarray(pixels).resize(size, Image.Resampling.LANCZOS), (0, CAPTION))
        pen = ImageDraw.Draw(tile)
        pen.text((0, 2), caption if label is None else f"{self.classes[label]} | {caption}", INK, self.font)
        if boxes:
            named: set[int] = set()
            for (x1, y1, x2, y2), index in zip(
                boxes.xyxy * scale + (0, CAPTION, 0, CAPTION), boxes.labels.tolist(), strict=True
            ):
                colour = class_colour(index)
                pen.rectangle((x1 - 1, y1 - 1, x2, y2), outline=colour, width=2 if len(boxes) < 10 else 1)
                # Names would bury a crowded picture, so there each class is named once.
                if len(self.classes) > 1 and (len(boxes) < 6 or index not in named):
                    named.add(index)
                    name = self.classes[index][:24].replace("\n", " ")
                    at = min(x1, self.width - pen.textlength(name, self.small) - 2), max(y1 - 13, CAPTION)
                    pen.rectangle((at[0] - 1, at[1], at[0] + pen.textlength(name, self.small) + 2, at[1] + 12), colour)
                    pen.text(at, name, "black", self.small)
        return tile

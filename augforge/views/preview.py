"""A sheet of a few outputs of each branch, beside their sources, with boxes drawn."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps, PngImagePlugin

from augforge.data.load import sample_of
from augforge.data.records import Record, Source
from augforge.engine.fit import Fitter
from augforge.engine.fit_folder import HISTORY
from augforge.engine.pipeline import NO_SOURCE, Output, Pipeline, Settings
from augforge.engine.plan import settings_for
from augforge.engine.reviewed_source import NOT_REVIEWED, Reviewed
from augforge.execution.executor import Executor, Task
from augforge.execution.speed import slowness
from augforge.images import decode
from augforge.progress import rough_time, say
from augforge.recipe.load import Recipe
from augforge.recipe.steps import Branch
from augforge.storage import atomic_write
from augforge.views.tiles import CAPTION, INK, PAPER, Tiles

TILE, GAP = 300, 8
LONG_FIT_S = 30  # of the reference core, so that a recipe gives the same sheet on any machine
SHEET_MARK = "augforge preview"


def png_mark() -> PngImagePlugin.PngInfo:
    info = PngImagePlugin.PngInfo()
    info.add_text("Software", SHEET_MARK)
    return info


def is_preview(path: Path) -> bool:
    return path.is_file() and SHEET_MARK.encode() in path.read_bytes()[:200]


def save_sheet(sheet: Image.Image, path: Path) -> None:
    with atomic_write(path) as partial:
        sheet.save(partial, "PNG", pnginfo=png_mark())


def preview_sheet(
    recipe: Recipe, source: Source, executor: Executor, count: int, reviewed: Reviewed = NOT_REVIEWED, fit: bool = True
) -> Image.Image:
    """Unless it is to `fit`, it goes without the branches that would wait for a long one."""
    fitter = Fitter(recipe, source, executor, reviewed=reviewed)
    slow = {} if fit else {at: each for at, each in fitter.missing().items() if (each or 0) > LONG_FIT_S}
    if names := fitter.leave_out(slow):
        wait = rough_time(sum(each or 0 for each in slow.values()) * slowness())
        say(f"Not shown: {', '.join(names)}. --fit trains first (about {wait} on one core), and a run reuses that.")
    return sheet_of(fitter, fitter.fitted().branches, count)


def sheet_of(fitter: Fitter, shown: Sequence[Branch], count: int) -> Image.Image:
    """One source a row. The outputs are the very ones that `run` would make as its first copies.

    The branches that start from the training split share their rows. One with a `source` has its own, below.
    """
    recipe, starts = replace(fitter.recipe, branches=tuple(shown)), fitter.sources.by_branch()
    settings = settings_for(recipe, fitter.source, fitter.device)
    common = [branch for branch in recipe.branches if branch.steps and not branch.source]
    pools = [
        (starts[each.name], [each] if each.steps else [])
        for each in recipe.branches
        if each.source and starts[each.name]
    ]
    if common or not pools:
        pools.insert(0, (fitter.training, common))
    blocks = [
        (sample_of([record for record in pool if record.boxes] or pool, count, recipe.seed), branches)
        for pool, branches in pools
    ]
    return _with_what_was_learnt(draw_sheet(blocks, settings, fitter.executor), recipe)


def draw_sheet(
    blocks: list[tuple[list[Record], list[Branch]]], settings: Settings, executor: Executor, across: int = 4
) -> Image.Image:
    """Each block's sources, each beside about `across` outputs of its branches."""
    tallest = max(record.height / max(record.width, record.height) for records, _ in blocks for record in records)
    shape = list(settings.classes), TILE, max(TILE // 3, round(TILE * tallest))
    tasks = {
        branch.name: Task(
            partial(
                _tiles_of, branch, settings, records, 1 if branch.source else max(1, across // len(branches)), shape
            ),
            gpu=float(branch.uses_device),
            isolated=branch.isolated,
        )
        for records, branches in blocks
        for branch in branches
    }
    columns, tiles = dict(executor.map(list(tasks.values()))), Tiles(*shape)
    rows: list[list[Image.Image]] = []
    for records, branches in blocks:
        block = [
            [tiles.source(record), *(tile for branch in branches for tile in columns[tasks[branch.name]][index])]
            for index, record in enumerate(records)
        ]
        abreast = max(1, across // len(block[0]))  # short rows go side by side
        rows += [list(chain(*block[start : start + abreast])) for start in range(0, len(block), abreast)]
    width, height = rows[0][0].width + GAP, rows[0][0].height + GAP
    sheet = Image.new("RGB", (width * max(map(len, rows)) + GAP, height * len(rows) + GAP), PAPER)
    for down, row in enumerate(rows):
        for place, tile in enumerate(row):
            sheet.paste(tile, (GAP + place * width, GAP + down * height))
    return sheet


def _tiles_of(
    branch: Branch,
    settings: Settings,
    records: list[Record],
    copies: int,
    shape: tuple[list[str], int, int],
    device: str,
) -> list[list[Image.Image]]:
    pipeline, tiles = Pipeline(branch, replace(settings, device=device if branch.uses_device else "cpu")), Tiles(*shape)

    def tile(output: Output) -> Image.Image:
        if not output.kept:
            return tiles.draw(output.source.image // 5, None, None, f"{branch.name}: skipped")
        boxes, own = output.kept.boxes, output.source.boxes
        was_pasted = any("pasted" in each for step in output.trace for each in step["drawn"])
        pasted = set(boxes.ids.tolist()) - set(own.ids.tolist() if own else ()) if boxes and was_pasted else set()
        return tiles.draw(output.sample.image, boxes, output.sample.label, branch.name, pasted)

    work = [
        (NO_SOURCE, range(index * copies, (index + 1) * copies)) if branch.sampled else (record, range(copies))
        for index, record in enumerate(records)
    ]
    return [list(map(tile, pipeline.run([each]))) for each in work]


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

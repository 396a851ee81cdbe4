"""CSV with one box a row, as spreadsheets save it."""

import csv
import re

from augforge.data.image_finder import ImageFinder
from augforge.data.options import Columns, DatasetOptions
from augforge.data.problems import Problems
from augforge.data.readers import signatures
from augforge.data.readers.agreement import Claim, reconcile
from augforge.data.readers.sheet import Sheet, parse_sheet
from augforge.data.readers.values import declared_size, degrees, is_set, mark_unlabelled, number, plain, sorted_names
from augforge.data.records import Annotation, Reading
from augforge.data.tree import BadFile, Tree, split_of_annotations, split_of_folder, split_of_path
from augforge.errors import UserError

_GEOMETRY = re.compile(r"box|points|polygon|coord|geometry|region|encodedpixels|predictionstring", re.I)


def _files(tree: Tree) -> list[str]:
    return [file for file in tree.annotation_files(".csv", ".tsv") if not signatures.format_of(tree, file)]


def _sheets(tree: Tree, columns: Columns) -> dict[str, Sheet]:
    sheets = {}
    for file in _files(tree):
        try:
            if sheet := parse_sheet(tree.text(file), columns):
                sheets[file] = sheet
        except (BadFile, csv.Error) as error:
            raise UserError(f"{tree.where(file)}: {error}") from error
    return {file: sheet for file, sheet in sheets.items() if sheet.box} or sheets


def detect(tree: Tree) -> bool:
    # Any table that names images is taken for their labels; `read` explains a header that it cannot use.
    pattern = re.compile(rb"\.(jpe?g|png|webp|tiff?|bmp|hei[cf]|avif)\b|x_?min|\W(w|width|x2|right)\W", re.I)
    return any(pattern.search(tree.data(file, 8192).replace(b"\0", b"")) for file in _files(tree))


def read(tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
    sheets = _sheets(tree, options.columns)
    if not sheets:
        files = tree.annotation_files(".csv", ".tsv")
        raise UserError(
            f"{tree.where(files[0] if files else '')}: no CSV header names the image and its box, as in "
            "`filename,xmin,ymin,xmax,ymax,class`. Add such a row, or name the columns under `data:`, as in "
            "`columns: {image: photo, bbox: [a, b, c, d], category: kind}`. `format: images` ignores the file."
        )
    layouts = {sheet.layouts for sheet in sheets.values()}
    if len(layouts) > 1:
        raise UserError(f"{tree.name}: {' and '.join(sheets)} give boxes in different columns. Make them agree.")
    tree.read.update(sheets)
    references = (
        (_cell(row, sheet.image), _near(file, row, sheet)) for file, sheet in sheets.items() for _, row in sheet.rows
    )
    finder = ImageFinder(tree, references)
    claims: list[Claim] = []
    for file, sheet in sheets.items():
        _check_columns(tree, file, sheet, options, problems)
        of_file: dict[tuple[str, str], Claim] = {}
        for line, row in sheet.rows:
            _read_row(finder, file, line, row, sheet, of_file, options, problems)
        claims += of_file.values()
    found = reconcile(tree, claims)
    listed = {entry.path for entry in found}
    rest = [tree.entry(image) for image in tree.images if tree.path(image) not in listed]
    if any(sheet.box for sheet in sheets.values()):
        mark_unlabelled(rest, tree, options, problems)
    entries = sorted([*found, *rest], key=lambda entry: entry.id)
    names = [annotation.name for entry in entries for annotation in entry.annotations or ()]
    names += [entry.label for entry in entries if entry.label]
    return Reading(entries, sorted_names(names), options.box_format, layouts.pop())


def _check_columns(tree: Tree, file: str, sheet: Sheet, options: DatasetOptions, problems: Problems) -> None:
    used = {sheet.image, sheet.name, *sheet.box, *sheet.size, sheet.crowd, sheet.angle}
    extra = [name for index, name in enumerate(sheet.header) if index not in used and plain(name) not in ("", "split")]
    unboxed = not sheet.box and not options.columns.label and (len(extra) > 3 or any(map(_GEOMETRY.search, extra)))
    if unboxed or (sheet.name is None and (extra or options.columns.category)):
        raise UserError(
            f"{tree.where(file)}: which of {', '.join(extra)} hold the {'box' if unboxed else 'class'}? Say so under "
            "`data:`, as in `columns: {bbox: [a, b, c, d], category: kind}`, or `columns: {label: kind}` without boxes."
        )
    if extra:
        problems.note("left_behind", tree.where(file), f"columns left behind: {', '.join(extra)}.")


def _cell(row: list[str], column: int | None) -> str:
    return "" if column is None or column >= len(row) else row[column]


def _near(file: str, row: list[str], sheet: Sheet) -> str:
    """Prefix the row's split to the CSV's path, so that a name found in several splits resolves to that split's."""
    return f"{stated}/{file}" if (stated := _cell(row, sheet.split)) else file


def _read_row(
    finder: ImageFinder,
    file: str,
    line: int,
    row: list[str],
    sheet: Sheet,
    found: dict[tuple[str, str], Claim],
    options: DatasetOptions,
    problems: Problems,
) -> None:
    tree = finder.tree
    where, width = tree.where(file, line), len(sheet.header)
    overflows, row = any(row[width:]), (row + [""] * width)[:width]
    columns = {name: value for name, value in zip(sheet.header, row, strict=True) if value}
    stated = _cell(row, sheet.split)
    try:
        if not row[sheet.image] and any(row[index] for index in sheet.box):
            raise BadFile("the row names no image. Repeat the name on each of its rows.")
        if stated and not split_of_folder(stated):
            raise BadFile(f'"{stated}" is not a split. Use train, validation or test.')
        image = finder.find(row[sheet.image], _near(file, row, sheet))
    except BadFile as error:
        problems.error("bad_label", where, str(error))
        if not row[sheet.image] and found:  # probably one of its boxes, as under a merged cell
            next(reversed(found.values())).entry.blame(problems[-1])
        return
    if not image:
        problems.warn("missing_image", where, f'no image "{row[sheet.image]}" in the dataset.')
        return
    named = split_of_folder(stated) or split_of_annotations(file)
    split = named or split_of_path(image) or "train"
    if (split, image) not in found:
        found[split, image] = Claim(file, tree.entry(image, split), bool(named))
        found[split, image].entry.columns = columns
    entry = found[split, image].entry
    name = "object" if sheet.name is None else row[sheet.name]
    cells = [row[index] for index in sheet.box]
    try:
        if overflows:
            raise BadFile("the row has more cells than the header. Put quotes around values that hold commas.")
        if not sheet.box:
            if entry.label not in (None, name):
                raise BadFile(f'{image} is both "{entry.label}" and "{name}"; an image can have one label.')
            entry.label = name or None
        elif not any(cells) and (not name or sheet.name is None):  # the usual way to list a background
            entry.annotations = entry.annotations or []
        elif not name:
            raise BadFile("the box has no class.")
        else:
            rotation, crowd = degrees(_cell(row, sheet.angle), options.rotation), is_set(_cell(row, sheet.crowd))
            entry.add(Annotation(name, tuple(map(_coordinate, cells)), where, rotation, crowd))
            entry.declared = declared_size(*(_thousands(row[index]) for index in sheet.size)) if sheet.size else None
    except BadFile as error:
        entry.fail(problems, "bad_label", where, str(error))


def _thousands(cell: str) -> str:
    """An image's size is a whole number, so a separator before three digits can only group them."""
    return re.sub(r"^(\d{1,2})[,.\s'](\d{3})$", r"\1\2", cell)


def _coordinate(cell: str) -> float:
    if re.fullmatch(r"[1-9],\d{3}", cell) and cell != "1,000":
        raise BadFile(
            f'"{cell}" could have a thousands mark or a decimal comma. '
            f"Write {cell.replace(',', '')} or {cell.replace(',', '.')}."
        )
    # A space or apostrophe is a thousands separator, and so is a comma or point that the other one follows.
    return number(re.sub(r"^(\d{1,3})(?:[\s']|,(?=\d{3}\.)|\.(?=\d{3},))(?=\d{3})", r"\1", cell))

"""CSV with one box a row, as spreadsheets save it."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import islice

from augforge.data.options import Columns, DatasetOptions
from augforge.data.problems import Problems
from augforge.data.readers.values import declared_size, mark_unlabelled, number, sorted_names
from augforge.data.records import Entry, Mark, Reading
from augforge.data.tree import BadFile, Tree, split_of_annotations, split_of_folder, split_of_path
from augforge.errors import UserError

HEADER_WITHIN = 30  # rows
IMAGE = "filename imagename imagepath imagefile imagefilename filepath image img imgname file path imageid frame name"
CLASS = "classname labelname categoryname class label category species classid categoryid type name"
# Each set of box columns, with the layouts that it can mean. A bare x and y may be a corner or a centre.
BOXES = {
    "xmin ymin xmax ymax": "xyxy",
    "x1 y1 x2 y2": "xyxy",
    "x0 y0 x1 y1": "xyxy",
    "left top right bottom": "xyxy",
    "xtl ytl xbr ybr": "xyxy",
    "bboxx bboxy bboxwidth bboxheight": "xywh",
    "bboxx bboxy bboxw bboxh": "xywh",
    **{
        f"{origin} {size}": layouts
        for size in ("w h", "width height")
        for origin, layouts in {
            "xmin ymin": "xywh",
            "left top": "xywh",
            "xcenter ycenter": "cxcywh",
            "xcentre ycentre": "cxcywh",
            "centerx centery": "cxcywh",
            "cx cy": "cxcywh",
            "x y": "xywh cxcywh",
        }.items()
    },
}
SIZES = ("imagewidth imageheight", "imgwidth imgheight", "width height")


@dataclass
class Sheet:
    """A file's rows below its header, with their line numbers, and which column holds what."""

    header: list[str]
    rows: list[tuple[int, list[str]]]
    image: int
    name: int | None
    box: list[int]
    layouts: str | None
    size: list[int]


def _plain(name: str) -> str:
    """`X_Min`, `x min` and `xmin (px)` are one name."""
    return re.sub(r"\(.*\)|[\W_]", "", name.casefold())


def _find(header: list[str], names: str | list[str]) -> list[int]:
    """The columns with all of these names, or none."""
    wanted = names.split() if isinstance(names, str) else list(map(_plain, names))
    return [header.index(name) for name in wanted] if set(wanted) <= set(header) else []


def _first(header: list[str], given: str | None, usual: str, taken: int | None = None) -> int | None:
    found = [header.index(name) for name in ([_plain(given)] if given else usual.split()) if name in header]
    return next((index for index in found if index != taken), None)


def _sheet(text: str, columns: Columns) -> Sheet | None:
    """The header is the first row, under any delimiter, that names an image and a box or a class."""
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        for cells in islice(filter(any, reader), HEADER_WITHIN):
            header = list(map(_plain, cells))
            image = _first(header, columns.image, IMAGE)
            name = _first(header, columns.category or columns.label, CLASS, image)
            box, layouts = next(((box, BOXES[each]) for each in BOXES if (box := _find(header, each))), ([], None))
            if columns.bbox:
                box, layouts = _find(header, columns.bbox), None
            if image is not None and (len(box) == 4 or (name is not None and not columns.bbox)):
                size = next((size for each in SIZES if (size := _find(header, each)) and size[0] not in box), [])
                rows = [(reader.line_num, [cell.strip().replace("\xa0", " ") for cell in row]) for row in reader]
                rows = [(line, row) for line, row in rows if any(row) and list(map(_plain, row)) != header]
                return Sheet([cell.strip() for cell in cells], rows, image, name, box, layouts, size)
    return None


def _sheets(tree: Tree, columns: Columns) -> dict[str, Sheet]:
    sheets = {}
    for file in tree.with_suffix(".csv", ".tsv"):
        try:
            if sheet := _sheet(tree.text(file), columns):
                sheets[file] = sheet
        except (BadFile, csv.Error) as error:
            raise UserError(f"{tree.where(file)}: {error}") from error
    return {file: sheet for file, sheet in sheets.items() if sheet.box} or sheets


def detect(tree: Tree) -> bool:
    # Any table that names the images is theirs; `read` explains a header that it cannot use.
    pattern = re.compile(rb"\.(jpe?g|png|webp|tiff?|bmp)\b|x_?min|\W(w|width|x2|right)\W", re.I)
    return any(pattern.search(tree.data(file, 8192).replace(b"\0", b"")) for file in tree.with_suffix(".csv", ".tsv"))


def read(tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
    sheets = _sheets(tree, options.columns)
    if not sheets:
        files = tree.with_suffix(".csv", ".tsv")
        raise UserError(
            f"{tree.where(files[0] if files else '')}: no CSV header names the image and its box, as in "
            "`filename,xmin,ymin,xmax,ymax,class`. Add such a row, or name the columns under `data:`, as in "
            "`columns: {image: photo, bbox: [a, b, c, d], category: kind}`. `format: images` ignores the file."
        )
    layouts = {sheet.layouts for sheet in sheets.values()}
    if len(layouts) > 1:
        raise UserError(f"{tree.name}: {' and '.join(sheets)} give boxes in different columns. Make them agree.")
    found: dict[tuple[str, str], Entry] = {}
    for file, sheet in sheets.items():
        _check_columns(tree, file, sheet, options, problems)
        for line, row in sheet.rows:
            _read_row(tree, file, line, row, sheet, found, problems)
    listed = {image for _, image in found}
    rest = [tree.entry(image) for image in tree.images if image not in listed]
    if any(sheet.box for sheet in sheets.values()):
        mark_unlabelled(rest, tree, options, problems)
    entries = sorted([*found.values(), *rest], key=lambda entry: entry.id)
    names = [mark.name for entry in entries for mark in entry.marks or ()]
    names += [entry.label for entry in entries if entry.label]
    return Reading(entries, sorted_names(names), options.box_format, layouts.pop())


def _check_columns(tree: Tree, file: str, sheet: Sheet, options: DatasetOptions, problems: Problems) -> None:
    used = {sheet.image, sheet.name, *sheet.box, *sheet.size}
    extra = [name for index, name in enumerate(sheet.header) if index not in used and _plain(name) not in ("", "split")]
    unboxed = (
        not sheet.box and not options.columns.label and (len(extra) > 3 or any("box" in name.lower() for name in extra))
    )
    if unboxed or (sheet.name is None and (extra or options.columns.category)):
        raise UserError(
            f"{tree.where(file)}: which of {', '.join(extra)} hold the {'box' if unboxed else 'class'}? Say so under "
            "`data:`, as in `columns: {bbox: [a, b, c, d], category: kind}`, or `columns: {label: kind}` without boxes."
        )
    if extra:
        problems.note("left_behind", tree.where(file), f"columns left behind: {', '.join(extra)}.")


def _read_row(
    tree: Tree,
    file: str,
    line: int,
    row: list[str],
    sheet: Sheet,
    found: dict[tuple[str, str], Entry],
    problems: Problems,
) -> None:
    where, width = tree.where(file, line), len(sheet.header)
    overflows, row = any(row[width:]), (row + [""] * width)[:width]
    columns = {name: value for name, value in zip(sheet.header, row, strict=True) if value}
    stated = next((value for name, value in columns.items() if _plain(name) in ("split", "set", "subset")), None)
    try:
        if not row[sheet.image] and any(row[index] for index in sheet.box):
            raise BadFile("the row names no image. Repeat the name on each of its rows.")
        if stated and not split_of_folder(stated):
            raise BadFile(f'"{stated}" is not a split. Use train, validation or test.')
        image = tree.find_image(row[sheet.image], f"{stated}/{file}" if stated else file)
    except BadFile as error:
        problems.error("bad_label", where, str(error))
        if not row[sheet.image] and found:  # probably one of its boxes, as under a merged cell
            next(reversed(found.values())).faulty = True
        return
    if not image:
        problems.warn("missing_image", where, f'no image "{row[sheet.image]}" in the dataset.')
        return
    split = split_of_folder(stated or "") or split_of_annotations(file) or split_of_path(image) or "train"
    if not (entry := found.get((split, image))):
        found[split, image] = entry = tree.entry(image, split)
        entry.columns = columns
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
            entry.marks = entry.marks or []
        elif not name:
            raise BadFile("the box has no class.")
        else:
            entry.add(Mark(name, tuple(map(_coordinate, cells)), where))
            entry.declared = declared_size(*(_thousands(row[index]) for index in sheet.size)) if sheet.size else None
    except BadFile as error:
        entry.fail(problems, "bad_label", where, str(error))


def _thousands(cell: str) -> str:
    """An image's size is a whole number, so a mark before three digits can only group them."""
    return re.sub(r"^(\d{1,2})[,.\s'](\d{3})$", r"\1\2", cell)


def _coordinate(cell: str) -> float:
    if re.fullmatch(r"[1-9],\d{3}", cell) and cell != "1,000":
        raise BadFile(
            f'"{cell}" could have a thousands mark or a decimal comma. '
            f"Write {cell.replace(',', '')} or {cell.replace(',', '.')}."
        )
    # A mark groups thousands if it can be no decimal mark, or if another follows it.
    return number(re.sub(r"^(\d{1,3})(?:[\s']|,(?=\d{3}\.)|\.(?=\d{3},))(?=\d{3})", r"\1", cell))

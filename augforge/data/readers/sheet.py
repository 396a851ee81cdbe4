"""A CSV file's header: where it is, and which column holds what."""

import csv
import io
from dataclasses import dataclass
from itertools import islice

from augforge.data.options import Columns
from augforge.data.readers.values import ANGLE, CROWD, plain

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
SPLIT = ("split", "set", "subset")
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
    crowd: int | None
    angle: int | None
    split: int | None


def _find(header: list[str], names: str | list[str]) -> list[int]:
    """The columns with all of these names, or none."""
    wanted = names.split() if isinstance(names, str) else list(map(plain, names))
    return [header.index(name) for name in wanted] if set(wanted) <= set(header) else []


def _first(header: list[str], given: str | None, usual: str, taken: int | None = None) -> int | None:
    found = [header.index(name) for name in ([plain(given)] if given else usual.split()) if name in header]
    return next((index for index in found if index != taken), None)


def parse_sheet(text: str, columns: Columns) -> Sheet | None:
    """The header is the first row, under any delimiter, that names an image and a box or a class."""
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        for cells in islice(filter(any, reader), HEADER_WITHIN):
            header = list(map(plain, cells))
            image = _first(header, columns.image, IMAGE)
            name = _first(header, columns.category or columns.label, CLASS, image)
            box, layouts = next(((box, BOXES[each]) for each in BOXES if (box := _find(header, each))), ([], None))
            if columns.bbox:
                box, layouts = _find(header, columns.bbox), None
            if image is not None and (len(box) == 4 or (name is not None and not columns.bbox)):
                size = next((size for each in SIZES if (size := _find(header, each)) and size[0] not in box), [])
                rows = [(reader.line_num, [cell.strip().replace("\xa0", " ") for cell in row]) for row in reader]
                rows = [(line, row) for line, row in rows if any(row) and list(map(plain, row)) != header]
                crowd, angle, split = (_first(header, None, " ".join(names)) for names in (CROWD, ANGLE, SPLIT))
                return Sheet(
                    [cell.strip() for cell in cells], rows, image, name, box, layouts, size, crowd, angle, split
                )
    return None

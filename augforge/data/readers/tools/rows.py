"""The rows of a tool's CSV file, as it wrote them or as a spreadsheet saved them again."""

import csv
import io
import re

from augforge.data.tree import BadFile, Tree
from augforge.errors import UserError

MAX_CELL = 1 << 30  # characters. A traced outline is far longer than the csv module expects a cell to be


def rows_of(tree: Tree, file: str, delimiter_at: str) -> list[tuple[int, list[str]]]:
    """With their line numbers, and without empty ones. The pattern's group finds the delimiter."""
    limit = csv.field_size_limit(MAX_CELL)
    try:
        text = tree.text(file)
        found = re.search(delimiter_at, text, re.I | re.M)
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=found[1] if found else ",", skipinitialspace=True)
        return [(reader.line_num, cells) for row in reader if any(cells := [cell.strip() for cell in row])]
    except (BadFile, csv.Error) as error:
        raise UserError(f"{tree.where(file)}: {error}") from error
    finally:
        csv.field_size_limit(limit)

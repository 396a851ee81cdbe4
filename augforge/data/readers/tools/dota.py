"""DOTA: a text file for each image, with four corners in pixels, a class and a difficulty on each line."""

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems
from augforge.data.readers import signatures, yolo
from augforge.data.readers.shape_values import points_of
from augforge.data.readers.tools import drawn
from augforge.data.readers.tools.collector import Collector, required_files
from augforge.data.readers.values import number
from augforge.data.records import Reading
from augforge.data.tree import BadFile, Tree

HEADERS = ("imagesource:", "gsd:", "acquisition dates:")


def detect(tree: Tree) -> bool:
    return bool(signatures.files_of(tree, "DOTA", ".txt"))


def read(tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
    files = required_files(tree, "DOTA", ".txt")
    found = Collector(tree, options, problems, [(file, file) for file in files])
    for file in files:
        if not (entry := found.entry(file, file, tree.where(file))):
            continue
        with found.blaming(entry, tree.where(file)):
            for line, text in enumerate(tree.text(file).splitlines(), 1):
                if not (words := text.split()) or text.strip().lower().startswith(HEADERS):
                    continue
                with found.blaming(entry, where := tree.where(file, line)):
                    if len(words) < 9:
                        raise BadFile(f'expected "x1 y1 x2 y2 x3 y3 x4 y4 class difficulty", not "{text[:60]}".')
                    difficulty = words.pop() if len(words) > 9 and words[-1] in ("0", "1", "2") else "0"
                    found.left["`difficult` flags"] += difficulty != "0"
                    entry.add(drawn.oriented(" ".join(words[8:]), points_of(list(map(number, words[:8]))), where))
    reading = found.reading()
    # Roboflow writes a class's spaces as hyphens in these files, and as they are in data.yaml.
    used = {each.name for entry in reading.entries for each in entry.annotations or ()}
    names = yolo.stated_classes(tree)
    reading.classes = [hyphened if (hyphened := name.replace(" ", "-")) in used - {*names} else name for name in names]
    return reading

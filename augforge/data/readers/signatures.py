"""Tell labelling tools' formats by how their files start."""

import re
from collections import defaultdict
from collections.abc import Sequence

from augforge.data.tree import BadFile, Tree, fold, parent, stem

HEAD_BYTES = 1 << 16
SAMPLE = 40  # files, of a folder that has one for each image
NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
SIGNATURES = {
    "DOTA": rf"\A\s*(?:(?:imagesource|gsd):.*\s*)*(?:{NUMBER}[ \t]+){{8}}(?!nan|inf)[^\W\d]|\A\s*imagesource:",
    "KITTI": rf"\A[a-z_]\S*(?: {NUMBER}){{14}}",
    "MOT": rf"\A\d+, ?-?\d+(?:, ?{NUMBER}){{7,8}}\s*$",
    "VIA": r"shape_attributes|_via_|via_project",
    "VIAME": rf'^"?# ?1: Detection or Track-id|\A(?:#.*\n)*\d+,[^,\n]+\.[a-z]{{3,4}},\d+(?:, ?{NUMBER}){{6}}, ?[^\W\d]',
    "BIIGLE": r"^.{0,2000}annotation.?label.?id",
    "Label Studio": r'"(?:rectangle|polygon|brush|keypoint|ellipse)labels"*\s*:|"(?:from_name|was_cancelled)"\s*:',
    "LabelMe": r'"shapes"\s*:\s*\[\s*(?:\{|\]\s*,\s*"image)',
    "CVAT XML": r"<annotations>",
}
_PATTERNS = {name: re.compile(pattern, re.I | re.M) for name, pattern in SIGNATURES.items()}
# The exports that have a reader.
READ_FROM = {
    "DOTA": ".txt files that are named after their images",
    "VIAME": "a .csv file",
    "BIIGLE": "the CSV report of image annotations",
    "Label Studio": "its JSON export",
    "LabelMe": "its .json files",
    "CVAT XML": "an .xml file",
}


def head_of(tree: Tree, file: str) -> str:
    try:
        return tree.data(file, HEAD_BYTES).replace(b"\0", b"").decode("utf-8-sig", "ignore")
    except BadFile:
        return ""


def format_of(tree: Tree, file: str) -> str | None:
    head = head_of(tree, file)
    return next((name for name, pattern in _PATTERNS.items() if pattern.search(head)), None)


def any_is(tree: Tree, name: str, files: Sequence[str]) -> bool:
    """Judged by a sample, since every dataset is asked about every format."""
    return any(_PATTERNS[name].search(head_of(tree, file)) for file in files[:: len(files) // SAMPLE + 1])


def files_of(tree: Tree, name: str, *suffixes: str) -> list[str]:
    """The files in one format. A folder's files that are named after images go together, so an empty one counts."""
    groups = defaultdict(list)
    for file in tree.annotation_files(*suffixes):
        groups[parent(file) if fold(stem(file)) in tree.images_by_stem else file].append(file)
    return [file for files in groups.values() if any_is(tree, name, files) for file in files]

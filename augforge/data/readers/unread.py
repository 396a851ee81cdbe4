"""Files that may be labels, and that no reader parsed."""

import re
from collections import defaultdict

from augforge.data.problems import Problems
from augforge.data.readers.signatures import NUMBER, READ_FROM, format_of, head_of
from augforge.data.tree import Tree, basename, fold, parent, stem, suffix
from augforge.errors import UserError

_EXPORT = "Export the labels as COCO, YOLO, Pascal VOC or CSV"
SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")
BINARY_LABELS = (".tfrecord", ".tfrecords", ".record", ".mat", ".geojson", ".shp")
TEXTS = (".txt", ".csv", ".tsv", ".tab", ".dat", ".json", ".jsonl", ".ndjson", ".odgt", ".manifest", ".xml", ".lst")
OTHER_DATA = (".parquet", ".pkl", ".npy", ".npz", ".h5", ".db", ".sqlite")
_ABOUT = re.compile(r"(readme|licen[cs]e|copying|citation|changelog|requirements)")
_LABEL_WORDS = re.compile(r"annot|label|box|instances|ground.?truth|(?<![a-z])gt(?![a-z])")
_FOUR_NUMBERS = re.compile(rf"(?<![\w.-])(?:{NUMBER}[ \t,;|]{{1,3}}){{3}}{NUMBER}(?![\w-])")
_GEOMETRY_KEY = re.compile(r"""["< ](b?box(es)?|bndbox|x_?min|points|polygons?|regions|coordinates)(["']\s*:|>|=)""")
_MASK_FOLDER = re.compile(r"(^|/)(masks?|labels?|annotations?|gt|ground.?truth)(/|$)")


def _may_be_labels(tree: Tree, file: str) -> bool:
    ending, name = suffix(file), fold(stem(file))
    if ending in SPREADSHEETS + BINARY_LABELS:
        return not name.startswith("~$")  # Office's lock file
    named = bool(_LABEL_WORDS.search(fold(file)))
    if ending in OTHER_DATA or _ABOUT.match(name):
        return named and ending in OTHER_DATA
    head = head_of(tree, file)
    if _FOUR_NUMBERS.search(head) or _GEOMETRY_KEY.search(head) or format_of(tree, file):
        return True
    # A text file without numbers is a caption, or a list of classes or images.
    return ending != ".txt" and (named or name in tree.images_by_stem)


def _masks(tree: Tree) -> list[str]:
    """Images in a folder of masks, each named after an image outside it."""
    masks = {image for image in tree.images if _MASK_FOLDER.search(fold(parent(image)))}
    others = {fold(stem(image)) for image in tree.images if image not in masks}
    return sorted(image for image in masks if fold(stem(image)).removesuffix("_mask") in others)


def refusal(tree: Tree, file: str) -> UserError:
    return UserError(
        f"{tree.where(file)}: this looks like labels, but {_advice(tree, file)}, "
        "or set `format: images` under `data:` to go without them."
    )


def _advice(tree: Tree, file: str) -> str:
    if suffix(file) in SPREADSHEETS:
        return "augforge does not read spreadsheets. Save it as CSV"
    if name := format_of(tree, file):
        if name in READ_FROM:
            return f"augforge reads the {name} format only from {READ_FROM[name]}. Export that"
        return f"augforge does not read the {name} format. {_EXPORT}"
    head = head_of(tree, file)
    if suffix(file) == ".txt" and re.match(rf"\s*\d+(?:\s+{NUMBER}){{4}}", head):
        folder = parent(file) or basename(file)
        return (
            f'no image goes with it. If these are YOLO labels, name them under `data:` with `annotations: "{folder}"`'
        )
    if suffix(file) in (".txt", ".tab", ".dat") and re.search(r"[\t,;].*[\t,;]", head.partition("\n")[0]):
        return "a table is read only from a .csv or .tsv file with a header. Rename it"
    return f"not in a format that augforge reads. {_EXPORT}"


def check(tree: Tree, has_labels: bool, problems: Problems) -> None:
    """Warn of label-like files that were not read. Raise if the dataset has no other labels."""
    candidates = tree.annotation_files(*TEXTS, *SPREADSHEETS, *BINARY_LABELS, *OTHER_DATA)
    files = [file for file in candidates if file not in tree.read and _may_be_labels(tree, file)]
    if not has_labels and (files := files or _masks(tree)):
        raise refusal(tree, next((file for file in files[:100] if format_of(tree, file)), files[0]))
    kinds = defaultdict(list)
    for file in files:
        kinds[parent(file), suffix(file)].append(file)
    for first, *more in kinds.values():
        others = f" and {len(more):,} more beside it were" if more else " was"
        message = f"it{others} not read. It may be labels, but {_advice(tree, first)}."
        problems.warn("unread_labels", tree.where(first), message)

"""Pascal VOC: one XML file for each image."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

from lxml import etree

from augforge.data.image_finder import ImageFinder
from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems, Where
from augforge.data.readers.agreement import Claim, reconcile
from augforge.data.readers.lists import lines, trainval_filling_in
from augforge.data.readers.shape_values import or_only_its_box, points_of
from augforge.data.readers.values import (
    ANGLE,
    CROWD,
    declared_size,
    degrees,
    is_set,
    mark_unlabelled,
    number,
    plain,
    sorted_names,
)
from augforge.data.records import Annotation, Entry, Reading
from augforge.data.tree import BadFile, Tree, basename, fold, parent, split_of_folder, split_of_path, stem, suffix
from augforge.errors import UserError

CORNERS = ("xmin", "ymin", "xmax", "ymax")
CLASS_ORDER = "labels.txt"
_MASKS = re.compile(r"(^|/)Segmentation(Class|Object)/")


def _is_voc(tree: Tree, file: str) -> bool:
    return re.search(rb"<annotation[\s>/]", tree.data(file, 2048).replace(b"\0", b"")) is not None


def _may_be_damaged(tree: Tree, file: str) -> bool:
    return fold(stem(file)) in tree.images_by_stem


def detect(tree: Tree) -> bool:
    return any(_is_voc(tree, file) for file in tree.annotation_files(".xml"))


def read(tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
    files = [file for file in tree.annotation_files(".xml") if _is_voc(tree, file) or _may_be_damaged(tree, file)]
    if not files:
        raise UserError(f"{tree.name}: no Pascal VOC file was found. It is XML that starts with <annotation>.")
    left: Counter[str] = Counter()
    tree.read.update(files)
    finder = ImageFinder(tree, [(file, file) for file in files], leave_out=_MASKS)
    claims, named_after = [], set()
    # Files that are named after their image go first; the `filename` inside is often stale.
    for file in sorted(files, key=lambda file: fold(stem(file)) not in tree.images_by_stem):
        root = _parse(tree, file, problems)
        try:
            image = _image_of(finder, file, "" if root is None else root.findtext("filename", ""))
        except BadFile as error:
            problems.error("ambiguous_image", tree.where(file), str(error))
            continue
        if not image or (image in named_after and not _is_version(stem(file), stem(image))):
            problems.warn("missing_image", tree.where(file), "no image goes with this annotation.")
            continue
        if fold(stem(file)) == fold(stem(image)):
            named_after.add(image)
        entry = tree.entry(image, split_of_path(image) or split_of_path(file))
        if root is None:
            entry.blame(problems[-1])
        else:
            _annotate(entry, root, tree.where(file), options, problems, left)
        claims.append(Claim(file, entry))
    found = {entry.path.removeprefix(tree.path("")): entry for entry in reconcile(tree, claims)}
    problems.left_behind(tree.where(), left)
    names = sorted_names(annotation.name for entry in found.values() for annotation in entry.annotations or ())
    rest = {image: tree.entry(image) for image in tree.images if image not in found and not _MASKS.search(image)}
    entries = _by_image_sets(tree, dict(sorted((found | rest).items())), problems)
    unlabelled = [entry for entry in entries if entry.annotations is None and not entry.faulty]
    mark_unlabelled(unlabelled, tree, options, problems)
    listed = [name for file in tree.named(CLASS_ORDER)[:1] for name in lines(tree, file) if name]
    return Reading(entries, listed if set(names) <= set(listed) else names, "xyxy")


def _is_version(name: str, image: str) -> bool:
    """`a - Copy.xml` is another annotation of `a.jpg`, whereas `b.xml` and `a_2.xml` have a stale `filename`."""
    return re.match(rf"{re.escape(fold(image))}(?![^\W_]|_\d+$)", fold(name)) is not None


def _parse(tree: Tree, file: str, problems: Problems) -> Any:
    try:
        return etree.fromstring(tree.data(file), etree.XMLParser(resolve_entities=False, no_network=True))
    except etree.XMLSyntaxError as error:
        problems.error("bad_label", tree.where(file, error.lineno), f"not valid XML: {error.msg}.")
        return None


def _image_of(finder: ImageFinder, file: str, filename: str) -> str | None:
    named = basename(filename.strip().replace("\\", "/"))
    if fold(stem(file)) not in finder.tree.images_by_stem:
        return (
            finder.find(f"{parent(file)}/{named}" if named == filename.strip() else filename, file) if named else None
        )
    # If both a.jpg and a.png exist, `filename` picks the extension.
    ending = suffix(named) if fold(stem(named)) == fold(stem(file)) else ".xml"
    return finder.find(file[:-4] + ending, file)


def _annotate(
    entry: Entry, root: Any, file: Where, options: DatasetOptions, problems: Problems, left: Counter[str]
) -> None:
    entry.annotations = []
    entry.declared = declared_size(root.findtext("size/width"), root.findtext("size/height"))
    for item in root.iterfind("object"):  # direct children only: a `part` has a name and a box of its own
        where = Where(file.file, item.sourceline)
        left["parts of objects"] += len(item.findall("part"))
        left["`difficult` flags"] += item.findtext("difficult", "").strip() == "1"
        left["attributes"] += item.find("attributes/*") is not None
        try:
            if not (name := item.findtext("name", "").strip()):
                raise BadFile("the object has no <name>.")
            if item.find("bndbox") is None:
                raise BadFile("the object has no <bndbox>.")
            x1, y1, x2, y2 = (number(item.findtext(f"bndbox/{corner}", "").strip()) for corner in CORNERS)
            rotation, oriented, crowd = _rotation_and_crowd(item, options)
        except BadFile as error:
            entry.fail(problems, "bad_label", where, str(error))
            continue
        (x1, x2), (y1, y2) = _edges(x1, x2), _edges(y1, y2)
        entry.add(annotation := Annotation(name, (x1, y1, x2, y2), where, rotation, crowd, oriented=oriented))
        if not rotation and item.find("polygon/x1") is not None:  # as Roboflow writes it: x1, y1, x2 and so on
            with or_only_its_box(problems, where):
                annotation.polygon = [[points_of([value.text for value in item.iterfind("polygon/*")])]]
        else:
            left["polygons"] += item.find("polygon") is not None


def _rotation_and_crowd(item: Any, options: DatasetOptions) -> tuple[float, bool, bool]:
    tags = {plain(str(child.tag)): child.text for child in (*item, *item.find("bndbox"))}
    attributes = {plain(each.findtext("name", "")): each.findtext("value") for each in item.iterfind("attributes/*")}
    # CVAT keeps a box unrotated, with its angle in degrees among the attributes.
    rotation = degrees(attributes.get("rotation"), options.rotation or "degrees")
    is_cvats = bool(rotation)
    rotation = rotation or next((degrees(tags[name], options.rotation) for name in ANGLE if name in tags), 0.0)
    return rotation, is_cvats, any(is_set(fields.get(name)) for fields in (tags, attributes) for name in CROWD)


def _edges(first: float, last: float) -> tuple[float, float]:
    """VOC coordinates are 1-based and inclusive. Equal min and max are a stray click, and get zero area."""
    return first - (first < last), last - (last < first)


def _by_image_sets(tree: Tree, entries: dict[str, Entry], problems: Problems) -> list[Entry]:
    """Splits from ImageSets/Main."""
    files = [file for file in tree.with_suffix(".txt") if re.search(r"(^|/)imagesets(/main)?$", fold(parent(file)))]
    split_of = {file: split for file in files if (split := split_of_folder(stem(file)))}
    listed = []
    for file in split_of:
        for line, name in enumerate(lines(tree, file), 1):
            matches = tree.images_by_stem.get(fold(basename(name))) or tree.images_by_stem.get(fold(stem(name)), [])
            matches = [image for image in matches if image in entries]
            # A name may recur in VOC2007 and VOC2012, or in two subfolders.
            matches = [
                image for image in matches if fold(image).startswith(fold(file).partition("imagesets")[0])
            ] or matches
            matches = [image for image in matches if f"/{name}." in f"/{image}"] or matches
            if name and not matches:
                problems.warn("missing_image", tree.where(file, line), f'no image "{name}" in the dataset.')
            listed += [(image, file) for image in matches]
    splits: dict[str, list[str]] = defaultdict(list)
    for image, file in trainval_filling_in(listed):
        if split_of[file] not in splits[image]:
            splits[image].append(split_of[file])
    if not splits:
        return list(entries.values())
    if unread := [image for image in entries if image not in splits]:
        message = f"images that no split names are left out ({len(unread):,}), such as {unread[0]}."
        problems.note("not_listed", tree.where(), message)
    return [replace(entry, split=split) for image, entry in entries.items() for split in splits.get(image, ())]

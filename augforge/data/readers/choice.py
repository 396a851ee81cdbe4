"""Choose a dataset's reader, and make sure that no other labels in it were passed over."""

from contextlib import suppress

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems
from augforge.data.readers import folders, unread
from augforge.data.readers.base import Reader
from augforge.data.readers.values import sorted_names
from augforge.data.records import Annotation, Reading
from augforge.data.tree import BadFile, Tree
from augforge.errors import AugforgeError, OptionError, UserError
from augforge.interfaces.registry import Registry


def read(tree: Tree, options: DatasetOptions, problems: Problems, registry: Registry) -> tuple[str, Reading]:
    """The format's name and all that its reader found."""
    chosen, *others = [_named(options.format, registry)] if options.format else _detect(tree, registry)
    reading = read_with(chosen, tree, options, problems)
    for other in others:
        _compare(tree, chosen.plugin_name, reading, other, options, problems)
    if not chosen.embeds_images and options.format not in ("images", "classes"):
        check_unread(tree, chosen.plugin_name, reading, problems)
    return chosen.plugin_name, reading


def read_with(reader: Reader, tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
    try:
        reading = reader.read(tree, options, problems)
    except BadFile as error:
        raise UserError(f"{tree.name}, read as {reader.plugin_name}: {error}") from error
    if not isinstance(reading, Reading):
        raise AugforgeError(f'the reader "{reader.plugin_name}" must return a Reading, not {type(reading).__name__}.')
    # A reader need list classes only to give their order, or those that no image has.
    names = [annotation.name for entry in reading.entries for annotation in entry.annotations or ()]
    names += [entry.label for entry in reading.entries if entry.label is not None]
    reading.classes += sorted_names(set(names).difference(reading.classes))
    return reading


def _named(name: str, registry: Registry) -> Reader:
    try:
        return registry.find("reader", name).build()
    except OptionError as error:
        raise UserError(f"data.format: {error}") from error


def check_unread(tree: Tree, chosen: str, reading: Reading, problems: Problems) -> None:
    """Folders such as `video1` and `video2` pass for classes, so those do not count as labels here."""
    has_labels = any(entry.annotations or entry.label or entry.faulty for entry in reading.entries)
    unread.check(tree, has_labels and chosen != "classes", problems)


def _detect(tree: Tree, registry: Registry) -> list[Reader]:
    """The readers of the formats that the dataset holds, the likeliest first."""
    readers = sorted((spec.build() for spec in registry.working("reader")[0]), key=lambda each: each.priority)
    if embedding := next((each for each in readers if each.embeds_images and each.detect(tree)), None):
        return [embedding]
    if not tree.images:
        archives = tree.with_suffix(".zip", ".tar", ".gz", ".7z", ".rar")
        hint = f" Archives inside it, such as {archives[0]}, are not opened: unpack them first." if archives else ""
        if tree.own_datasets:
            hint = f" What augforge wrote there is read only if you name it, as in {tree.where(tree.own_datasets[0])}."
        raise UserError(f"{tree.name}: no images were found in it.{hint}")
    if not (found := [each for each in readers if not each.embeds_images and each.detect(tree)]):
        return [_named("classes" if folders.detect_classes(tree) else "images", registry)]
    return [each for each in found if each.plugin_name not in found[0].supersedes]


def _compare(
    tree: Tree, chosen: str, reading: Reading, reader: Reader, options: DatasetOptions, problems: Problems
) -> None:
    """Labels in a second format must be a conversion of the first, and not a later or an earlier version."""
    other = reader.plugin_name
    second, already_read = Reading([]), set(tree.read)
    with suppress(UserError):
        second = read_with(reader, tree, options.model_copy(update={"unlabelled": None}), Problems())
    if not any(entry.annotations for entry in second.entries):
        tree.read = already_read
        return
    counts = {entry.path: _count(entry.annotations) for entry in reading.entries if not entry.faulty}
    for entry in second.entries:
        if entry.annotations and not entry.faulty and counts.get(entry.path) not in (None, _count(entry.annotations)):
            raise UserError(
                f"{tree.name}: its {chosen} and {other} labels disagree about {entry.id}. "
                f"Name the right ones under `data:`, with `format: {chosen}` or `format: {other}`."
            )
    message = f"read as {chosen}, though it also holds {other} labels. `format:` chooses."
    problems.note("several_formats", tree.where(), message)


def _count(annotations: list[Annotation] | None) -> int:
    """Not every format can hold a crowd region."""
    return sum(not annotation.crowd for annotation in annotations or ())

"""What an export format has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from augforge.data.options import TaskName
from augforge.data.records import Record
from augforge.geometry.keypoints import Skeleton
from augforge.interfaces.options import Plugin

# Each split that has images, with its records by the path of their image within the export.
Splits = Mapping[str, Mapping[str, Record]]
Files = Iterator[tuple[str, str | bytes]]  # path within the export, and content


def skeleton_in(splits: Splits) -> Skeleton | None:
    boxes = (record.boxes for records in splits.values() for record in records.values())
    return next((each.skeleton for each in boxes if each and each.skeleton), None)


class Writer(Plugin, ABC):
    """One export format. augforge chooses, names and stores the images; a writer places and annotates them."""

    plugin_kind = "writer"
    #: Whether it takes only images that have `boxes`. If not, those with just a `label` are written too.
    needs_boxes: ClassVar[bool] = True
    #: Whether it can mark a crowd region. If not, an image that has one is left out.
    holds_crowd: ClassVar[bool] = False
    #: The tasks that it can write. For any but `detect`, it is given only images whose objects have that shape.
    tasks: ClassVar[tuple[TaskName, ...]] = ("detect",)
    #: The file to give to a trainer, if that is not the folder itself.
    main_file: ClassVar[str] = ""
    #: The class names, which labels index, and the task of this export. They are set after __init__.
    classes: Sequence[str] = ()
    task: TaskName = "detect"
    #: Each image's number within its split, by its path in the export. It does not depend on what is left out.
    image_ids: Mapping[str, int] = {}

    def prepare(self) -> None:
        """Called before anything is written. Raise UserError for a class name that the format cannot hold."""

    @abstractmethod
    def image_folder(self, split: str, record: Record) -> str:
        """The folder that this image goes in, within the export."""

    @abstractmethod
    def annotations(self, splits: Splits) -> Files:
        """Every file other than the images. No two images share a file stem, even across splits."""

    def notes(self, splits: Splits) -> list[str]:
        """What the user should be told before training on this export."""
        return []

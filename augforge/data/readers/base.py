"""The base class for readers."""

from abc import ABC, abstractmethod
from typing import ClassVar

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems
from augforge.data.records import Reading
from augforge.data.tree import Tree
from augforge.interfaces.options import Plugin


class Reader(Plugin, ABC):
    """One dataset format. It reports what the files say; augforge opens the images and validates the boxes."""

    plugin_kind = "reader"
    #: If several readers detect their format, the lowest number reads it. The built-in ones start at 10.
    priority: ClassVar[int] = 0
    #: Formats whose readers would also claim its files, and so need not be asked for a second opinion.
    supersedes: ClassVar[tuple[str, ...]] = ()
    #: Whether its images lie inside its own files. Such a dataset is read by it alone.
    embeds_images: ClassVar[bool] = False

    @abstractmethod
    def detect(self, tree: Tree) -> bool:
        """Whether the dataset is in this format. Every dataset is asked about, so be quick."""

    @abstractmethod
    def read(self, tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
        """An entry for each image. Read files through `tree`, which names those that nothing read."""

"""The built-in readers as plugins. Each format's rules are in a module of its own."""

from augforge.data.readers import coco, darknet, folders, huggingface, imagefolder, table, voc, yolo
from augforge.data.readers.base import Reader
from augforge.data.tree import Tree


def _never(tree: Tree) -> bool:
    """Any folder of images would do, so these are what is left when no other reader claims it."""
    return False


class HuggingFaceReader(Reader):
    """Hugging Face datasets, as Parquet or from save_to_disk."""

    priority = 10
    embeds_images = True
    detect = staticmethod(huggingface.detect)
    read = staticmethod(huggingface.read)


class ImageFolderReader(Reader):
    """Hugging Face's imagefolder: images beside a metadata file."""

    priority = 20
    supersedes = ("csv",)
    detect = staticmethod(imagefolder.detect)
    read = staticmethod(imagefolder.read)


class YoloReader(Reader):
    """YOLO, as Ultralytics and Roboflow lay it out."""

    priority = 30
    supersedes = ("darknet",)
    detect = staticmethod(yolo.detect)
    read = staticmethod(yolo.read)


class DarknetReader(Reader):
    """YOLO label files beside their images."""

    priority = 40
    detect = staticmethod(darknet.detect)
    read = staticmethod(darknet.read)


class CocoReader(Reader):
    """COCO JSON."""

    priority = 50
    detect = staticmethod(coco.detect)
    read = staticmethod(coco.read)


class VocReader(Reader):
    """Pascal VOC XML."""

    priority = 60
    detect = staticmethod(voc.detect)
    read = staticmethod(voc.read)


class CsvReader(Reader):
    """CSV with one box a row."""

    priority = 70
    detect = staticmethod(table.detect)
    read = staticmethod(table.read)


class ClassFoldersReader(Reader):
    """A folder of images for each class."""

    detect = staticmethod(_never)
    read = staticmethod(folders.read_classes)


class ImagesReader(Reader):
    """Any images, without labels."""

    detect = staticmethod(_never)
    read = staticmethod(folders.read_images)

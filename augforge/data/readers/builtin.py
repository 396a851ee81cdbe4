"""The built-in readers as plugins. Each format's rules are in a module of its own."""

from augforge.data.readers import coco, darknet, folders, huggingface, imagefolder, table, voc, yolo
from augforge.data.readers.base import Reader
from augforge.data.readers.tools import biigle, cvat, dota, label_studio, labelme, viame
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


class LabelMeReader(Reader):
    """LabelMe JSON, one file for each image."""

    priority = 80
    detect = staticmethod(labelme.detect)
    read = staticmethod(labelme.read)


class CvatReader(Reader):
    """CVAT XML, for images or for video."""

    priority = 90
    detect = staticmethod(cvat.detect)
    read = staticmethod(cvat.read)


class LabelStudioReader(Reader):
    """Label Studio JSON or JSON-MIN."""

    priority = 100
    detect = staticmethod(label_studio.detect)
    read = staticmethod(label_studio.read)


class DotaReader(Reader):
    """DOTA text files of oriented boxes."""

    priority = 110
    detect = staticmethod(dota.detect)
    read = staticmethod(dota.read)


class ViameReader(Reader):
    """VIAME CSV, as DIVE exports it."""

    priority = 120
    detect = staticmethod(viame.detect)
    read = staticmethod(viame.read)


class BiigleReader(Reader):
    """BIIGLE's CSV report of image annotations."""

    priority = 130
    detect = staticmethod(biigle.detect)
    read = staticmethod(biigle.read)


class ClassFoldersReader(Reader):
    """A folder of images for each class."""

    detect = staticmethod(_never)
    read = staticmethod(folders.read_classes)


class ImagesReader(Reader):
    """Any images, without labels."""

    detect = staticmethod(_never)
    read = staticmethod(folders.read_images)

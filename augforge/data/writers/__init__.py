"""One writer for each export format."""

from augforge.data.writers.base import Writer
from augforge.data.writers.coco import CocoWriter
from augforge.data.writers.imagefolder import ImageFolderWriter
from augforge.data.writers.voc import VocWriter
from augforge.data.writers.yolo import YoloWriter

__all__ = ["WRITERS", "Writer"]

WRITERS: dict[str, type[Writer]] = {
    "yolo": YoloWriter,
    "coco": CocoWriter,
    "voc": VocWriter,
    "imagefolder": ImageFolderWriter,
}

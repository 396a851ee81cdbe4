"""One writer for each export format. Each lays out the images, then returns its annotation files."""

from collections.abc import Callable
from typing import NamedTuple

from augforge.data.writers import coco, imagefolder, voc, yolo
from augforge.data.writers.items import Files, Item


class Writer(NamedTuple):
    image_folder: Callable[[Item, list[str]], str]
    annotations: Callable[[list[Item], list[str]], Files]
    needs_boxes: bool = True


WRITERS = {
    "yolo": Writer(yolo.image_folder, yolo.annotations),
    "coco": Writer(coco.image_folder, coco.annotations),
    "voc": Writer(voc.image_folder, voc.annotations),
    "imagefolder": Writer(imagefolder.image_folder, imagefolder.annotations, needs_boxes=False),
}

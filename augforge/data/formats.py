"""The built-in readers and writers, announced through the same hooks as a third party's."""

from augforge.interfaces.hooks import hookimpl


@hookimpl
def augforge_readers() -> dict[str, str]:
    return {
        "huggingface": "augforge.data.readers.builtin:HuggingFaceReader",
        "imagefolder": "augforge.data.readers.builtin:ImageFolderReader",
        "yolo": "augforge.data.readers.builtin:YoloReader",
        "darknet": "augforge.data.readers.builtin:DarknetReader",
        "coco": "augforge.data.readers.builtin:CocoReader",
        "voc": "augforge.data.readers.builtin:VocReader",
        "csv": "augforge.data.readers.builtin:CsvReader",
        "labelme": "augforge.data.readers.builtin:LabelMeReader",
        "cvat": "augforge.data.readers.builtin:CvatReader",
        "label_studio": "augforge.data.readers.builtin:LabelStudioReader",
        "dota": "augforge.data.readers.builtin:DotaReader",
        "viame": "augforge.data.readers.builtin:ViameReader",
        "biigle": "augforge.data.readers.builtin:BiigleReader",
        "classes": "augforge.data.readers.builtin:ClassFoldersReader",
        "images": "augforge.data.readers.builtin:ImagesReader",
    }


@hookimpl
def augforge_writers() -> dict[str, str]:
    return {
        "yolo": "augforge.data.writers.yolo:YoloWriter",
        "coco": "augforge.data.writers.coco:CocoWriter",
        "rfdetr": "augforge.data.writers.coco:RfDetrWriter",
        "voc": "augforge.data.writers.voc:VocWriter",
        "imagefolder": "augforge.data.writers.imagefolder:ImageFolderWriter",
    }

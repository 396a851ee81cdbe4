"""A recipe inside Ultralytics' trainer: `python ultralytics_trainer.py RECIPE EXPORT/data.yaml EPOCHS [SIZE]`.

EXPORT is what `augforge export DATA --format yolo` wrote for the recipe's data. Ultralytics' own augmentation follows.
"""

import os
import sys

os.environ.setdefault("YOLO_OFFLINE", "true")  # no analytics

import cv2
import numpy as np
from ultralytics import YOLO
from ultralytics.data import YOLODataset
from ultralytics.models.yolo.detect import DetectionTrainer

import augforge


class RecipeDataset(YOLODataset):
    def get_image_and_label(self, index):
        label = self.labels[index]
        image = cv2.imread(label["im_file"], cv2.IMREAD_COLOR_RGB)
        centres, sizes = np.hsplit(label["bboxes"] * (image.shape[1::-1] * 2), 2)
        boxes = augforge.Boxes.from_xywh(np.hstack([centres - sizes / 2, sizes]), label["cls"][:, 0])
        sample = self.recipe(augforge.Sample(image, boxes))
        scale = self.imgsz / max(sample.width, sample.height)
        image = cv2.resize(sample.image[..., ::-1], None, fx=scale, fy=scale)
        changed = {
            "img": image,
            "ori_shape": (sample.height, sample.width),
            "resized_shape": image.shape[:2],
            "cls": sample.boxes.labels[:, None].astype(np.float32),
            "bboxes": sample.boxes.yolo(sample.width, sample.height).astype(np.float32),
        }
        return self.update_labels_info(label | changed)


class RecipeTrainer(DetectionTrainer):
    def build_dataset(self, img_path, mode="train", batch=None):
        if mode != "train":
            return super().build_dataset(img_path, mode, batch)
        dataset = RecipeDataset(img_path, imgsz=self.args.imgsz, batch_size=batch, hyp=self.args, data=self.data)
        dataset.recipe = augforge.transform(sys.argv[1])
        dataset.buffer = list(range(len(dataset)))  # the images that its mosaic draws from
        return dataset


if __name__ == "__main__":
    data, epochs, size = [*sys.argv[2:], 640][:3]
    model = YOLO("yolo11n.yaml")
    model.train(trainer=RecipeTrainer, data=data, epochs=int(epochs), imgsz=int(size), plots=False, amp=False)
    print(f"loss {sum(model.trainer.label_loss_items(model.trainer.tloss).values()):.3f}")

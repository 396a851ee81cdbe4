"""Find objects with a trained detector."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from ultralytics.data.augment import LetterBox
from ultralytics.utils.nms import non_max_suppression
from ultralytics.utils.ops import scale_boxes

from augforge.checks.yolo.model import build_model
from augforge.checks.yolo.task import Schedule
from augforge.data.records import Record
from augforge.feeding import Batcher, ahead
from augforge.images import decode


class Detector:
    def __init__(self, schedule: Schedule, weights: Mapping[str, torch.Tensor]) -> None:
        self.schedule, model = schedule, build_model(schedule.model, schedule.class_count)
        model.load_state_dict(weights)
        self.model = model.to(schedule.device, memory_format=torch.channels_last).eval()

    @torch.inference_mode()
    def in_images(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each image, rows of x1, y1, x2, y2, confidence and class in its own pixels, most confident first."""
        frame = (self.schedule.size, self.schedule.size)
        boxed = np.stack([LetterBox(frame)(image=image) for image in images])
        raw = self.model(torch.from_numpy(boxed).to(self.schedule.device).permute(0, 3, 1, 2) / 255)[0]
        # Past its time limit, NMS would silently return nothing for the rest of the batch.
        found = non_max_suppression(
            raw, 0.001, 0.6, multi_label=True, max_det=100, max_time_img=1e6, end2end=self.model.end2end
        )
        for image, boxes in zip(images, found, strict=True):
            boxes[:, :4] = scale_boxes(frame, boxes[:, :4], image.shape[:2])
        return [boxes.cpu().numpy() for boxes in found]

    def in_records(self, records: Sequence[Record]) -> np.ndarray:
        """The same rows in one table, each led by its image's index."""
        batch = self.schedule.batch
        images = ahead(lambda record: decode(record.read()), records, batch * (self.schedule.device != "cpu"))
        found = Batcher(batch).map(self.in_images, images)
        rows = [np.insert(boxes, 0, index, axis=1) for index, boxes in enumerate(found)]
        return np.concatenate([np.empty((0, 7), np.float32), *rows])

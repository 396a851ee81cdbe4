# shift.py
import cv2
import numpy as np

from augforge.plugin import Sample, Transform


class Shift(Transform):
    def apply(self, sample, draw):
        matrix = np.eye(3)
        matrix[:2, 2] = draw.rng.uniform(-20, 20, 2)
        size = sample.width, sample.height
        boxes = sample.boxes and sample.boxes.warped(matrix, *size)
        return Sample(cv2.warpAffine(sample.image, matrix[:2], size), boxes, sample.label)

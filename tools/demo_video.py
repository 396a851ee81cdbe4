"""A dive to try the manual on: a camera that travels along a row of demo scenes, whose boxes are known."""

from pathlib import Path

import cv2
import numpy as np

from augforge.data.demo.debris import CLASSES
from augforge.data.demo.scene import HEIGHT, WIDTH, draw_scene

RATE, SPEED = 25, 110  # frames and pixels a second
MIN_VISIBLE = 0.3  # of an object at the frame's edge, to have a box
SEAM = 12  # pixels either side, over which one scene fades into the next


class Dive:
    def __init__(self, seed, seconds):
        self.frames = seconds * RATE
        rng = np.random.default_rng(seed)
        scenes = [draw_scene(rng) for _ in range(seconds * SPEED // WIDTH + 3)]
        self.seabed = np.hstack([image for image, _ in scenes])
        for seam in range(WIDTH, self.seabed.shape[1], WIDTH):
            strip = self.seabed[:, seam - SEAM : seam + SEAM]
            weight = 1 - np.abs(np.linspace(-1, 1, 2 * SEAM))[:, None]
            strip[:] = strip * (1 - weight) + cv2.blur(strip, (SEAM, 1)) * weight
        self.xyxy = np.vstack([boxes.xyxy + np.array([1, 0, 1, 0]) * i * WIDTH for i, (_, boxes) in enumerate(scenes)])
        self.labels = np.concatenate([boxes.labels for _, boxes in scenes])

    def camera(self, frame):
        """Its zoom and its top left corner. It surges and bobs, as a diver's does."""
        time = frame / RATE
        zoom = 1.1 + 0.06 * np.sin(time / 2)
        return zoom, np.array([SPEED * (time + np.sin(time / 2)), (HEIGHT - HEIGHT / zoom) * (1 + np.sin(time)) / 2])

    def write(self, path):
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"mp4v"), RATE, (WIDTH, HEIGHT))
        for frame in range(self.frames):
            zoom, corner = self.camera(frame)
            view = cv2.warpAffine(self.seabed, zoom * np.column_stack([np.eye(2), -corner]), (WIDTH, HEIGHT))
            writer.write(view[..., ::-1])
        writer.release()

    def label(self, image):
        """Write a picked frame's known boxes beside it, as a labelling tool's YOLO export would."""
        zoom, corner = self.camera(int(image.stem.rpartition("frame")[2]))
        whole = (self.xyxy - np.tile(corner, 2)) * zoom / (WIDTH, HEIGHT, WIDTH, HEIGHT)
        rows = [
            f"{label} {' '.join(map(str, [*(box[:2] + box[2:]) / 2, *box[2:] - box[:2]]))}\n"
            for label, box, full in zip(self.labels, whole.clip(0, 1), whole, strict=True)
            if np.prod(box[2:] - box[:2]) >= MIN_VISIBLE * np.prod(full[2:] - full[:2])
        ]
        image.with_suffix(".txt").write_text("".join(rows))
        Path(image.parent, "classes.txt").write_text("\n".join(CLASSES))

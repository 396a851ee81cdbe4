"""The floor: decode each image once and encode its copies, changing nothing. Usage: codec_script.py YOLO_FOLDER OUT"""

import sys
from multiprocessing import get_context
from pathlib import Path

import by_hand
import cv2

SOURCE, OUT = map(Path, sys.argv[1:])


def work(path):
    made = by_hand.read(path)
    for copy in range(by_hand.COPIES):
        by_hand.write(OUT / f"{path.stem}_{copy}", *made)


if __name__ == "__main__":
    OUT.mkdir(parents=True)
    cv2.setNumThreads(0)
    with get_context("fork").Pool(2) as pool:  # quicker to start than the default
        pool.map(work, by_hand.images(SOURCE), chunksize=16)

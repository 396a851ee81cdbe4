"""What a careful user would write by hand. Usage: pool_script.py YOLO_FOLDER OUT"""

import sys
from multiprocessing import get_context
from pathlib import Path

import by_hand

SOURCE, OUT = map(Path, sys.argv[1:])


def work(path):
    for copy, made in enumerate(by_hand.copies(path)):
        by_hand.write(OUT / f"{path.stem}_{copy}", *made)


if __name__ == "__main__":
    OUT.mkdir(parents=True)
    by_hand.classical()
    paths = by_hand.images(SOURCE)
    with get_context("fork").Pool(2) as pool:  # quicker to start than the default
        pool.map(work, paths, chunksize=min(16, 1 + len(paths) // 64))  # so that both workers finish together

"""Merge the boxes of a frame's tiles into one for each object.

NMS would not do: the IoU of an object's box with that of a cut part is low, and two parts may have none.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from augforge.boxes import Boxes
from augforge.geometry.windows import iou, pairs, shared

SAME_OBJECT_IOU = 0.5  # within the area that both tiles show
BORDER_SHARE = 0.01  # of a tile's side: a box that ends this near a border may go on beyond it
OUTWARDS = np.array([-1, -1, 1, 1])


class TileBoxes:
    """Each window's boxes, moved into the frame. A box is `cut` if it ends at a border that is not the frame's."""

    def __init__(self, found: Sequence[Boxes], windows: np.ndarray, width: int, height: int) -> None:
        boxes = Boxes.concatenate(found)
        self.tile = np.repeat(np.arange(len(found)), list(map(len, found)))
        origins = np.tile(windows[self.tile, :2], 2)
        self.boxes = boxes.moved(boxes.xyxy + origins)
        margin = OUTWARDS * BORDER_SHARE * (windows[:, 2:] - windows[:, :2]).max()
        self.outer = windows + margin
        self.inner = np.where(windows == (0, 0, width, height), OUTWARDS * 1e9, windows - margin)
        at_border = (self.boxes.xyxy - self.inner[self.tile]) * OUTWARDS > 0
        self.cut = at_border.any(axis=1)
        # A little past the border, so that two parts meet even where tiles do not overlap.
        self.reach = np.where(at_border, self.outer[self.tile], self.boxes.xyxy)

    def seen_better_elsewhere(self) -> np.ndarray:
        """The cut boxes that lie clear of another tile's borders. That tile shows more of the object."""
        cut = np.flatnonzero(self.cut)
        covered, _ = pairs(self.boxes.xyxy[cut], self.inner, "covered_by")
        return np.asarray(cut[covered])

    def merged(self, without: Sequence[int] | np.ndarray = ()) -> Boxes:
        """An object has its best score, and its best uncut box or else the box round its parts."""
        scores = np.nan_to_num(self.boxes.column("scores"), nan=1)
        order = np.argsort(-scores, kind="stable")
        neighbours, taken = self._neighbours(scores), set(np.asarray(without).tolist())
        xyxy, tiles, leaders = self.boxes.xyxy.copy(), self.tile.tolist(), []
        for leader in (each for each in order.tolist() if each not in taken):
            parts, used = [leader], {tiles[leader]}
            taken.add(leader)
            for part in parts:  # it grows, as an object may span many tiles
                for other in neighbours.get(part, ()):
                    if other not in taken and tiles[other] not in used:  # two boxes of one tile are two objects
                        parts.append(other)
                        taken.add(other)
                        used.add(tiles[other])
            if self.cut[leader]:
                whole = sorted((each for each in parts if not self.cut[each]), key=lambda each: -scores[each])
                chosen = self.boxes.xyxy[whole[:1] or parts]
                xyxy[leader] = *chosen[:, :2].min(axis=0), *chosen[:, 2:].max(axis=0)
            leaders.append(leader)
        return self.boxes.moved(xyxy)[np.array(leaders, int)]

    def _neighbours(self, scores: np.ndarray) -> dict[int, list[int]]:
        """For each box, those of other tiles that may be the same object, most confident first."""
        first, second = pairs(self.reach, self.reach)
        possible = (self.tile[first] != self.tile[second]) & (self.boxes.labels[first] == self.boxes.labels[second])
        first, second = first[possible], second[possible]
        both = shared(self.outer[self.tile[first]], self.outer[self.tile[second]])
        overlaps = iou(shared(self.reach[first], both), shared(self.reach[second], both))
        neighbours = defaultdict(list)
        for at in np.lexsort((-overlaps, -scores[second])):
            if overlaps[at] >= SAME_OBJECT_IOU:
                neighbours[int(first[at])].append(int(second[at]))
        return neighbours


def merge_detections(found: Sequence[Boxes], windows: np.ndarray) -> Boxes:
    """A detector's boxes for each window of a grid, as boxes of the frame, most confident first."""
    boxes = TileBoxes(found, windows, *windows[-1, 2:])
    return boxes.merged(without=boxes.seen_better_elsewhere())

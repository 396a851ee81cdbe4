"""Find pictures that are copies of each other, from their grey thumbnails, a block at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np

from augforge.data.records import Record
from augforge.data.tree import basename
from augforge.images import THUMBNAIL, thumbnail

NEAR = 0.99  # correlation; at 0.95 unrelated underwater frames begin to pass
BLOCK = 1024
FREQUENCIES = 8
ALIGNED = 0.9  # correlation of fine detail, once two pictures with one name are aligned
MAX_NAMESAKES = 400
QUICK_ROUNDS = 3

Pairs = tuple[np.ndarray, np.ndarray]


class Groups:
    """Union-find over whole arrays of pairs. A group is named by its first member."""

    def __init__(self, count: int) -> None:
        self.parents = np.arange(count)

    def find(self, members: np.ndarray) -> np.ndarray:
        roots = self.parents[members]
        while (roots != (above := self.parents[roots])).any():
            self.parents[roots] = self.parents[above]
            roots = above
        self.parents[members] = roots
        return roots

    def join(self, left: np.ndarray, right: np.ndarray) -> None:
        while len(left):
            left, right = self.find(left), self.find(right)
            apart = left != right
            left, right = left[apart], right[apart]
            np.minimum.at(self.parents, np.maximum(left, right), np.minimum(left, right))

    def join_equal(self, keys: Iterable[object]) -> None:
        """Join members whose keys are equal and not None."""
        first: dict[object, int] = {}
        leaders = [index if key is None else first.setdefault(key, index) for index, key in enumerate(keys)]
        self.join(np.arange(len(leaders)), np.array(leaders, int))

    def roots(self) -> np.ndarray:
        return self.find(np.arange(len(self.parents)))


class Links:
    """What near-duplicate pairs show: the groups, and which members are `trained` or pair with one that is."""

    def __init__(self, trained: np.ndarray) -> None:
        self.groups, self.trained, self.touches = Groups(len(trained)), trained, trained.copy()

    def add(self, left: np.ndarray, right: np.ndarray) -> None:
        self.groups.join(left, right)
        for one, other in ((left, right), (right, left)):
            near_trained = one[self.trained[other]]
            self.touches[near_trained] = True

    def settled(self, members: np.ndarray) -> bool:
        """Whether no pair among these could add anything."""
        return not np.ptp(self.groups.find(members)) and (
            self.touches[members].all() or not self.trained[members].any()
        )

    def would_add(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """A boolean matrix of the pairs that could."""
        adds = self.groups.find(rows)[:, None] != self.groups.find(columns)
        adds |= ~self.touches[rows, None] & self.trained[columns]
        adds |= self.trained[rows, None] & ~self.touches[columns]
        return np.asarray(adds)


def thumbnails(records: Sequence[Record]) -> np.ndarray:
    return np.array([record.thumbnail for record in records], np.uint8).reshape(-1, THUMBNAIL, THUMBNAIL)


def unit(pictures: np.ndarray) -> np.ndarray:
    """Centred and scaled, so that a dot product is a correlation. A blank picture matches nothing."""
    centred = pictures.astype(np.float32)
    centred -= centred.mean(axis=(-2, -1), keepdims=True)
    return centred / np.maximum(np.sqrt((centred**2).sum(axis=(-2, -1), keepdims=True)), 1e-3)


def link_near(pictures: np.ndarray, links: Links, threshold: float = NEAR) -> None:
    """As if given every pair that correlates above `threshold`, as it is or after a flip or a 90-degree rotation.

    Pairs that could add nothing are not compared, or a still video would cost the square of its length.
    """
    if not len(pictures):
        return
    blocks = range(0, len(pictures), BLOCK)
    sketches = np.concatenate([_sketch(unit(pictures[start : start + BLOCK])) for start in blocks])
    axis = sketches.var(axis=0).argmax()
    order = np.argsort(sketches[:, axis], kind="stable")
    sketches = sketches[order]
    reach = np.sqrt(2 * (1 - threshold)) + 1e-4
    for start in blocks:
        rows, own = order[start : start + BLOCK], sketches[start : start + BLOCK]
        end = np.searchsorted(sketches[:, axis], own[-1, axis] + reach, side="right")
        for other in range(start, end, BLOCK):
            columns = order[other : other + BLOCK]
            if not links.settled(np.concatenate([rows, columns])):
                likely = own @ sketches[other : other + BLOCK].T > threshold - 1e-4
                _link_block(pictures, links, rows, columns, np.triu(likely, 1) if other == start else likely, threshold)


def _link_block(
    pictures: np.ndarray, links: Links, rows: np.ndarray, columns: np.ndarray, likely: np.ndarray, threshold: float
) -> None:
    """First one `likely` pair for each picture, which in a still video leaves none that could add anything."""
    for rounds_left in range(QUICK_ROUNDS, -1, -1):
        in_rows, in_columns = likely.any(axis=1), likely.any(axis=0)
        rows, columns = rows[in_rows], columns[in_columns]
        likely = likely[in_rows][:, in_columns] & links.would_add(rows, columns)
        if not (count := np.count_nonzero(likely)):
            return
        chosen = likely
        if rounds_left and count > 2 * (len(rows) + len(columns)):
            chosen = np.zeros_like(likely)
            chosen[np.arange(len(rows)), likely.argmax(axis=1)] = True
            chosen[likely.argmax(axis=0), np.arange(len(columns))] = True
        left, right = np.nonzero(chosen & likely)
        links.add(*_confirm(pictures, rows[left], columns[right], threshold))
        likely[left, right] = False


def _sketch(units: np.ndarray) -> np.ndarray:
    """A short unit vector that is invariant to flips and 90-degree rotations.

    Two sketches correlate at least as well as their pictures do, so the filter loses no pair.
    """
    cosines = np.cos(np.outer(np.arange(FREQUENCIES), np.arange(THUMBNAIL) + 0.5) * np.pi / THUMBNAIL)
    cosines = (cosines / np.linalg.norm(cosines, axis=1, keepdims=True)).astype(np.float32)
    low = np.abs(cosines @ units @ cosines.T)
    mirrored = low.transpose(0, 2, 1)
    low = np.where(np.tri(FREQUENCIES, dtype=bool), np.maximum(low, mirrored), np.minimum(low, mirrored))
    low = low.reshape(len(units), -1)
    rest = np.sqrt(np.maximum((units**2).sum(axis=(1, 2)) - (low**2).sum(axis=1), 0))
    return np.column_stack([low, rest])


def _poses(picture: np.ndarray) -> Iterator[np.ndarray]:
    for view in (picture, picture.swapaxes(-1, -2)):
        yield from (view, view[..., ::-1], view[..., ::-1, :], view[..., ::-1, ::-1])


class NearDuplicates:
    """Compares one image at a time with many thumbnails."""

    threshold = NEAR

    def __init__(self, thumbnails: np.ndarray) -> None:
        self.units = unit(thumbnails).reshape(len(thumbnails), -1)

    def correlation(self, image: np.ndarray) -> float:
        """The maximum over thumbnails, flips and 90-degree rotations. Above `threshold`, it is a near-duplicate."""
        return float((self.units @ np.reshape(list(_poses(unit(thumbnail(image)))), (8, -1)).T).max())


def _confirm(pictures: np.ndarray, left: np.ndarray, right: np.ndarray, threshold: float) -> Pairs:
    (rows, row_of), (columns, column_of) = (np.unique(side, return_inverse=True) for side in (left, right))
    first, second = unit(pictures[rows]), unit(pictures[columns])
    if len(left) * 100 > len(rows) * len(columns):  # many pairs among few pictures, as in a still video
        flat = second.reshape(len(columns), THUMBNAIL**2).T
        scores = [(pose.reshape(len(rows), THUMBNAIL**2) @ flat)[row_of, column_of] for pose in _poses(first)]
    else:
        second = second[column_of]
        scores = [np.einsum("nij,nij->n", pose, second) for pose in _poses(first[row_of])]
    near = np.max(scores, axis=0) > threshold
    return left[near], right[near]


def warped_pairs(records: Sequence[Record], pictures: np.ndarray, groups: Groups) -> Pairs:
    """Copies that were rotated or sheared before export, as Roboflow does.

    They share the name before `.rf.`, but so do unrelated photographs, so the pictures must also align.
    """
    namesakes = defaultdict(list)
    for index, record in enumerate(records):
        name, mark, _ = basename(record.id).partition(".rf.")
        if mark:
            namesakes[name].append(index)
    roots = groups.roots()
    pairs = []
    for family in namesakes.values():
        members = list({roots[index]: index for index in family}.values())[:MAX_NAMESAKES]
        if len(members) < 2:
            continue
        rings = np.fft.rfft([unit(_polar(pictures[index])) for index in members], axis=1)
        for i in range(1, len(members)):
            # The correlation with each earlier namesake at every angle, as it is and mirrored.
            spectra = [(rings[:i].conj() * each).sum(axis=2) for each in (rings[i], rings[i].conj())]
            scores = np.fft.irfft(spectra, axis=2)
            for j in np.argsort(-scores.max(axis=(0, 2)))[:2]:
                mirrored, angle = np.unravel_index(scores[:, j].argmax(), (2, scores.shape[2]))
                picture = pictures[members[i]][::-1] if mirrored else pictures[members[i]]
                if scores[mirrored, j, angle] > 0.5 and _aligns(pictures[members[j]], picture, angle / scores.shape[2]):
                    pairs.append((members[j], members[i]))
    left, right = np.array(pairs, int).reshape(-1, 2).T
    return left, right


def _polar(picture: np.ndarray) -> np.ndarray:
    middle = (THUMBNAIL - 1) / 2
    return np.asarray(cv2.warpPolar(picture, (8, 48), (middle, middle), 0.4 * THUMBNAIL, cv2.INTER_LINEAR))


def _aligns(first: np.ndarray, second: np.ndarray, revolutions: float) -> bool:
    margin = THUMBNAIL // 6  # the corners of a rotated copy are blank
    first, second = (cv2.GaussianBlur(each.astype(np.float32), (0, 0), 0.8) for each in (first, second))
    middle = first[margin:-margin, margin:-margin].copy()
    warp = cv2.getRotationMatrix2D(((THUMBNAIL - 1) / 2,) * 2, -360 * revolutions, 1).astype(np.float32)
    warp[:, 2] += warp[:, :2] @ (margin, margin)
    try:
        stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3)
        _, warp = cv2.findTransformECC(middle, second, warp, cv2.MOTION_AFFINE, stop, None, 1)
    except cv2.error:  # it raises when the pictures have nothing in common
        return False
    stretch = np.linalg.svd(warp[:, :2], compute_uv=False)
    moved = cv2.warpAffine(
        second, warp, middle.shape, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE
    )
    # Any two smooth gradients align, so the verdict rests on detail.
    detail = [unit(each - cv2.GaussianBlur(each, (0, 0), 2)) for each in (middle, moved)]
    return bool(stretch[1] > 0.6 and stretch[0] < 1.6 and (detail[0] * detail[1]).sum() > ALIGNED)

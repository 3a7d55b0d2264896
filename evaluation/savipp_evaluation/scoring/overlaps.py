"""How the true objects of one frame overlap the predicted ones, by their masks or their boxes."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, Integer
from scipy.ndimage import find_objects

from savipp_core import boxes
from savipp_evaluation.scoring.track_metrics import Overlaps

Ids = Integer[np.ndarray, "height width"]  # 0 for none
Pixels = Bool[np.ndarray, "height width"]
_TOLERANCE = 0.008  # of the frame's diagonal, within which boundaries agree, as in DAVIS


def of_masks(
    true: Ids, predicted: Ids, ignored: Pixels
) -> tuple[Overlaps, Bool[np.ndarray, " predicted"]]:
    """Also says which predictions lie mostly on ignored pixels."""
    used = (true > 0) | (predicted > 0)
    (rows, in_row), (columns, in_column) = (
        np.unique(np.append(0, ids[used]), return_inverse=True) for ids in (true, predicted)
    )
    cells = in_row[1:] * len(columns) + in_column[1:]
    shared = np.bincount(cells, minlength=len(rows) * len(columns)).reshape(len(rows), -1)
    areas = shared.sum(axis=0)
    iou = (shared / np.maximum(shared.sum(axis=1)[:, None] + areas - shared, 1))[1:, 1:]
    on_ignored = np.bincount(in_column[1:], ignored[used], len(columns))
    contours = _boundary_f(true, predicted, rows[1:], columns[1:])
    return Overlaps(rows[1:], columns[1:], iou, contours), (2 * on_ignored > areas)[1:]


def of_boxes(
    true: dict[int, Float[np.ndarray, "4"]],
    predicted: dict[int, Float[np.ndarray, "4"]],
    ignored: Pixels,
) -> tuple[Overlaps, Bool[np.ndarray, " predicted"]]:
    first, second = (np.reshape(list(each.values()), (-1, 4)) for each in (true, predicted))
    iou = boxes.iou(first[:, None], second[None])
    inside = (boxes.paint(box[None, None], ignored.shape)[0] > 0 for box in second)
    mostly = (
        [2 * ignored[pixels].sum() > pixels.sum() for pixels in inside]
        if ignored.any()
        else [False] * len(second)
    )
    ids = (np.array(list(each), int) for each in (true, predicted))
    return Overlaps(next(ids), next(ids), iou, np.zeros_like(iou)), np.array(mostly, bool)


def _boundary_f(
    true: Ids, predicted: Ids, rows: np.ndarray, columns: np.ndarray
) -> Float[np.ndarray, "true predicted"]:
    reach = int(np.ceil(_TOLERANCE * np.hypot(*true.shape)))
    firsts, seconds = _boundaries(true, rows, reach), _boundaries(predicted, columns, reach)
    scores = np.zeros((len(rows), len(columns)))
    for row, column in np.ndindex(scores.shape):
        first, second = firsts[row], seconds[column]
        recall, precision = first.share_near(second), second.share_near(first)
        scores[row, column] = 2 * recall * precision / (recall + precision or 1)
    return scores


class _Boundary(NamedTuple):
    points: Integer[np.ndarray, "points 2"]  # in the frame
    corner: Integer[np.ndarray, "2"]  # of `near`
    near: Bool[np.ndarray, "rows columns"]

    def share_near(self, other: "_Boundary") -> float:
        points = self.points - other.corner
        points = points[((points >= 0) & (points < other.near.shape)).all(axis=1)]
        return float(other.near[tuple(points.T)].sum() / max(len(self.points), 1))


def _boundaries(ids: Ids, wanted: np.ndarray, reach: int) -> list[_Boundary]:
    """A boundary pixel differs from the one to its right, the one below, or the one between."""
    offsets = np.arange(-reach, reach + 1) ** 2
    disc = (offsets[:, None] + offsets <= reach**2).view(np.uint8)
    found, windows = [], find_objects(ids)
    for number in wanted.tolist():
        window = [
            slice(max(s.start - reach - 1, 0), s.stop + reach + 1) for s in windows[number - 1]
        ]
        mask = np.pad(ids[*window] == number, ((0, 1), (0, 1)), mode="edge")
        here = mask[:-1, :-1]
        edge = (here ^ mask[1:, :-1]) | (here ^ mask[:-1, 1:]) | (here ^ mask[1:, 1:])
        corner = np.array([side.start for side in window])
        found.append(
            _Boundary(np.argwhere(edge) + corner, corner, cv2.dilate(edge.view(np.uint8), disc) > 0)
        )
    return found

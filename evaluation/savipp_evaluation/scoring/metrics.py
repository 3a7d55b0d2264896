"""The paper's metrics, on plain arrays. All are fractions, and NaN where undefined."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Integer
from scipy.optimize import linear_sum_assignment

from savipp_core import boxes

Masks = Integer[np.ndarray, "time height width"]


class BoxScores(NamedTuple):
    com: Float[np.ndarray, " objects"]
    box_miou: Float[np.ndarray, " objects"]
    box_recall: Float[np.ndarray, " objects"]


def box_scores(
    masks: Masks,
    predicted: Float[np.ndarray, "time objects 4"] | None,
    truth: Float[np.ndarray, "time objects 4"],
    has_return: Bool[np.ndarray, "time height width"],
) -> BoxScores:
    """Returns each object's means over its frames. Mask id k is object k - 1."""
    objects, visible = truth.shape[1], boxes.is_present(truth)
    ids = max(objects, int(masks.max())) + 1
    distance = _distances(
        _centroids(masks, has_return, ids)[:, 1 : objects + 1], truth, masks.shape
    )
    found = _counts(masks, ids)[:, 1 : objects + 1] > 0
    overlap = np.full(objects, np.nan)
    if predicted is not None:
        # As in TAO, a frame with neither box is skipped, and a frame with one of them scores 0.
        counted = (visible | boxes.is_present(predicted)) & visible.any(axis=0)
        overlap = _mean(boxes.iou(predicted, truth), counted)
    return BoxScores(
        _mean(distance, visible & np.isfinite(distance)), overlap, _mean(found, visible)
    )


def matched_com(
    masks: Masks,
    truth: Float[np.ndarray, "time objects 4"],
    has_return: Bool[np.ndarray, "time height width"],
) -> Float[np.ndarray, " objects"]:
    """Returns CoM with whole tracks matched to slots at the least cost.

    An empty segment costs 1.
    """
    visible = boxes.is_present(truth)
    ids = max(truth.shape[1], int(masks.max()) + 1)
    distance = _distances(
        _centroids(masks, has_return, ids)[:, None], truth[:, :, None], masks.shape
    )
    cost = _mean(
        np.nan_to_num(distance, nan=1), np.broadcast_to(visible[..., None], distance.shape)
    )
    return cost[linear_sum_assignment(np.nan_to_num(cost))]


def mask_iou(true: Masks, predicted: Masks, objects: int) -> Float[np.ndarray, "objects time"]:
    """Returns the IoU of each id from 1 to `objects`.

    As in DAVIS, it is 1 where both masks are empty.
    """
    ids = max(objects, int(true.max()), int(predicted.max())) + 1
    shared = _counts(true, ids, true == predicted)
    union = _counts(true, ids) + _counts(predicted, ids) - shared
    return np.divide(shared, union, out=np.ones_like(shared), where=union > 0).T[1 : objects + 1]


def track_mask_iou(true: Masks, predicted: Masks, objects: int) -> Float[np.ndarray, " objects"]:
    """Returns each object's mean over the frames in which either mask has a pixel, as for B. mIoU.

    It is undefined for an object that has no true mask in any frame.
    """
    ids = max(objects, int(true.max()), int(predicted.max())) + 1
    in_truth, in_prediction = (_counts(m, ids)[:, 1 : objects + 1] > 0 for m in (true, predicted))
    counted = (in_truth | in_prediction) & in_truth.any(axis=0)
    return _mean(mask_iou(true, predicted, objects).T, counted)


def adjusted_rand_index(
    true: Integer[np.ndarray, " n"], predicted: Integer[np.ndarray, " n"]
) -> float:
    """Is 1 where it is undefined, as in SAVi's code.

    Python's integers keep the pair counts exact.
    """

    def pairs(labels: np.ndarray) -> int:
        return sum(n * (n - 1) for n in np.unique(labels, return_counts=True)[1].tolist())

    joint = true.astype(np.int64) * (int(predicted.max(initial=0)) + 1) + predicted
    both, in_true, in_predicted = pairs(joint), pairs(true), pairs(predicted)
    total = max(len(true) * (len(true) - 1), 1)
    denominator = (in_true + in_predicted) * total - 2 * in_true * in_predicted
    return 2 * (both * total - in_true * in_predicted) / denominator if denominator else 1.0


def foreground_ari(
    true: Integer[np.ndarray, "*pixels"], predicted: Integer[np.ndarray, "*pixels"]
) -> float:
    """Scores all frames at once, so that identity switches count. Undefined with no foreground."""
    foreground = true > 0
    return (
        adjusted_rand_index(true[foreground], predicted[foreground]) if foreground.any() else np.nan
    )


def _counts(
    masks: Masks, ids: int, where: np.ndarray | None = None
) -> Float[np.ndarray, "time ids"]:
    """Returns the number of each id's pixels in each frame, among those `where` it is true."""
    pixels = masks if where is None else map(np.extract, where, masks)
    return np.array([np.bincount(each.ravel(), minlength=ids) for each in pixels], float)


def _centroids(masks: Masks, has_return: np.ndarray, ids: int) -> Float[np.ndarray, "time ids 2"]:
    """Returns centroids in pixels, from those with a LiDAR return, or NaN where there is none."""
    places = np.flatnonzero(has_return)
    time, *pixel = np.unravel_index(places, masks.shape)
    bins = time * ids + masks.take(places)
    count, *moments = (np.bincount(bins, axis, len(masks) * ids) for axis in (None, *pixel))
    with np.errstate(invalid="ignore"):
        return (np.stack(moments, axis=-1) / count[:, None] + 0.5).reshape(len(masks), ids, 2)


def _distances(centroids: np.ndarray, truth: boxes.Boxes, shape: tuple[int, ...]) -> np.ndarray:
    return np.linalg.norm(centroids - boxes.centre(truth) * shape[1:], axis=-1) / np.hypot(
        shape[1], shape[2]
    )


def _mean(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.sum(values, axis=0, where=counted, dtype=float) / counted.sum(axis=0)

"""The trackers that learn nothing."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from jaxtyping import Float32, UInt8
from scipy.cluster.vq import vq

from savipp_core import boxes
from savipp_core.errors import SavippError
from savipp_evaluation.scoring.clips import Clip
from savipp_evaluation.scoring.trackers import Prediction, Tracker, of_boxes
from savipp_model.data.flow import flow_to_rgb

_FLOW_SIDE = 96  # optical flow is measured on images at least this high and wide
_KMEANS_ROUNDS = 300


def box_copy(clip: Clip) -> Prediction:
    return of_boxes(np.broadcast_to(clip.boxes[0], clip.boxes.shape), clip.frames.shape[1:3])


def box_flow(clip: Clip) -> Prediction:
    """Each box moves with the median optical flow of its middle. It sees only the images."""
    track = [clip.boxes[0].astype(float)]
    for before, after in itertools.pairwise(clip.frames):
        flow = optical_flow(*(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in (before, after)))
        size, moved = np.array(flow.shape[:2]), track[-1].copy()
        for box in moved:
            low, high = (
                np.clip([0.75 * box[:2] + 0.25 * box[2:], 0.25 * box[:2] + 0.75 * box[2:]], 0, 1)
                * size
            )
            middle = flow[int(low[0]) : int(np.ceil(high[0])), int(low[1]) : int(np.ceil(high[1]))]
            if middle.size:
                box += np.tile(np.median(middle, axis=(0, 1)), 2)
        track.append(moved)
    return of_boxes(boxes.clip_to_frame(np.array(track)), clip.frames.shape[1:3])


def optical_flow(
    source: UInt8[np.ndarray, "h w"], target: UInt8[np.ndarray, "h w"]
) -> Float32[np.ndarray, "rows columns 2"]:
    """Where each point of `source` is in `target`, as (row, column) fractions of the frame."""
    scale = -(-_FLOW_SIDE // min(source.shape))
    first, second = (cv2.resize(image, None, fx=scale, fy=scale) for image in (source, target))
    method: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow = method.calc(first, second, None)
    return flow[..., ::-1] / np.array(first.shape, np.float32)


def kmeans(clip: Clip, *, depth: bool, flow: bool) -> Prediction:
    """Cluster a clip's pixels by its targets, position and time, from the first-frame boxes."""
    valid = clip.depth > 0
    columns = list(np.nonzero(valid))
    if depth:
        columns.append(np.log1p(clip.depth[valid]))
    if flow:
        if clip.flow is None:
            raise SavippError(f"{clip.video} has no optical flow to cluster")
        columns += list(flow_to_rgb(clip.flow)[valid].T)
    masks = np.zeros(valid.shape, np.int32)
    if not valid[0].any():
        return Prediction(masks)
    points = np.array(columns, np.float32).T
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    first = points[: valid[0].sum()]
    regions = [
        of_boxes(box[None, None], valid.shape[1:]).masks[0][valid[0]] > 0 for box in clip.boxes[0]
    ]
    seeded = {0: first} | {n: first[inside] for n, inside in enumerate(regions, 1) if inside.any()}
    centres = np.array([members.mean(axis=0) for members in seeded.values()])
    labels = np.full(len(points), -1)
    for _ in range(_KMEANS_ROUNDS):
        previous, labels = labels, vq(points, centres, check_finite=False)[0]
        if np.array_equal(previous, labels):
            break
        counts = np.bincount(labels, minlength=len(centres))
        sums = np.array([np.bincount(labels, column, len(centres)) for column in points.T]).T
        centres[counts > 0] = sums[counts > 0] / counts[counts > 0, None]
    masks[valid] = np.array(list(seeded))[labels]
    return Prediction(masks)


def _each(predict: Callable[[Clip], Prediction]) -> Tracker:
    return Tracker(lambda clips: [predict(clip) for clip in clips])


TRACKERS = {
    "box_copy": _each(box_copy),
    "box_flow": _each(box_flow),
    "kmeans_depth": _each(functools.partial(kmeans, depth=True, flow=False)),
    "kmeans_flow": _each(functools.partial(kmeans, depth=False, flow=True)),
    "kmeans_flow_depth": _each(functools.partial(kmeans, depth=True, flow=True)),
}

"""The trackers that learn nothing."""

import functools
import itertools
from collections.abc import Callable

import cv2
import numpy as np
from jaxtyping import Float, Float32
from scipy.cluster.vq import vq

from savipp_core import boxes
from savipp_core.errors import SavippError
from savipp_core.registry import Registry
from savipp_evaluation.scoring.clips import Clip
from savipp_evaluation.scoring.trackers import Prediction, Tracker, of_boxes
from savipp_model.data.flow import flow_to_rgb, optical_flow

_KMEANS_ROUNDS = 300
_MARGIN, _SAMPLES = 0.1, 24  # box_flow samples a grid, clear of the background at the edges
_FEWEST_POINTS, _INLIER_PIXELS = 4, 0.5


def box_copy(clip: Clip) -> Prediction:
    return of_boxes(np.broadcast_to(clip.boxes[0], clip.boxes.shape), clip.frames.shape[1:3])


def box_flow(clip: Clip) -> Prediction:
    """Each box moves and scales with the optical flow inside it. It sees only the images."""
    track = [clip.boxes[0].astype(float)]
    for before, after in itertools.pairwise(clip.frames):
        flow = optical_flow(*(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in (before, after)))
        track.append(np.array([_carried(box, flow) for box in track[-1]]))
    return of_boxes(boxes.clip_to_frame(np.array(track)), clip.frames.shape[1:3])


def _carried(
    box: Float[np.ndarray, "4"], flow: Float32[np.ndarray, "rows columns 2"]
) -> Float[np.ndarray, "4"]:
    """By the similarity that RANSAC fits to the flow of the box's middle."""
    size = np.array(flow.shape[:2])
    low, high = boxes.clip_to_frame(box).reshape(2, 2) * size
    if not (high > low).all():
        return box  # it has left the frame
    shares = np.linspace(_MARGIN, 1 - _MARGIN, _SAMPLES)
    rows, columns = np.meshgrid(*(low + shares[:, None] * (high - low)).T, indexing="ij")
    cells = np.unique(np.stack([rows.ravel(), columns.ravel()], axis=1).astype(int), axis=0)
    points = cells + 0.5
    moved = points + flow[cells[:, 0], cells[:, 1]] * size
    scale, shift = 1.0, np.median(moved - points, axis=0)
    centre = (box[:2] + box[2:]) / 2 * size
    target = centre + shift
    if len(points) >= _FEWEST_POINTS:
        fit, _ = cv2.estimateAffinePartial2D(points, moved, ransacReprojThreshold=_INLIER_PIXELS)
        if fit is not None:
            scale, target = float(np.hypot(*fit[:, 0])), fit[:, :2] @ centre + fit[:, 2]
    half = scale * (box[2:] - box[:2]) / 2
    return np.concatenate([target / size - half, target / size + half])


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


TRACKERS: Registry[str, Tracker] = {
    "box_copy": _each(box_copy),
    "box_flow": _each(box_flow),
    "kmeans_depth": _each(functools.partial(kmeans, depth=True, flow=False)),
    "kmeans_flow": _each(functools.partial(kmeans, depth=False, flow=True)),
    "kmeans_flow_depth": _each(functools.partial(kmeans, depth=True, flow=True)),
}

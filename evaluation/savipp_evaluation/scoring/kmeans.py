"""The paper's k-means baselines, which see the true depth or flow."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Int32

from savipp_core import boxes
from savipp_core.errors import SavippError
from savipp_model.data.flow import flow_to_rgb
from savipp_model.interface import Clip, FrameTracks, Tracker

_KMEANS_ROUNDS = 300


class KMeans(Tracker):
    """Clusters a clip's pixels by its targets, position and time, starting from the first boxes."""

    online = False

    def __init__(self, *, depth: bool, flow: bool) -> None:
        self._depth, self._flow = depth, flow

    def track(self, clip: Clip) -> Iterator[FrameTracks]:
        objects = frozenset(range(1, len(clip.boxes) + 1))
        return (FrameTracks(masks, objects) for masks in self._clusters(clip))

    def _clusters(self, clip: Clip) -> Int32[np.ndarray, "time height width"]:
        from scipy.cluster.vq import vq  # slow to import, and every plan lists the baselines

        if clip.depth is None:
            raise SavippError("k-means clusters a dataset's depth or flow, and a video has neither")
        valid = clip.depth > 0
        columns = list(np.nonzero(valid))
        if self._depth:
            columns.append(np.log1p(clip.depth[valid]))
        if self._flow:
            if clip.flow is None:
                raise SavippError(f"{clip.name} has no optical flow to cluster")
            columns += list(flow_to_rgb(clip.flow)[valid].T)
        masks = np.zeros(valid.shape, np.int32)
        if not valid[0].any():
            return masks
        points = np.array(columns, np.float32).T
        points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
        first = points[: valid[0].sum()]
        regions = [
            boxes.paint(box[None, None], valid.shape[1:])[0][valid[0]] > 0 for box in clip.boxes
        ]
        seeded = {0: first} | {
            n: first[inside] for n, inside in enumerate(regions, 1) if inside.any()
        }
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
        return masks

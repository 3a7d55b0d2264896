"""Which of a dataset's instance masks belongs to which box."""

import numpy as np
from jaxtyping import Float32, Int64, UInt16
from scipy.optimize import linear_sum_assignment

from savipp_core import boxes
from savipp_core.shard import TrackBoxes, VideoIndex

Masks = UInt16[np.ndarray, "time height width"]
_LEAST_OVERLAP = 0.3  # a cyclist's box holds the bicycle too, and the mask only the rider


def object_masks(
    masks: Masks, index: VideoIndex, window: TrackBoxes, chosen: Int64[np.ndarray, " objects"]
) -> Masks:
    """Returns the masks of those chosen among the window's tracks, numbered from 1.

    Other instances become background.
    """
    if index.masks_follow_tracks or index.mask_ids:
        known = [index.mask_ids[t] if index.mask_ids else t + 1 for t in window.tracks]
        ids = np.broadcast_to(np.array(known, int), (len(masks), len(known)))
    else:
        ids = match_by_overlap(masks, window.boxes)
    numbered = np.zeros_like(masks)
    for number, track in enumerate(chosen, 1):
        numbered[(masks == ids[:, track, None, None]) & (masks > 0)] = number
    return numbered


def match_by_overlap(
    masks: Masks, true_boxes: Float32[np.ndarray, "time tracks 4"]
) -> Int64[np.ndarray, "time tracks"]:
    """Returns each track's instance in each frame, or 0.

    Waymo's masks and boxes have unrelated ids.

    An instance's fit to a track is the IoU of its extent and the box, averaged over the frames in
    which it is seen, so that a few pixels at the end of a track stay with their object.
    """
    instances = np.unique(masks[masks > 0])
    extents = np.stack([boxes.extents(mask, instances) for mask in masks])
    seen = boxes.is_present(extents)
    overlap = boxes.iou(extents[:, :, None], true_boxes[:, None])
    fit = overlap.sum(axis=0) / np.maximum(seen.sum(axis=0), 1)[:, None]
    ids = np.zeros(true_boxes.shape[:2], np.int64)
    for time in range(len(masks)):
        candidates = fit * (fit >= _LEAST_OVERLAP) * seen[time, :, None]
        for instance, track in zip(*linear_sum_assignment(candidates, maximize=True), strict=True):
            ids[time, track] = instances[instance] if candidates[instance, track] else 0
    return ids

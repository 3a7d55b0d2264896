"""One frame's objects, in the input's own pixels."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import find_objects

from savipp_core import boxes
from savipp_model.predict.following import TrackedFrame

_LARGEST_VALUE = 65535  # in a PNG


class Detection(NamedTuple):
    track: int
    corners: Float[np.ndarray, "4"]  # left, top, right, bottom; all 0 if it has no box
    confidence: float
    window: tuple[slice, ...]  # around its mask
    inside: Bool[np.ndarray, "rows columns"]  # in that window


def detections_in(tracked: TrackedFrame) -> list[Detection]:
    """Returns the objects that have a box or a mask."""
    tracks, detections = tracked.tracks, []
    windows = find_objects(tracks.masks, max(tracked.ids, default=1))
    for number, track in tracked.ids.items():
        rows, columns = window = windows[number - 1] or (slice(0, 0), slice(0, 0))
        corners = np.array([columns.start, rows.start, columns.stop, rows.stop], float)
        if tracks.boxes is not None:
            corners = boxes.to_pixels(tracks.boxes[number - 1], tracks.masks.shape)
        if corners.any() or windows[number - 1]:
            confidence = 1.0 if tracks.confidence is None else float(tracks.confidence[number])
            inside = tracks.masks[window] == number
            detections.append(Detection(track, corners, confidence, window, inside))
    return detections


def mask_values(ids: Sequence[int]) -> Mapping[int, int]:
    """Returns each id itself, unless a PNG cannot hold it.

    It then gets the least that is no other's.
    """
    values = {track: track for track in ids if 0 < track <= _LARGEST_VALUE}
    spare = (value for value in range(1, _LARGEST_VALUE + 1) if value not in values)
    return values | {track: next(spare) for track in dict.fromkeys(ids) if track not in values}

"""One frame's objects, in the input's own pixels."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Float32
from scipy.ndimage import find_objects

from savipp_core import boxes
from savipp_model.predict.following import Followed

_LARGEST_VALUE = 65535  # in a PNG


class Found(NamedTuple):
    track: int
    corners: Float[np.ndarray, "4"]  # left, top, right, bottom; all 0 if it has no box
    confidence: float
    window: tuple[slice, ...]  # around its mask
    inside: Bool[np.ndarray, "rows columns"]  # in that window


def found_in(
    followed: Followed, size: tuple[int, int]
) -> tuple[list[Found], Float32[np.ndarray, "height width"] | None]:
    """The objects that have a box or a mask, and the depth."""
    tracks, (masks, depth) = followed.seen.tracks, followed.seen.enlarge(size)
    assert tracks.confidence is not None
    if masks is None:
        assert tracks.boxes is not None
        in_use = np.isin(np.arange(1, len(tracks.boxes) + 1), list(followed.ids))
        masks = boxes.paint((tracks.boxes * in_use[:, None])[None], size)[0]
    windows, found = find_objects(masks, max(followed.ids, default=1)), []
    for slot, track in followed.ids.items():
        rows, columns = window = windows[slot - 1] or (slice(0, 0), slice(0, 0))
        corners = np.array([columns.start, rows.start, columns.stop, rows.stop], float)
        if tracks.boxes is not None:
            corners = boxes.to_pixels(tracks.boxes[slot - 1], size)
        if corners.any() or windows[slot - 1]:
            confidence = float(tracks.confidence[slot])
            found.append(Found(track, corners, confidence, window, masks[window] == slot))
    return found, depth


def mask_values(ids: Sequence[int]) -> Mapping[int, int]:
    """Each id itself, unless a PNG cannot hold it. It then gets the least that is no other's."""
    values = {track: track for track in ids if 0 < track <= _LARGEST_VALUE}
    spare = (value for value in range(1, _LARGEST_VALUE + 1) if value not in values)
    return values | {track: next(spare) for track in dict.fromkeys(ids) if track not in values}

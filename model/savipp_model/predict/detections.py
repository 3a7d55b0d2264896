"""One frame's objects, in the input's own pixels."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Integer
from scipy.ndimage import find_objects

from savipp_core import boxes
from savipp_core.annotations.records import Annotation, encode_mask
from savipp_core.images import Size
from savipp_model.predict.following import TrackedFrame
from savipp_model.predict.schedule import ScheduledFrame


class Detection(NamedTuple):
    track: int
    corners: Float[np.ndarray, "4"]  # left, top, right, bottom; all 0 if it has no box
    confidence: float
    window: tuple[slice, ...]  # around its mask
    inside: Bool[np.ndarray, "rows columns"]  # in that window

    def annotation(self, frame: int, category: str, mask_size: Size | None) -> Annotation:
        """Returns it with its mask encoded at `mask_size`, or with none."""
        mask = None
        if mask_size and self.inside.size:
            whole = np.zeros(mask_size, bool, order="F")
            whole[self.window] = self.inside
            mask = encode_mask(whole)
        corners = tuple(self.corners.tolist())
        return Annotation(frame, self.track, corners, category, mask, confidence=self.confidence)


def detections_in(tracked: TrackedFrame[ScheduledFrame]) -> list[Detection]:
    """Returns the objects that have a box or a mask. Given boxes that are complete are kept."""
    tracks, scheduled, detections = tracked.tracks, tracked.frame, []
    given = scheduled.entering if scheduled.is_complete else {}
    masks = _with_every_box(tracked) if scheduled.is_complete else tracks.masks
    windows = find_objects(masks, max(tracked.ids, default=1))
    for number, track in tracked.ids.items():
        rows, columns = window = windows[number - 1] or (slice(0, 0), slice(0, 0))
        corners = np.array([columns.start, rows.start, columns.stop, rows.stop], float)
        if track in given:
            corners = boxes.to_pixels(given[track], masks.shape)
        elif tracks.boxes is not None:
            corners = boxes.to_pixels(tracks.boxes[number - 1], masks.shape)
        if corners.any() or windows[number - 1]:
            confidence = 1.0 if tracks.confidence is None else float(tracks.confidence[number])
            inside = masks[window] == number
            detections.append(Detection(track, corners, confidence, window, inside))
    return detections


def _with_every_box(tracked: TrackedFrame[ScheduledFrame]) -> Integer[np.ndarray, "height width"]:
    """An object that won no pixel gets those of its box that are free, or else its centre."""
    masks = tracked.tracks.masks.copy()
    counts = np.bincount(masks.ravel(), minlength=max(tracked.ids, default=0) + 1)
    missing = {n: tracked.frame.entering[t] for n, t in tracked.ids.items() if not counts[n]}
    for number in sorted(missing, key=lambda number: float(boxes.area(missing[number]))):
        pixels = boxes.to_pixels(missing[number], masks.shape)
        left, top = np.floor(pixels[:2] + 1e-3).astype(int)
        right, bottom = np.ceil(pixels[2:]).astype(int)
        inside = masks[top:bottom, left:right]
        taken = inside == 0
        if not taken.any() and (spare := np.argwhere(counts[inside] > 1)).size:
            row, column = spare[np.abs(spare - np.divide(inside.shape, 2)).sum(axis=1).argmin()]
            taken[row, column] = True
            counts[inside[row, column]] -= 1
        inside[taken], counts[number] = number, taken.sum()
    return masks

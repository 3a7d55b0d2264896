"""Which frames and which objects make a clip."""

import numpy as np
from jaxtyping import Bool, Float32, Int64

from savipp_core import boxes

MIN_BOX_AREA = 0.005  # of the frame


def window_starts(
    ticks: Int64[np.ndarray, " time"], usable: Bool[np.ndarray, " time"], length: int, step: int
) -> list[int]:
    """Returns where clips begin, `step` frames apart in each stretch of usable frames."""
    positions = np.flatnonzero(usable)
    stretches = np.split(positions, np.flatnonzero(np.diff(ticks[positions]) > 1) + 1)
    return [int(start) for s in stretches for start in s[: max(len(s) - length + 1, 0) : step]]


def choose_tracks(
    first_frame: Float32[np.ndarray, "tracks 4"], count: int, keep_order: bool
) -> Int64[np.ndarray, " chosen"]:
    """Returns the tracks that get a slot: the largest of those over 0.5 % of the frame.

    Where masks say which object is which, as in MOVi, slot k is simply object k.
    """
    if keep_order:
        return np.arange(min(len(first_frame), count))
    area = boxes.area(first_frame)
    largest = np.argsort(-area, kind="stable")[:count]
    return largest[area[largest] > MIN_BOX_AREA]


def pad_tracks(
    chosen: Float32[np.ndarray, "time chosen 4"], count: int
) -> Float32[np.ndarray, "time count 4"]:
    padded = np.zeros((len(chosen), count, 4), np.float32)
    padded[:, : chosen.shape[1]] = chosen
    return padded

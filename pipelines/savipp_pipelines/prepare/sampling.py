"""Choosing frames by their time, since real segments have jitter, drift and missing frames."""

import statistics
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from jaxtyping import Int64

from savipp_core.errors import SavippError
from savipp_pipelines.prepare.source import Moment


def sample(
    timeline: Sequence[Moment], rate_hz: float, fps: float
) -> tuple[list[int], Int64[np.ndarray, " kept"]]:
    """Returns the positions to keep, and their ticks at `fps`. A jump in the ticks is a gap."""
    times = np.array([moment.timestamp_us for moment in timeline])
    # Each step is rounded alone: over a segment, real clocks drift off any fixed grid.
    steps = np.rint(np.diff(times) * rate_hz / 1e6).astype(np.int64)
    if len(backwards := np.flatnonzero(steps <= 0)):
        raise SavippError(
            f"frame {backwards[0] + 1} is not later than the frame before it, "
            f"by half of a period at {rate_hz:g} fps"
        )
    grid = np.concatenate([[0], np.cumsum(steps)])
    stride = stride_of(rate_hz, fps)
    # Masks or labels may come on every second frame, and the other phase would lose them.
    masked = grid[[moment.has_mask for moment in timeline]]
    labelled = masked if len(masked) else grid[[moment.has_labels for moment in timeline]]
    phase = statistics.mode((labelled % stride).tolist() or [0])
    kept = np.flatnonzero((grid % stride == phase) & [moment.has_image for moment in timeline])
    if not len(kept):
        raise SavippError("none of the frames to keep has an image from the chosen camera")
    return kept.tolist(), (grid[kept] - grid[kept[0]]) // stride


def stride_of(rate_hz: float, fps: float) -> int:
    return max(round(rate_hz / fps), 1)


def is_likely_kept(since_kept: Sequence[Moment], rate_hz: float, fps: float) -> bool:
    """Guesses whether the last moment is kept, from those since one that was.

    Later masks may undo it.
    """
    with suppress(SavippError):
        return sample(since_kept, rate_hz, fps)[0][-1] == len(since_kept) - 1
    return False

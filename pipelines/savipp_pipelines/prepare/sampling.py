"""Choosing frames by their time, since real segments have jitter and missing frames."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int64

from savipp_core.errors import SavippError
from savipp_pipelines.prepare.source import Moment


def sample(
    timeline: Sequence[Moment], rate_hz: float, fps: float
) -> tuple[list[int], Int64[np.ndarray, " kept"]]:
    """The positions to keep, and their ticks at `fps`. A jump in the ticks is a gap."""
    times = np.array([moment.timestamp_us for moment in timeline])
    grid = np.rint((times - times[0]) * rate_hz / 1e6).astype(np.int64)
    if len(backwards := np.flatnonzero(np.diff(grid) <= 0)):
        raise SavippError(f"frame {backwards[0] + 1} is not later than the frame before it")
    stride = round(rate_hz / fps)
    # Masks come on every second frame, and the other phase would lose them all.
    phase = next((tick for tick, m in zip(grid, timeline, strict=True) if m.has_mask), 0) % stride
    kept = np.flatnonzero((grid % stride == phase) & [moment.has_image for moment in timeline])
    if not len(kept):
        raise SavippError("none of the frames to keep has an image from the chosen camera")
    return kept.tolist(), (grid[kept] - grid[kept[0]]) // stride

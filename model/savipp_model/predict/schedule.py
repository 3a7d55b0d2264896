"""Which of a video's frames the model is shown, and how."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from savipp_core import boxes
from savipp_core.errors import SavippError
from savipp_core.playback import InputFrame, OnScreen
from savipp_model.predict.given_boxes import GivenBox


class ScheduledFrame(NamedTuple):
    frame: InputFrame
    periods: float  # of the model's rate, since the state was last updated
    entering: Mapping[int, boxes.Boxes]  # by the user's id
    is_tick: bool  # of the model's clock
    is_repeat: bool = False  # a slow video's frame stays for several ticks

    @property
    def updates_state(self) -> bool:
        """Frames between the model's own are tracked too, but do not update its state."""
        return self.is_tick or bool(self.entering)


def schedule_frames(
    frames: Iterator[OnScreen], given: Sequence[GivenBox], size: tuple[int, int], every_frame: bool
) -> Iterator[ScheduledFrame]:
    entries, updated_at = _by_frame(given, size), 0.0
    for frame, ticks, periods in frames:
        entering = entries.pop(frame.number, {})
        if not (ticks or entering or every_frame):
            continue
        if frame.image.shape[:2] != size:
            raise SavippError(f"Frame {frame.number} differs in size from the first")
        scheduled = ScheduledFrame(
            frame, max(round(periods - updated_at, 3), 0.001), entering, ticks > 0
        )
        updated_at = periods if scheduled.updates_state else updated_at
        yield scheduled
        yield from [ScheduledFrame(frame, 0, {}, True, is_repeat=True)] * (ticks - 1)
    if entries:
        raise too_late(min(entries), frame.number)


def too_late(frame: int, frames: int) -> SavippError:
    return SavippError(
        f"A box is in frame {frame}, and the input has {frames}. Frames are counted from 1, "
        "whatever their files' numbers."
    )


def _by_frame(
    given: Sequence[GivenBox], size: tuple[int, int]
) -> dict[int, dict[int, boxes.Boxes]]:
    if given and max(max(box.corners) for box in given) <= 1:
        raise SavippError("The boxes look like fractions of the frame. Give them in pixels.")
    entries: dict[int, dict[int, boxes.Boxes]] = defaultdict(dict)
    for box in given:
        entries[box.frame][box.track] = corners = boxes.from_pixels(np.array(box.corners), size)
        if not corners.any():
            raise SavippError(
                f"Box {box.track} lies outside the frame, which is {size[1]} by {size[0]} pixels"
            )
    return entries

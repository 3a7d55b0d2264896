"""Which of a video's frames the model is shown, and with which boxes."""

import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from savipp_core import boxes
from savipp_core.annotations.labels import VideoLabels
from savipp_core.annotations.numbering import too_late
from savipp_core.errors import SavippError
from savipp_core.images import Image
from savipp_core.playback import InputFrame, OnScreen


class ScheduledFrame(NamedTuple):
    frame: InputFrame
    periods: float  # of the model's rate, since the state was last updated
    entering: Mapping[int, boxes.Boxes]  # by the user's id
    is_tick: bool  # of the model's clock
    is_complete: bool = False  # its boxes are all of its objects
    is_repeat: bool = False  # a slow video's frame stays for several ticks

    @property
    def image(self) -> Image:
        return self.frame.image

    @property
    def updates_state(self) -> bool:
        """Frames between the model's own are tracked too, but do not update its state."""
        return self.is_tick or self.is_complete or bool(self.entering)


def are_complete(given: VideoLabels, frames_a_tick: int) -> bool:
    """Says whether the boxes follow their objects from frame to frame, as labels do.

    Otherwise they only start objects, and correct them now and then.
    """
    tracks = [{each.track for each in given.in_frame(frame)} for frame in given.frames]
    followed = sum(len(before & after) for before, after in itertools.pairwise(tracks))
    return given.step <= frames_a_tick and 2 * followed > sum(map(len, tracks))


def schedule_frames(
    frames: Iterator[OnScreen], given: VideoLabels, every_frame: bool, complete: bool | None
) -> Iterator[ScheduledFrame]:
    """With `complete`, every frame's boxes are all of its objects; with None, a labelled one's."""
    updated_at = 0.0
    for frame, ticks, periods in frames:
        entering = {
            each.track: boxes.from_pixels(np.array(each.corners), given.size)
            for each in given.in_frame(frame.number)
            if each.track is not None
        }
        if not (ticks or entering or every_frame):
            continue
        if frame.image.shape[:2] != given.size:
            raise SavippError(f"Frame {frame.number} differs in size from the first")
        is_complete = given.is_labelled(frame.number) if complete is None else complete
        elapsed = max(round(periods - updated_at, 3), 0.001)
        scheduled = ScheduledFrame(frame, elapsed, entering, ticks > 0, is_complete)
        updated_at = periods if scheduled.updates_state else updated_at
        yield scheduled
        yield from [ScheduledFrame(frame, 0, {}, True, is_repeat=True)] * (ticks - 1)
    if (last := max(given.objects, default=0)) > frame.number:
        raise SavippError(f"The boxes file: {too_late(last, frame.number)}")

"""Running any tracker over a dataset's whole video, in which objects enter at any frame."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int32

from savipp_core.images import Image
from savipp_core.shard import StoredFrame, stack
from savipp_model.interface import Clip, Tracker
from savipp_model.predict.following import Boxes, Follower

_LONGEST_STRETCH = 50  # frames that a tracker of clips is given at once


class GivenFrame(NamedTuple):
    time: int
    stored: StoredFrame
    entering: Boxes  # by track, numbered from 1
    periods: float  # since the frame before
    depth: Callable[[], Float[np.ndarray, "1 height width"]]
    is_complete: bool = False
    updates_state: bool = True

    @property
    def image(self) -> Image:
        assert self.stored.image is not None
        return self.stored.image


class Tracked(NamedTuple):
    frame: GivenFrame
    masks: Int32[np.ndarray, "height width"]  # of tracks; with no boxes given, of slots plus one
    boxes: dict[int, Float[np.ndarray, "4"]]


def follow_entrances(
    tracker: Tracker, frames: Iterator[GivenFrame], name: str
) -> Iterator[Tracked]:
    def described(clip: Clip, given: Sequence[GivenFrame]) -> Clip:
        stored = [frame.stored for frame in given]
        return clip._replace(
            depth=None if tracker.takes_starts else np.concatenate([f.depth() for f in given]),
            flow=None if stored[0].flow is None else stack(stored, "flow"),
            name=f"{name} from frame {given[0].time}",
        )

    follower = Follower(tracker, described=described, longest_clip=_LONGEST_STRETCH)
    for tracked in follower.follow(frames):
        masks, ids = tracked.tracks.masks, tracked.ids
        table = np.zeros(max([int(masks.max()), *ids]) + 1, np.int32)
        table[list(ids)] = list(ids.values())
        yield Tracked(tracked.frame, table[masks], dict(tracked.boxes()))

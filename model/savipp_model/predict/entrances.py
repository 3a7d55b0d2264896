"""Running any tracker over a dataset's whole video, in which objects enter at any frame."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int32

from savipp_core import boxes as box_math
from savipp_core.images import Image
from savipp_core.shard import StoredFrame, stack
from savipp_model.interface import Clip, FrameTracks, Tracker

Boxes = Mapping[int, Float[np.ndarray, "4"]]  # by track, numbered from 1
_LONGEST_STRETCH = 50  # frames that a tracker of clips is given at once


class GivenFrame(NamedTuple):
    time: int
    stored: StoredFrame
    entering: Boxes
    periods: float  # since the frame before
    depth: Callable[[], Float[np.ndarray, "1 height width"]]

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
    if tracker.online:
        return _step_by_step(tracker, frames)
    return (_at_once if tracker.takes_starts else _in_stretches)(tracker, frames, name)


def _step_by_step(tracker: Tracker, frames: Iterator[GivenFrame]) -> Iterator[Tracked]:
    """An object that finds no free slot is never tracked."""
    state, owners = tracker.start(), dict[int, int]()
    for frame in frames:
        numbers = range(1, tracker.capacity + 1) if tracker.capacity else itertools.count(1)
        free = (number for number in numbers if number not in owners)
        new = dict(zip(free, frame.entering, strict=False)) if tracker.conditional else {}
        owners |= new
        given = {number: frame.entering[track] for number, track in new.items()}
        tracks, state = tracker.step(state, frame.image, given, frame.periods)
        yield _tracked(tracker, frame, tracks, owners)
        owners = {number: track for number, track in owners.items() if number in tracks.objects}


def _at_once(tracker: Tracker, frames: Iterator[GivenFrame], name: str) -> Iterator[Tracked]:
    whole = list(frames)
    given = {track: box for frame in whole for track, box in frame.entering.items()}
    starts = [time for time, frame in enumerate(whole) for _ in frame.entering]
    return _clip(tracker, whole, given, name, np.array(starts, int))


def _in_stretches(tracker: Tracker, frames: Iterator[GivenFrame], name: str) -> Iterator[Tracked]:
    """Starts the tracker again wherever an object enters, from its own boxes in that frame."""
    stretch, carried = [next(frames)], dict[int, np.ndarray]()
    for frame in frames:
        stretch.append(frame)
        if (frame.entering and tracker.conditional) or len(stretch) == _LONGEST_STRETCH:
            *done, last = _clip(tracker, stretch, carried | dict(stretch[0].entering), name)
            yield from done
            stretch, carried = [frame], last.boxes
    yield from _clip(tracker, stretch, carried | dict(stretch[0].entering), name)


def _clip(
    tracker: Tracker,
    frames: Sequence[GivenFrame],
    given: Boxes,
    name: str,
    starts: np.ndarray | None = None,
) -> Iterator[Tracked]:
    stored = [frame.stored for frame in frames]
    clip = Clip(
        frames=[frame.image for frame in frames],
        boxes=np.array(list(given.values()), np.float32).reshape(-1, 4)[
            : None if tracker.conditional else 0
        ],
        depth=None if starts is not None else np.concatenate([frame.depth() for frame in frames]),
        flow=None if stored[0].flow is None else stack(stored, "flow"),
        name=f"{name} from frame {frames[0].time}",
        starts=starts,
    )
    for frame, tracks in zip(frames, tracker.track(clip), strict=True):
        yield _tracked(tracker, frame, tracks, dict(enumerate(given, 1)))


def _tracked(
    tracker: Tracker, frame: GivenFrame, tracks: FrameTracks, owners: Mapping[int, int]
) -> Tracked:
    masks = tracks.masks if tracker.conditional else tracks.masks + 1
    if not tracker.conditional:
        owners = {number: number for number in np.unique(masks).tolist()}
    table = np.zeros(max([int(masks.max()), *owners]) + 1, np.int32)
    table[list(owners)] = list(owners.values())
    if tracks.boxes is None or not tracker.conditional:
        corners = box_math.extents(masks, list(owners))
    else:
        corners = tracks.boxes[[number - 1 for number in owners]]
    pairs = zip(owners.values(), corners, strict=True)
    return Tracked(
        frame, table[masks], {track: box for track, box in pairs if box_math.is_present(box)}
    )

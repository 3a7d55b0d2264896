"""Running a tracker over the scheduled frames, under the user's own ids."""

import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from savipp_model.interface import Clip, FrameTracks, Tracker
from savipp_model.predict.schedule import ScheduledFrame
from savipp_model.runs.trained import check_box_count


class TrackedFrame(NamedTuple):
    scheduled: ScheduledFrame
    tracks: FrameTracks
    ids: Mapping[int, int]  # the user's, by the tracker's number


def follow(tracker: Tracker, schedule: Iterator[ScheduledFrame]) -> Iterator[TrackedFrame]:
    if not tracker.online:
        for stretch in _stretches(schedule):
            yield from _all_at_once(tracker, stretch)
        return
    state, ids = tracker.start(), dict[int, int]()
    for scheduled in schedule:
        if scheduled.is_complete:  # an object with no box here has gone, and frees its slot
            state, ids = tracker.start(), {}
        numbers = _numbers_for(scheduled, ids, tracker)
        ids |= {number: track for track, number in numbers.items()}
        entering = {numbers[track]: box for track, box in scheduled.entering.items()}
        tracks, next_state = tracker.step(state, scheduled.frame.image, entering, scheduled.periods)
        yield (tracked := _tracked(tracker, scheduled, tracks, ids))
        if scheduled.updates_state:
            state, ids = next_state, dict(tracked.ids)


def _numbers_for(
    scheduled: ScheduledFrame, ids: Mapping[int, int], tracker: Tracker
) -> dict[int, int]:
    """An object that is given another box keeps its number, and a new one takes a free one."""
    known = {track: number for number, track in ids.items()}
    free = (number for number in itertools.count(1) if number not in ids)
    if scheduled.entering:
        count = len(known.keys() | scheduled.entering.keys())
        check_box_count(tracker, count, f"frame {scheduled.frame.number}")
    return {track: known.get(track) or next(free) for track in scheduled.entering}


def _stretches(schedule: Iterator[ScheduledFrame]) -> Iterator[list[ScheduledFrame]]:
    """Splits the video at each frame whose boxes are complete, where tracking starts afresh."""
    stretch: list[ScheduledFrame] = []
    for scheduled in schedule:
        if scheduled.is_complete and stretch:
            yield stretch
            stretch = []
        stretch.append(scheduled)
    yield stretch


def _all_at_once(tracker: Tracker, schedule: list[ScheduledFrame]) -> Iterator[TrackedFrame]:
    ids = {number: track for track, number in _numbers_for(schedule[0], {}, tracker).items()}
    first = np.array(list(schedule[0].entering.values()), np.float32).reshape(-1, 4)
    clip = Clip([scheduled.frame.image for scheduled in schedule], first)
    for scheduled, tracks in zip(schedule, tracker.track(clip), strict=True):
        yield _tracked(tracker, scheduled, tracks, ids)


def _tracked(
    tracker: Tracker, scheduled: ScheduledFrame, tracks: FrameTracks, ids: Mapping[int, int]
) -> TrackedFrame:
    if not tracker.conditional:  # it has no background, so its ids are its slots plus one
        tracks = tracks._replace(
            masks=tracks.masks + 1,
            objects=frozenset(slot + 1 for slot in tracks.objects),
            confidence=None if tracks.confidence is None else np.append(0, tracks.confidence),
        )
    numbers = ids if scheduled.is_complete else tracks.objects
    return TrackedFrame(scheduled, tracks, {n: ids.get(n, n) for n in sorted(numbers)})

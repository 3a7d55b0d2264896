"""Running any tracker over a video in which objects enter at any frame, under their own ids."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from jaxtyping import Float

from savipp_core import boxes as box_math
from savipp_core.images import Image
from savipp_model.interface import Clip, FrameTracks, Tracker

Boxes = Mapping[int, Float[np.ndarray, "4"]]  # by id


class Shown(Protocol):
    """A frame as the tracker is shown it."""

    @property
    def image(self) -> Image: ...

    @property
    def entering(self) -> Boxes:
        """Gives the boxes that start objects here, or correct them."""

    @property
    def periods(self) -> float:
        """Is the time since the state was last updated, in periods of the tracker's rate."""

    @property
    def is_complete(self) -> bool:
        """Says whether an object with no box here has gone, so that tracking starts afresh."""

    @property
    def updates_state(self) -> bool: ...


Frame = TypeVar("Frame", bound=Shown)


class TrackedFrame(NamedTuple, Generic[Frame]):
    frame: Frame
    tracks: FrameTracks
    ids: Mapping[int, int]  # by the tracker's number

    def boxes(self) -> Boxes:
        """Returns the boxes of the objects that have one, or else their masks' extents."""
        if self.tracks.boxes is None:
            corners = box_math.extents(self.tracks.masks, self.ids)
        else:
            corners = self.tracks.boxes[[number - 1 for number in self.ids]]
        pairs = zip(self.ids.values(), corners, strict=True)
        return {track: box for track, box in pairs if box_math.is_present(box)}


@dataclass(frozen=True)
class Follower(Generic[Frame]):
    """Gives objects the tracker's numbers. One that finds no free slot is never tracked.

    A tracker of whole clips is started again from its own boxes wherever an object enters, unless
    it takes each box's frame.
    """

    tracker: Tracker
    # Is told how many objects there are in each frame that has boxes, and may refuse them.
    check_count: Callable[[Frame, int], None] = lambda frame, count: None
    # Adds to a clip what else its frames have, such as depth.
    described: Callable[[Clip, Sequence[Frame]], Clip] = lambda clip, frames: clip
    longest_clip: int | None = None  # in frames, for a tracker that does not take `starts`

    def follow(self, frames: Iterable[Frame]) -> Iterator[TrackedFrame[Frame]]:
        return self._step_by_step(frames) if self.tracker.online else self._clip_by_clip(frames)

    def _step_by_step(self, frames: Iterable[Frame]) -> Iterator[TrackedFrame[Frame]]:
        state, ids = self.tracker.start(), dict[int, int]()
        for frame in frames:
            if frame.is_complete:
                state, ids = self.tracker.start(), {}
            ids |= self._numbered(frame, ids)
            given = {
                n: frame.entering[track] for n, track in ids.items() if track in frame.entering
            }
            tracks, next_state = self.tracker.step(state, frame.image, given, frame.periods)
            yield (tracked := self._tracked(frame, tracks, ids))
            if frame.updates_state:
                state, ids = next_state, dict(tracked.ids)
            del tracked  # or its picture would stay through the next step

    def _numbered(self, frame: Frame, ids: Mapping[int, int]) -> dict[int, int]:
        """Returns the new objects, each by a free number. One that is known keeps its own."""
        if not (frame.entering and self.tracker.conditional):
            return {}
        known, capacity = set(ids.values()), self.tracker.capacity
        self.check_count(frame, len(known | frame.entering.keys()))
        numbers = range(1, capacity + 1) if capacity else itertools.count(1)
        free = (number for number in numbers if number not in ids)
        return dict(zip(free, (t for t in frame.entering if t not in known), strict=False))

    def _clip_by_clip(self, frames: Iterable[Frame]) -> Iterator[TrackedFrame[Frame]]:
        stretch, entered = list[Frame](), set[int]()
        carried: Boxes = {}
        for frame in frames:
            if stretch and frame.is_complete:
                yield from self._clip(stretch, carried)
                stretch, entered, carried = [], set(), {}
            stretch.append(frame)
            if self.tracker.takes_starts:  # one box for an object, so a second restarts it
                restarts = not entered.isdisjoint(frame.entering)
            else:
                is_full = len(stretch) == self.longest_clip
                restarts = is_full or (bool(frame.entering) and self.tracker.conditional)
            if restarts and len(stretch) > 1:
                *done, last = self._clip(stretch, carried, ends_at_restart=True)
                yield from done
                stretch, carried = [frame], last.boxes()
                entered = set(carried)
            entered.update(frame.entering)
        yield from self._clip(stretch, carried)

    def _clip(
        self, frames: Sequence[Frame], carried: Boxes, ends_at_restart: bool = False
    ) -> Iterator[TrackedFrame[Frame]]:
        """The boxes of a frame where the tracker restarts are left to the next clip."""
        given = {track: (0, box) for track, box in carried.items()}
        for time, frame in enumerate(frames[:-1] if ends_at_restart else frames):
            if frame.entering:
                given |= {track: (time, box) for track, box in frame.entering.items()}
                self.check_count(frame, len(given))
        given = given if self.tracker.conditional else {}
        corners = np.array([box for _, box in given.values()], np.float32).reshape(-1, 4)
        starts = np.array([time for time, _ in given.values()], int)
        clip = Clip([frame.image for frame in frames], corners)
        clip = clip._replace(starts=starts) if self.tracker.takes_starts else clip
        results = self.tracker.track(self.described(clip, frames))
        for frame, tracks in zip(frames, results, strict=True):
            yield self._tracked(frame, tracks, dict(enumerate(given, 1)))

    def _tracked(
        self, frame: Frame, tracks: FrameTracks, ids: Mapping[int, int]
    ) -> TrackedFrame[Frame]:
        if not self.tracker.conditional:  # it has no background, so its ids are its slots plus one
            tracks = tracks._replace(
                masks=tracks.masks + 1,
                objects=frozenset(slot + 1 for slot in tracks.objects),
                boxes=None,
                confidence=None if tracks.confidence is None else np.append(0, tracks.confidence),
            )
        numbers = ids if frame.is_complete else tracks.objects
        return TrackedFrame(frame, tracks, {n: ids.get(n, n) for n in sorted(numbers)})

"""Tracking with a region model: predict each slot, correct it by the new frame, and compete."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Int32

from savipp_core.images import Grey, Image, resize
from savipp_model.families.region.cropping import Box
from savipp_model.families.region.tracking.competition import MaskProposal, compete
from savipp_model.families.region.tracking.motion import STILL, FramePair
from savipp_model.families.region.tracking.search import Found, Search, Searcher
from savipp_model.families.region.tracking.slot import Guess, Observation, Slot
from savipp_model.families.track_life import TrackState
from savipp_model.interface import Clip, FrameTracks, Size, Tracker, Tracks, TrainedNetwork


class _RegionState(NamedTuple):
    objects: int  # the highest number that a slot has had
    slots: Mapping[int, Slot] = {}
    earlier: tuple[Grey, Int32[np.ndarray, "height width"]] | None = None  # a frame and its masks
    tracks: FrameTracks | None = None


class _Expectation(NamedTuple):
    """A new frame, and where its objects are expected."""

    objects: int
    grey: Grey  # the copy of the frame, in whose pixels the slots' boxes are
    full_size: Size
    searches: dict[int, Search]  # by slot


class RegionTracker(Tracker):
    """Follows any number of objects. A slot costs time only while it has one."""

    def __init__(self, network: TrainedNetwork) -> None:
        self._config = network.architecture.config
        self._rules = self._config.tracking
        self._searcher = Searcher(network)
        self._knows_depth = network.knows_depth

    def start(self, objects: int = 0) -> _RegionState:
        return _RegionState(objects)

    def step(
        self, state: _RegionState, frame: Image, boxes: Mapping[int, Box], elapsed: float
    ) -> tuple[FrameTracks, _RegionState]:
        if elapsed or not state.tracks:
            (state,) = self._corrected([self._expect(state, frame, boxes, elapsed)], elapsed)
        assert state.tracks
        return state.tracks, state

    def track_batch(self, clips: Sequence[Clip]) -> list[Tracks]:
        """The objects of all the clips go through the network together."""
        states, history = [self.start(len(clip.boxes)) for clip in clips], []
        for time, frames in enumerate(zip(*(clip.frames for clip in clips), strict=True)):
            expected = [
                self._expect(state, frame, {} if time else clip.first_boxes, 1)
                for state, frame, clip in zip(states, frames, clips, strict=True)
            ]
            states = self._corrected(expected, 1)
            history.append([state.tracks for state in states])
        return list(map(Tracks.of, zip(*history, strict=True)))

    def _expect(
        self, state: _RegionState, frame: Image, boxes: Mapping[int, Box], elapsed: float
    ) -> _Expectation:
        full_size = frame.shape[0], frame.shape[1]
        scale = min(math.sqrt(self._rules.pixels / math.prod(full_size)), 1)
        size = max(round(full_size[0] * scale), 1), max(round(full_size[1] * scale), 1)
        grey = cv2.cvtColor(resize(frame, size), cv2.COLOR_RGB2GRAY)
        slots = {n: replace(slot) for n, slot in state.slots.items() if n not in boxes}
        guesses = {}
        if state.earlier:
            pair = FramePair(state.earlier[0], grey, self._config.side, self._rules.motion)
            guesses = {n: s.guesses(pair, state.earlier[1] == n, elapsed) for n, s in slots.items()}
        slots = {number: slot for number, slot in slots.items() if guesses[number]}
        for number, box in boxes.items():
            slots[number] = Slot(self._rules, np.array([0.0, 0, *size]), box * np.tile(size, 2))
            guesses[number] = [Guess(STILL, slots[number].box)]
        expected = {n: guesses[n][0].box for n, slot in slots.items() if not slot.life.unseen_for}
        searches = {
            n: Search(frame, slot, guesses[n], [box for k, box in expected.items() if k != n])
            for n, slot in slots.items()
        }
        return _Expectation(max([state.objects, *boxes]), grey, full_size, searches)

    def _corrected(self, expected: Sequence[_Expectation], elapsed: float) -> list[_RegionState]:
        searches = [search for each in expected for search in each.searches.values()]
        found = iter(self._searcher.find(searches))
        return [
            self._next_state(each, {number: next(found) for number in each.searches}, elapsed)
            for each in expected
        ]

    def _next_state(
        self, expectation: _Expectation, found: Mapping[int, Found], elapsed: float
    ) -> _RegionState:
        objects, grey, full_size, searches = expectation
        slots, size = {n: search.slot for n, search in searches.items()}, grey.shape
        seen = {number: observation for number, (_, observation) in found.items()}
        claiming = {n: seen[n] for n in slots if slots[n].sees(seen[n])}
        masks = self._masks(claiming, size, size)
        for number, slot in slots.items():
            slot.correct(*found[number], (masks > 0) & (masks != number), elapsed)
        slots = {n: slot for n, slot in slots.items() if slot.life.state is not TrackState.ENDED}
        shown = {number: seen[number] for number in slots if not slots[number].life.unseen_for}
        is_same = shown.keys() == claiming.keys() and size == full_size
        drawn = masks.copy() if is_same else self._masks(shown, size, full_size)
        tracks = self._tracks(drawn, slots, seen, objects)
        return _RegionState(objects, slots, (grey, masks), tracks)

    def _masks(
        self, seen: Mapping[int, Observation], size: Size, wanted: Size
    ) -> Int32[np.ndarray, "height width"]:
        stretch = np.tile(wanted, 2) / np.tile(size, 2)
        proposals = [
            MaskProposal(n, region * stretch, prediction.logits, float(prediction.log_metres))
            for n, (region, prediction, *_) in seen.items()
        ]
        return compete(proposals, wanted, self._rules)

    def _tracks(
        self,
        masks: Int32[np.ndarray, "height width"],
        slots: Mapping[int, Slot],
        seen: Mapping[int, Observation],
        objects: int,
    ) -> FrameTracks:
        corners = np.zeros((objects, 4), np.float32)
        metres, confidence = np.zeros((2, objects + 1), np.float32)
        vectors = np.zeros((objects + 1, self._config.width), np.float32)
        for number, slot in slots.items():
            prediction, confidence[number] = seen[number].prediction, seen[number].confidence
            if slot.life.unseen_for <= self._rules.coast_periods:
                corners[number - 1] = slot.box / np.tile(slot.frame[2:], 2)
            metres[number], vectors[number] = np.exp(prediction.log_metres), prediction.vector
        depth = metres[masks] if self._knows_depth else None  # `take` would copy the masks
        return FrameTracks(masks, frozenset(slots), corners, depth, vectors, confidence)

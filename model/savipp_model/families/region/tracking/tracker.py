"""Tracking with a region model: predict each slot, correct it by the new frame, and compete."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import jax
import numpy as np
from jaxtyping import Int32
from scipy.special import expit

from savipp_core import boxes as box_math
from savipp_core.images import Grey, Image, resize
from savipp_model.families.region.cropping import Box, clipped, from_region, sides
from savipp_model.families.region.network.arrays import CropPrediction, Memory, View
from savipp_model.families.region.network.model import joined, no_memory
from savipp_model.families.region.tracking.competition import MaskProposal, compete
from savipp_model.families.region.tracking.motion import STILL, FramePair
from savipp_model.families.region.tracking.slot import Guess, Observation, Slot
from savipp_model.families.region.views import view_of
from savipp_model.families.track_life import TrackState
from savipp_model.interface import FrameTracks, Size, Tracker, TrainedNetwork
from savipp_model.layers.architecture import Architecture, Weights, true_float32


class _RegionState(NamedTuple):
    objects: int  # the highest number that a slot has had
    slots: Mapping[int, Slot] = {}
    earlier: tuple[Grey, Int32[np.ndarray, "height width"]] | None = None  # a frame and its masks
    tracks: FrameTracks | None = None


class RegionTracker(Tracker):
    """Follows any number of objects. A slot costs time only while it has one."""

    def __init__(self, network: TrainedNetwork) -> None:
        self._config = network.architecture.config
        self._rules = self._config.tracking
        weights = self._config.encoder.for_inference(network.weights)
        self._predict = functools.partial(_predict, network.architecture, weights)
        self._knows_depth = network.knows_depth
        self._blank = jax.device_put(no_memory(self._config, 1))

    def start(self, objects: int = 0) -> _RegionState:
        return _RegionState(objects)

    def step(
        self, state: _RegionState, frame: Image, boxes: Mapping[int, Box], elapsed: float
    ) -> tuple[FrameTracks, _RegionState]:
        if state.tracks and not elapsed:
            return state.tracks, state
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
        chosen, seen = {}, {}
        for number, slot in slots.items():
            others = [box for other, box in expected.items() if other != number]
            chosen[number], seen[number] = self._search(frame, slot, guesses[number], others)
        masks = self._masks({n: seen[n] for n in slots if slots[n].sees(seen[n])}, size, size)
        for number, slot in slots.items():
            slot.correct(chosen[number], seen[number], (masks > 0) & (masks != number), elapsed)
        slots = {n: slot for n, slot in slots.items() if slot.life.state is not TrackState.ENDED}
        shown = {number: seen[number] for number in slots if not slots[number].life.unseen_for}
        objects = max([state.objects, *boxes])
        tracks = self._tracks(self._masks(shown, size, full_size), slots, seen, objects)
        return tracks, _RegionState(objects, slots, (grey, masks), tracks)

    def _search(
        self, frame: Image, slot: Slot, guesses: Sequence[Guess], others: Sequence[Box]
    ) -> tuple[Guess, Observation]:
        """Looks at each guess until one is convincing, and again while its box fits badly."""
        looks = []
        for guess in guesses:
            looks.append((guess, self._look(frame, slot, guess.box, others)))
            if looks[-1][1].presence > self._rules.convincing:
                break
        guess, seen = max(looks, key=lambda look: look[1].presence)
        if not slot.sees(seen):
            return looks[0]
        prior = guess.box
        for _ in range(self._rules.more_looks * bool(slot.good_views)):
            fit = box_math.iou(seen.box, prior)
            if fit > self._rules.look_again_iou or sides(seen.box).min() <= 1:
                break
            prior, seen = seen.box, self._look(frame, slot, seen.box, others)
        return guess, seen

    def _look(self, frame: Image, slot: Slot, prior: Box, others: Sequence[Box]) -> Observation:
        """Cuts the region from the frame at its full size."""
        stretch, is_first = np.tile(frame.shape[:2] / slot.frame[2:], 2), not slot.good_views
        view, region = view_of(
            frame, prior * stretch, np.reshape(others, (-1, 4)) * stretch, self._config
        )
        good = [*slot.good_views, *[self._blank] * (self._rules.good_views - len(slot.good_views))]
        prediction, memory = self._predict(view, good, slot.latest_view or self._blank, is_first)
        prediction, region = CropPrediction(*map(np.asarray, prediction)), region / stretch
        box = clipped(from_region(prediction.box, region), slot.frame)
        presence = 1.0 if is_first else float(expit(prediction.presence))
        return Observation(region, prediction, memory, box, presence)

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


@functools.partial(jax.jit, static_argnums=0)
@true_float32()
def _predict(
    architecture: Architecture,
    weights: Weights,
    view: View,
    good_views: Sequence[Memory],
    latest_view: Memory,
    is_first: jax.Array,
) -> tuple[CropPrediction, Memory]:
    """Takes one view at a time, so that there is one program to compile, and no slot is padding."""
    batch = jax.tree.map(lambda part: part[None], view)
    memories = joined(good_views), latest_view
    prediction, memory = architecture.with_weights(weights)(batch, memories, is_first)
    return jax.tree.map(lambda part: part[0], prediction), memory

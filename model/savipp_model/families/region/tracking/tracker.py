"""Tracking with a region model: predict each slot, correct it by the new frame, and compete."""

import functools
import math
from collections.abc import Mapping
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
from savipp_model.families.region.network.model import Memories, no_memories
from savipp_model.families.region.tracking.competition import MaskProposal, compete
from savipp_model.families.region.tracking.mask_motion import overruled
from savipp_model.families.region.tracking.motion import FramePair
from savipp_model.families.region.tracking.slot import Observation, Slot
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

    def __init__(self, network: TrainedNetwork, shrink: bool) -> None:
        self._config = network.architecture.config
        self._rules = self._config.tracking
        self._predict = functools.partial(_predict, network.architecture, network.weights)
        self._knows_depth = network.knows_depth
        self._blank = no_memories(self._config, 1)
        self._pixels = max(math.prod(network.size), self._rules.pixels) if shrink else math.inf

    def start(self, objects: int = 0) -> _RegionState:
        return _RegionState(objects)

    def step(
        self, state: _RegionState, frame: Image, boxes: Mapping[int, Box], elapsed: float
    ) -> tuple[FrameTracks, _RegionState]:
        if state.tracks and not elapsed:
            return state.tracks, state
        full_size = frame.shape[0], frame.shape[1]
        scale = min(math.sqrt(self._pixels / math.prod(full_size)), 1)
        size = max(round(full_size[0] * scale), 1), max(round(full_size[1] * scale), 1)
        image = resize(frame, size)
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        slots = {n: replace(slot) for n, slot in state.slots.items() if n not in boxes}
        if state.earlier:
            pair = FramePair(state.earlier[0], grey, self._config.side, self._rules.motion)
            for number, slot in slots.items():
                slot.predict(pair, state.earlier[1], number, elapsed)
        slots = {number: slot for number, slot in slots.items() if not slot.has_left}
        whole, sides_twice = np.array([0.0, 0, *size]), np.tile(size, 2).astype(float)
        slots |= {n: Slot(self._rules, whole, box * sides_twice) for n, box in boxes.items()}
        seen = {number: self._observe(image, number, slots, elapsed) for number in slots}
        masks = self._masks(seen, size, size)
        for number, observation in seen.items():
            slots[number].correct(observation, (masks > 0) & (masks != number), elapsed)
        for number in [n for n, slot in slots.items() if slot.life.state is TrackState.ENDED]:
            masks[masks == number] = 0
            del slots[number], seen[number]
        objects = max([state.objects, *boxes])
        large = masks if size == full_size else self._masks(seen, size, full_size)
        tracks = self._tracks(large, slots, seen, objects)
        return tracks, _RegionState(objects, slots, (grey, masks), tracks)

    def _observe(
        self, image: Image, number: int, slots: Mapping[int, Slot], periods: float
    ) -> Observation:
        """Looks around the predicted box, and again if what is there says that it was wrong."""
        slot, others = slots[number], [slot.box for n, slot in slots.items() if n != number]
        is_first = slot.life.state is TrackState.ENTERING

        def around(prior: Box) -> Observation:
            view, region = view_of(image, prior, others, self._config)
            prediction, memory = self._predict(view, slot.memories or self._blank, is_first)
            prediction = CropPrediction(*map(np.asarray, prediction))
            box = clipped(from_region(prediction.box, region), slot.frame)
            presence = 1.0 if is_first else float(expit(prediction.presence))
            return Observation(region, prediction, memory, box, presence)

        seen = around(slot.box)
        moved = self._moved_with_mask(slot, seen, periods)
        if moved and (second := around(moved.box)).is_seen:
            slot.box, slot.motion, slot.life, seen = moved.box, moved.motion, moved.life, second
        is_off = box_math.iou(seen.box, slot.box[None])[0] < self._rules.look_again_iou
        if not is_first and seen.is_seen and is_off and sides(seen.box).min() > 1:
            return second if (second := around(seen.box)).is_seen else seen
        return seen

    def _moved_with_mask(self, slot: Slot, seen: Observation, periods: float) -> Slot | None:
        if not slot.last or not seen.is_seen or slot.life.is_leaving:
            return None
        box, blob = slot.last
        if (motion := overruled(slot.motion, box, blob, seen.blob, self._rules.motion)) is None:
            return None
        moved = replace(slot, box=box, motion=motion)
        moved.move(periods)
        return moved if sides(moved.box).min() > 1 else None

    def _masks(
        self, seen: Mapping[int, Observation], size: Size, wanted: Size
    ) -> Int32[np.ndarray, "height width"]:
        stretch = np.tile(wanted, 2) / np.tile(size, 2)
        proposals = [
            MaskProposal(n, region * stretch, prediction.logits, float(prediction.log_metres))
            for n, (region, prediction, *_) in seen.items()
            if seen[n].is_seen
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
        depth = metres.take(masks) if self._knows_depth else None
        return FrameTracks(masks, frozenset(slots), corners, depth, vectors, confidence)


@functools.partial(jax.jit, static_argnums=0)
@true_float32()
def _predict(
    architecture: Architecture,
    weights: Weights,
    view: View,
    memories: Memories,
    is_first: jax.Array,
) -> tuple[CropPrediction, Memory]:
    """Takes one view at a time, so that there is one program to compile, and no slot is padding."""
    batch = jax.tree.map(lambda part: part[None], view)
    prediction, memory = architecture.with_weights(weights)(batch, memories, is_first)
    return jax.tree.map(lambda part: part[0], prediction), memory

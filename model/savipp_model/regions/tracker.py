"""Tracking with a region model: predict each slot, correct it by the new frame, and compete."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import jax
import numpy as np
from jaxtyping import Bool, Float, Int32
from scipy.special import expit

from savipp_core import boxes
from savipp_core.images import Image, Size
from savipp_model.nn.interface import Tracks
from savipp_model.nn.models import Architecture, Weights, true_float32
from savipp_model.nn.region_slots.config import RegionSlotsConfig
from savipp_model.nn.region_slots.model import Memories, no_memories
from savipp_model.nn.region_slots.regions import Memory, Reading, View
from savipp_model.regions.competition import Claim, compete
from savipp_model.regions.cutting import Box, clipped, cut, from_region, sides
from savipp_model.regions.mask_motion import Blob, overruled
from savipp_model.regions.motion import STILL, FramePair, Grey, Motion
from savipp_model.regions.views import view_of
from savipp_model.runs.following import Enlarged, Entering, Seen

Masks = Int32[np.ndarray, "height width"]

_MOTION_ERROR = 0.04  # in sizes of a box: what the predictor is taken to err by
_LOOK_AGAIN = 0.6  # the IoU of prior and reading below which the region was badly placed
_LEAVING = 0.05  # the share of a box that must pass out of the frame in one period
_LAST_LOOK = 0.25  # of a box's width: the strip at the frame's side in which it is sought
_OVERTAKEN = 0.3  # the share of its mask below which a leaving slot is on another's object
_FAINTEST = 0.04  # of its box: a smaller mask says too little of an object's motion
_COAST = 2  # periods for which a hidden object keeps its box
_PATIENCE = 10  # periods for which a hidden object is sought
_THINNEST = 0.006  # of the frame's width: an object with less than this in view has left
_AT_EDGE = 0.1  # of a box's size: an edge read this close to the frame's is on it


@dataclass
class _Slot:
    box: Box
    memories: Memories | None = None  # None until its first view
    motion: Motion = STILL  # into this frame
    pace: Motion | None = None  # that motion in one period, once it has been corrected
    unseen_for: float = 0  # periods
    unhidden: float = 1  # the share of its mask that no other slot won
    leaving: bool = False
    last: tuple[Box, Blob] | None = None  # its box and its mask, if the frame before showed it

    @property
    def has_ended(self) -> bool:
        """A slot that outstays its object would otherwise take up with the next one."""
        if self.leaving:
            return self.unseen_for > 0 or self.unhidden < _OVERTAKEN
        return self.unseen_for > _PATIENCE


class _Look(NamedTuple):
    region: Box
    reading: Reading
    memory: Memory
    presence: float  # a chance

    @property
    def seen(self) -> bool:
        return self.presence > 0.5

    @property
    def blob(self) -> Blob:
        return Blob.of(expit(self.reading.logits), self.region)

    @property
    def confidence(self) -> float:
        """The chance that the object is there, times the mean chance of its mask's pixels."""
        chances = expit(self.reading.logits[self.reading.logits > 0])
        return float(self.presence * (chances.mean() if len(chances) else 0.5))

    def claim(self, slot: int) -> Claim:
        return Claim(slot, self.region, self.reading.logits, float(self.reading.log_metres))


class _State(NamedTuple):
    slots: dict[int, _Slot]
    objects: int  # the highest number that a slot has had
    grey: Grey | None = None
    seen: Seen | None = None


class RegionTracker:
    """Slots are numbered from 1, by their boxes. Each costs time only while it has an object."""

    def __init__(self, architecture: Architecture, weights: Weights, size: Size) -> None:
        assert isinstance(architecture.config, RegionSlotsConfig)
        self._config, self.size = architecture.config, size
        self._read = functools.partial(_read, architecture, weights)
        self._blank = no_memories(self._config, 1)
        self._scale = np.tile(size, 2).astype(float)
        self._frame = self._scale * (0, 0, 1, 1)

    def track(
        self, frames: Iterable[Image], first_boxes: Float[np.ndarray, "objects 4"]
    ) -> Iterator[Tracks]:
        """Each frame's arrays, with no batch or time axis."""
        given = np.flatnonzero(boxes.is_present(first_boxes)).tolist()
        entering = {number + 1: first_boxes[number] for number in given}
        state = _State({}, len(first_boxes))
        for image in frames:
            seen, state = self.step(state, image, entering, 1)
            entering = {}
            yield seen.tracks

    def start(self) -> _State:
        return _State({}, 0)

    def step(
        self, state: _State, image: Image, entering: Entering, periods: float
    ) -> tuple[Seen, _State]:
        if state.seen and not periods:
            return state.seen, state
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        slots = {n: replace(slot) for n, slot in state.slots.items() if n not in entering}
        if state.seen and state.grey is not None:
            pair = FramePair(state.grey, grey, self._config.side)
            slots = self._predicted(slots, pair, np.asarray(state.seen.tracks.masks), periods)
        slots |= {number: _Slot(box * self._scale) for number, box in entering.items()}
        looks = {number: self._look(image, number, slots, periods) for number in slots}
        masks = compete([look.claim(n) for n, look in looks.items() if look.seen], self.size)
        for number, look in looks.items():
            self._correct(slots[number], look, (masks > 0) & (masks != number), periods)
        for number in [number for number in slots if slots[number].has_ended]:
            masks[masks == number] = 0
            del slots[number]
        objects = max([state.objects, *entering])
        seen = self._seen(masks, slots, looks, objects)
        return seen, _State(slots, objects, grey, seen)

    def _predicted(
        self, slots: dict[int, _Slot], pair: FramePair, masks: Masks, periods: float
    ) -> dict[int, _Slot]:
        """Those that are still in the frame, moved."""
        for number, slot in slots.items():
            if slot.pace and slot.unseen_for > 1:  # the flow there is another object's
                slot.motion = slot.pace.lasting(periods)
            else:
                expected = slot.pace and slot.pace.continued(slot.box).lasting(periods)
                slot.motion = pair.motion(slot.box, self._moving(slot, number, masks), expected)
            self._move(slot, periods)
        thinnest = _THINNEST * self.size[1]
        return {
            number: slot
            for number, slot in slots.items()
            if not (slot.leaving and sides(slot.box).min() < thinnest)
        }

    def _move(self, slot: _Slot, periods: float) -> None:
        least, width = _LAST_LOOK * sides(slot.box)[1], self.size[1]
        carried = slot.motion.carry(slot.box)
        slot.box = clipped(carried, self._frame)
        staying = (1 - _LEAVING) ** periods
        slot.leaving = bool(boxes.area(slot.box) < staying * boxes.area(carried))
        # Motion is least sure as an object leaves, so the corrector has the last word.
        if sides(slot.box)[1] < least:
            slot.box[1::2] = (0, least) if slot.box[1] < 1 else (width - least, width)

    def _moving(self, slot: _Slot, number: int, masks: Masks) -> Grey:
        """The pixels that a slot moves with: its own, or else all in its box that no other has."""
        own = masks == number
        if own.sum() < _FAINTEST * sides(slot.box).prod():
            in_box = boxes.paint(slot.box[None, None] / self._scale, self.size)[0] > 0
            own |= in_box & (masks == 0)
        return own * np.uint8(255)

    def _look(self, image: Image, number: int, slots: dict[int, _Slot], periods: float) -> _Look:
        """Around the predicted box, and again if what is seen there says that it was wrong."""
        slot, others = slots[number], [slot.box for n, slot in slots.items() if n != number]

        def around(prior: Box) -> _Look:
            view, region = view_of(image, prior, others, self._config)
            reading, memory = self._read(view, slot.memories or self._blank, not slot.memories)
            reading = Reading(*map(np.asarray, reading))
            return _Look(
                region, reading, memory, float(expit(reading.presence)) if slot.memories else 1.0
            )

        look = around(slot.box)
        moved = self._moved_with_mask(slot, look, periods)
        if moved and (second := around(moved.box)).seen:
            slot.box, slot.motion, slot.leaving = moved.box, moved.motion, moved.leaving
            look = second
        if slot.memories and look.seen:
            read = self._box_read(look)
            if sides(read).min() > 1 and boxes.iou(read[None], slot.box[None])[0] < _LOOK_AGAIN:
                second = around(read)
                return second if second.seen else look
        return look

    def _moved_with_mask(self, slot: _Slot, look: _Look, periods: float) -> _Slot | None:
        if not slot.last or not look.seen or slot.leaving:
            return None
        box, blob = slot.last
        if (motion := overruled(slot.motion, box, blob, look.blob)) is None:
            return None
        moved = replace(slot, box=box, motion=motion)
        self._move(moved, periods)
        return moved if sides(moved.box).min() > 1 else None

    def _correct(
        self, slot: _Slot, look: _Look, taken: Bool[np.ndarray, "height width"], periods: float
    ) -> None:
        """A slot remembers only the pixels that no other won, or it would drift to that other."""
        claimed = expit(look.reading.logits)
        kept = claimed * (1 - cut(taken.astype(np.float32), look.region, len(claimed)))
        cells = cv2.resize(kept, (self._config.cells,) * 2, interpolation=cv2.INTER_AREA)
        memory = look.memory._replace(mask=cells.reshape(1, -1))
        if not slot.memories:
            slot.memories, slot.last = (memory, memory), (slot.box, look.blob)
            return
        slot.unseen_for = 0 if look.seen else slot.unseen_for + periods
        if not slot.unseen_for:
            slot.memories = slot.memories[0], memory
            slot.unhidden = float((kept.sum() + 1) / (claimed.sum() + 1))
            slot.box = self._fused(slot.box, look, slot.unhidden)
        slot.last = (slot.box, look.blob) if look.seen else None
        slot.pace = slot.motion.lasting(1 / periods)

    def _fused(self, prior: Box, look: _Look, unhidden: float) -> Box:
        """A Kalman update of each edge, from the error that the slot expects of its reading."""
        gain = _MOTION_ERROR**2 / (_MOTION_ERROR**2 + np.exp(2 * look.reading.log_error))
        move = self._box_read(look) - prior
        stays = (prior == self._frame) & (np.abs(move) < _AT_EDGE * np.tile(sides(prior), 2))
        fused = prior + unhidden * gain * move * ~stays
        return fused if sides(fused).min() > 0 else prior

    def _box_read(self, look: _Look) -> Box:
        return clipped(from_region(look.reading.box, look.region), self._frame)

    def _seen(
        self, masks: Masks, slots: dict[int, _Slot], looks: dict[int, _Look], objects: int
    ) -> Seen:
        corners = np.zeros((objects, 4), np.float32)
        metres, confidence = np.zeros((2, objects + 1), np.float32)
        vectors = np.zeros((objects + 1, self._config.width), np.float32)
        for number, slot in slots.items():
            reading, confidence[number] = looks[number].reading, looks[number].confidence
            if slot.unseen_for <= _COAST:
                corners[number - 1] = slot.box / self._scale
            metres[number], vectors[number] = np.exp(reading.log_metres), reading.vector
        claims = [looks[number].claim(number) for number in slots if looks[number].seen]

        def enlarge(size: Size) -> Enlarged:
            stretch = np.tile(size, 2) / self._scale
            large = compete(
                [claim._replace(region=claim.region * stretch) for claim in claims], size
            )
            return Enlarged(large, metres.take(large))

        tracks = Tracks(masks, corners, metres.take(masks), vectors, confidence)
        return Seen(tracks, frozenset(slots), enlarge)


@functools.partial(jax.jit, static_argnums=0)
@true_float32()
def _read(
    architecture: Architecture,
    weights: Weights,
    view: View,
    memories: Memories,
    is_first: jax.Array,
) -> tuple[Reading, Memory]:
    """One view at a time: there is one program to compile, and no slot is padding."""
    batch = jax.tree.map(lambda part: part[None], view)
    reading, memory = architecture.with_weights(weights)(batch, memories, is_first)
    return jax.tree.map(lambda part: part[0], reading), memory

"""Tracking with a network that sees whole frames, and has a fixed number of slots."""

import dataclasses
import functools
import operator
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Integer

from savipp_core import boxes as box_math
from savipp_core.images import Image, enlarge_winners, resize
from savipp_model.families.track_life import TrackLife, TrackState
from savipp_model.interface import (
    Clip,
    FrameTracks,
    Predictions,
    Size,
    Tracker,
    Tracks,
    TrainedNetwork,
)
from savipp_model.layers.architecture import Architecture, Weights, true_float32

_CHUNK = 6  # frames of a clip that are decoded at once, at most
_PATIENCE = 10  # steps for which an absent object keeps its slot
_AT_EDGE = 0.01  # of the frame
_CLEAR_LEAD = 6  # a larger lead in the logits would only make the interpolation ring


class _SlotState(NamedTuple):
    objects: int  # for which the results have boxes
    network: Any = None
    lives: Mapping[int, TrackLife] = {}
    freed: frozenset[int] = frozenset()  # to become spare slots at the next step


class SlotTracker(Tracker):
    def __init__(self, network: TrainedNetwork, free_slots: bool) -> None:
        self._architecture, self._weights = network.architecture, network.weights
        config = self._architecture.config
        self.conditional, self.capacity = config.conditional, config.slots - 1
        self.online = self._architecture.without_weights().streams
        self._size, self._free_slots = config.input_size(network.size), free_slots
        self._knows_depth = network.knows_depth
        self._one_batch = threading.Lock()  # a batch may fill the memory, and uses every core

    def start(self, objects: int = 0) -> _SlotState:
        return _SlotState(objects)

    def step(
        self, state: _SlotState, frame: Image, boxes: Mapping[int, np.ndarray], elapsed: float
    ) -> tuple[FrameTracks, _SlotState]:
        inner, given = state.network, (self._architecture, self._weights)
        if (restarted := [*boxes, *state.freed]) or inner is None:
            corners = np.zeros((1, self._architecture.config.slots - 1, 4), np.float32)
            for slot, box in boxes.items():
                corners[0, slot - 1] = box
            fresh = start(*given, corners, self._size)
            inner = fresh if inner is None else _with_slots(inner, fresh, restarted)
        *said, inner = advance(*given, resize(frame, self._size)[None, None], inner)
        predictions, confidence = jax.tree.map(lambda x: np.asarray(x)[0, 0], said)
        lives = {n: _lived(life, _box_of(predictions, n)) for n, life in state.lives.items()}
        lives |= {slot: _lived(TrackLife(), box) for slot, box in boxes.items()}
        freed = {n for n in lives if self._free_slots and lives[n].state is TrackState.ENDED}
        lives = {slot: life for slot, life in lives.items() if slot not in freed}
        objects = max([state.objects, *boxes])
        tracks = self._frame_tracks(predictions, confidence, frame, objects, lives)
        return tracks, _SlotState(objects, inner, lives, frozenset(freed))

    def track(self, clip: Clip) -> Iterator[FrameTracks]:
        return super().track(clip) if self.online else iter(self._in_chunks([clip])[0])

    def track_batch(self, clips: Sequence[Clip]) -> list[Tracks]:
        return list(map(Tracks.of, self._in_chunks(clips)))

    def _in_chunks(self, clips: Sequence[Clip]) -> list[list[FrameTracks]]:
        """A model that starts from boxes gets more slots if it is given more boxes."""
        architecture, objects = self._architecture, len(clips[0].boxes)
        if self.conditional and objects >= architecture.config.slots:  # no weight is one slot's
            architecture = Architecture(dataclasses.replace(architecture.config, slots=objects + 1))
        frames = [list(clip.frames) for clip in clips]
        video = np.array([[resize(frame, self._size) for frame in each] for each in frames])
        spare = (0, 0), (0, max(architecture.config.slots - 1 - objects, 0)), (0, 0)
        corners = np.pad(np.array([clip.boxes for clip in clips], np.float32), spare)
        state, time = start(architecture, self._weights, corners, self._size), video.shape[1]
        # Equal chunks waste nothing on padding.
        length = max(n for n in range(1, _CHUNK + 1) if time % n == 0) if self.online else time
        tracks: list[list[FrameTracks]] = [[] for _ in clips]
        for chunk in np.split(video, time // length, axis=1):
            with self._one_batch:
                *said, state = advance(architecture, self._weights, chunk, state)
                said = jax.device_get(said)
            for number, step in np.ndindex(len(clips), length):
                given = np.flatnonzero(box_math.is_present(corners[number])) + 1
                one, confidence = jax.tree.map(operator.itemgetter((number, step)), said)
                tracks[number].append(
                    self._frame_tracks(one, confidence, frames[0][0], objects, given.tolist())
                )
        return tracks

    def _frame_tracks(
        self,
        predictions: Predictions,
        confidence: Float[np.ndarray, " slots"],
        frame: Image,
        objects: int,
        living: Collection[int],
    ) -> FrameTracks:
        """Where slots are freed, only those with an object get a mask."""
        logits, boxes, _, depth, slots = predictions
        size, every = (frame.shape[0], frame.shape[1]), range(len(confidence))
        drawn = sorted(living) if self._free_slots and self.conditional else every
        boxes = None if boxes is None else boxes[:objects]
        if logits is not None:
            masks = masks_at(logits, drawn, size)
        else:
            assert boxes is not None
            is_drawn = np.isin(np.arange(1, objects + 1), drawn)
            (masks,) = box_math.paint((boxes * is_drawn[:, None])[None], size)
        depth = _depth_at(depth, size) if depth is not None and self._knows_depth else None
        followed = frozenset(living if self.conditional else every)
        return FrameTracks(masks, followed, boxes, depth, slots, confidence)


def masks_at(
    logits: Float[np.ndarray, "slots rows columns"], drawn: Sequence[int], size: Size
) -> Integer[np.ndarray, "height width"]:
    """Each slot's lead over all others is enlarged, so that the masks' edges have no steps."""
    winners = logits.argmax(axis=0).astype(np.int32)
    if winners.shape == size:
        return winners * np.isin(winners, drawn)
    second, best = np.sort(logits, axis=0)[-2:]
    leads = {k: logits[k] - np.where(winners == k, second, best) for k in drawn if k}
    clear = {k: lead.clip(-_CLEAR_LEAD, _CLEAR_LEAD) for k, lead in leads.items() if lead.max() > 0}
    return enlarge_winners(clear, size, cv2.INTER_CUBIC)


def _depth_at(
    depth: Float[np.ndarray, "rows columns"], size: Size
) -> Float[np.ndarray, "height width"]:
    """A depth of 0 is unknown, so it is not blended with its neighbours."""
    known = cv2.resize((depth != 0).astype(np.float32), size[::-1])
    return np.where(known >= 0.5, cv2.resize(depth, size[::-1]) / np.maximum(known, 0.5), 0)


def confidence_of(predictions: Predictions) -> Float[Array, "batch time slots"]:
    """Returns each slot's mean probability on its mask, times that of its object being there."""
    if (logits := predictions.logits) is not None:
        won = jax.nn.one_hot(jnp.argmax(logits, axis=2), logits.shape[2], axis=2)
        total = jnp.sum(jax.nn.softmax(logits, axis=2) * won, axis=(3, 4))
        confidence = total / jnp.maximum(won.sum(axis=(3, 4)), 1)
    else:
        assert predictions.boxes is not None
        batch, time, objects, _ = predictions.boxes.shape
        confidence = jnp.ones((batch, time, objects + 1))
    if predictions.presence is not None:
        confidence = confidence.at[..., 1:].multiply(jax.nn.sigmoid(predictions.presence))
    return confidence


@functools.partial(jax.jit, static_argnums=(0, 3))
@true_float32()
def start(architecture: Architecture, weights: Weights, boxes: Any, size: Size) -> Any:
    return architecture.with_weights(weights).start(boxes, size)


@functools.partial(jax.jit, static_argnums=0)
@true_float32()
def advance(architecture: Architecture, weights: Weights, frames: Any, state: Any) -> Any:
    predictions, state = architecture.with_weights(weights).advance(frames / 255, state)
    return predictions, confidence_of(predictions), state


def _lived(life: TrackLife, box: Float[np.ndarray, "4"]) -> TrackLife:
    """An object counts as leaving while its box touches the frame's edge."""
    if box.any():
        life = life.heading(box.min() < _AT_EDGE or box.max() > 1 - _AT_EDGE)
    return life.observed(bool(box.any()), 1, _PATIENCE)


def _box_of(predictions: Predictions, slot: int) -> Float[np.ndarray, "4"]:
    if predictions.boxes is not None:
        return predictions.boxes[slot - 1]
    return box_math.extents(np.argmax(np.asarray(predictions.logits), axis=0), [slot])[0]


def _with_slots(state: Any, other: Any, slots: list[int]) -> Any:
    return jax.tree.map(lambda old, new: old.at[:, slots].set(new[:, slots]), state, other)

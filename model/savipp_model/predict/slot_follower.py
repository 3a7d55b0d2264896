"""Following objects with a model that has a fixed number of slots, and sees whole frames."""

import functools
import operator
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import jax
import numpy as np
from jaxtyping import Float, Float32, Int32

from savipp_core import boxes
from savipp_core.images import Image, Size
from savipp_model.nn.interface import Tracks
from savipp_model.runs import programs
from savipp_model.runs.following import Enlarged, Entering, Seen
from savipp_model.runs.trained import TrainedModel

Logits = Float32[np.ndarray, "slots height width"]

_PATIENCE = 10  # steps for which an absent object keeps its slot
_AT_EDGE = 0.01  # of the frame
_CLEAR_LEAD = 6  # a larger lead in the logits would only make the interpolation ring


class _Object(NamedTuple):
    last_box: Float[np.ndarray, "4"]
    absent_for: int = 0

    @property
    def has_left(self) -> bool:
        at_edge = self.last_box.min() < _AT_EDGE or self.last_box.max() > 1 - _AT_EDGE
        return self.absent_for > (0 if at_edge else _PATIENCE)


class _State(NamedTuple):
    model: Any = None
    objects: Mapping[int, _Object] = {}
    freed: frozenset[int] = frozenset()  # to become spare slots at the next step


class SlotFollower:
    def __init__(self, model: TrainedModel) -> None:
        self._config, self.size = model.config, model.size
        self._given = model.architecture, model.weights

    def start(self) -> _State:
        return _State()

    def step(
        self, state: _State, image: Image, entering: Entering, periods: float
    ) -> tuple[Seen, _State]:
        inner = state.model
        if inner is None:
            inner = self._first_state(entering)
        elif restarted := {*entering, *state.freed}:
            inner = _with_slots(inner, self._first_state(entering), restarted)
        tracks, logits, inner = programs.advance(*self._given, image[None, None], inner, True)
        tracks, logits = jax.tree.map(lambda part: np.asarray(part)[0, 0], (tracks, logits))
        objects = {slot: _Object(box) for slot, box in entering.items()}
        for slot in state.objects.keys() - entering.keys():
            box, known = _box_of(tracks, slot), state.objects[slot]
            objects[slot] = _Object(box) if box.any() else _Object(known[0], known.absent_for + 1)
        freed = frozenset(slot for slot, each in objects.items() if each.has_left)
        staying = {slot: each for slot, each in objects.items() if slot not in freed}
        return self._seen(tracks, logits, staying), _State(inner, staying, freed)

    def all_at_once(self, images: Sequence[Image], first: Entering) -> Iterator[Seen]:
        """For a model that needs the whole video."""
        state = self._first_state(first)
        found = jax.device_get(programs.advance(*self._given, np.stack(images)[None], state, True))
        for time in range(len(images)):
            tracks, logits = jax.tree.map(operator.itemgetter((0, time)), found[:2])
            yield self._seen(tracks, logits, first)

    def _first_state(self, entering: Entering) -> Any:
        corners = np.zeros((1, self._config.slots - 1, 4), np.float32)
        for slot, box in entering.items():
            corners[0, slot - 1] = box
        return programs.start(*self._given, corners, self.size)

    def _seen(self, tracks: Tracks, logits: Logits | None, objects: Collection[int]) -> Seen:
        if not self._config.conditional:  # it has no background slot, so ids are slots plus one
            assert logits is not None and tracks.confidence is not None
            logits = np.concatenate([np.full_like(logits[:1], logits.min() - _CLEAR_LEAD), logits])
            objects = range(1, len(logits))
            tracks = tracks._replace(confidence=np.append(np.float32(0), tracks.confidence))

        def enlarge(size: Size) -> Enlarged:
            masks = None if logits is None else _enlarged(logits, objects, size)
            depth = None if tracks.depth is None else cv2.resize(tracks.depth, size[::-1])
            return Enlarged(masks, depth)

        return Seen(tracks, frozenset(objects), enlarge)


def _with_slots(state: Any, other: Any, slots: Collection[int]) -> Any:
    def replaced(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        mixed = np.array(old)
        mixed[:, list(slots)] = np.asarray(new)[:, list(slots)]
        return mixed

    return jax.tree.map(replaced, state, other)


def _box_of(tracks: Tracks, slot: int) -> Float[np.ndarray, "4"]:
    if tracks.boxes is not None:
        return tracks.boxes[slot - 1]
    return boxes.extents(np.asarray(tracks.masks), [slot])[0]


def _enlarged(
    logits: Logits, objects: Collection[int], size: Size
) -> Int32[np.ndarray, "rows columns"]:
    """Each object's lead over all other slots is interpolated, and the largest lead wins."""
    masks, best = np.zeros(size, np.int32), np.zeros(size, np.float32)
    resize = functools.partial(cv2.resize, dsize=size[::-1], interpolation=cv2.INTER_CUBIC)
    for slot in objects:
        lead = logits[slot] - np.delete(logits, slot, axis=0).max(axis=0)
        if lead.max() > 0:
            large = resize(lead.clip(-_CLEAR_LEAD, _CLEAR_LEAD))
            masks[large > best] = slot
            np.maximum(best, large, out=best)
    return masks

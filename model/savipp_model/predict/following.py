"""From shots to what was found in them, under the user's own ids."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from savipp_core.errors import SavippError
from savipp_core.images import Size, resize
from savipp_model.predict.shots import Shot
from savipp_model.predict.slot_follower import SlotFollower
from savipp_model.runs.following import Follower, Seen
from savipp_model.runs.trained import TrainedModel

_LEAST_PIXELS = 192 * 640  # of the frames that a model of any size works on, if the input has them


class Followed(NamedTuple):
    shot: Shot
    seen: Seen
    ids: Mapping[int, int]  # by slot


def follow(model: TrainedModel, shots: Iterator[Shot], size: Size) -> Iterator[Followed]:
    if not model.streams:
        yield from _all_at_once(model, list(shots))
        return
    follower: Follower = model.host_tracker(_working_size(model, size)) or SlotFollower(model)
    state, ids = follower.start(), dict[int, int]()
    for shot in shots:
        slots = _slots_for(shot, ids, model)
        ids |= {slot: track for track, slot in slots.items()}
        entering = {slots[track]: box for track, box in shot.entering.items()}
        image = resize(shot.frame.image, follower.size)
        seen, next_state = follower.step(state, image, entering, shot.periods)
        followed = {slot: ids.get(slot, slot) for slot in sorted(seen.slots)}
        yield Followed(shot, seen, followed)
        if shot.is_remembered:
            state, ids = next_state, dict(followed)


def _working_size(model: TrainedModel, size: Size) -> Size:
    """The input's own shape, with about as many pixels as the model is used to."""
    pixels = max(math.prod(model.size), _LEAST_PIXELS)
    scale = min(math.sqrt(pixels / math.prod(size)), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def _slots_for(shot: Shot, ids: Mapping[int, int], model: TrainedModel) -> dict[int, int]:
    """By id. An object that is given another box keeps its slot, and a new one takes a free one."""
    known = {track: slot for slot, track in ids.items()}
    free = (slot for slot in itertools.count(1) if slot not in ids)
    slots = {track: known.get(track) or next(free) for track in shot.entering}
    if max(slots.values(), default=0) >= model.config.slots:
        raise SavippError(
            f"This model follows {model.config.slots - 1} objects at most, and frame "
            f"{shot.frame.number} has {len(known.keys() | slots.keys())}"
        )
    return slots


def _all_at_once(model: TrainedModel, shots: list[Shot]) -> Iterator[Followed]:
    slots = _slots_for(shots[0], {}, model)
    first = {slots[track]: box for track, box in shots[0].entering.items()}
    ids = {slot: track for track, slot in slots.items()}
    images = [resize(shot.frame.image, model.size) for shot in shots]
    for shot, seen in zip(shots, SlotFollower(model).all_at_once(images, first), strict=True):
        yield Followed(shot, seen, {slot: ids.get(slot, slot) for slot in sorted(seen.slots)})

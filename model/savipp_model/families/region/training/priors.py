"""The priors that a slot is trained on: true boxes, randomly shifted and scaled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from savipp_core import boxes
from savipp_model.families.region.cropping import Box, clipped, sides
from savipp_model.families.region.settings import SamplingConfig

_THINNEST = 1  # pixels


class PriorInFrame(NamedTuple):
    prior: Box
    frame: Box  # a frame that is cut short shows objects leaving it, wherever they really are


def easy(box: Box, frame: Box, config: SamplingConfig, random: np.random.Generator) -> PriorInFrame:
    """Much of the object is in view, near its prior."""
    if random.random() < config.leaving / 2:
        frame = _cut_short(frame, box, random.uniform(0.3, 1.1), random.random() < 0.5)
    return _around(box, frame, config.small_error, random)


def hard(
    box: Box, others: Sequence[Box], frame: Box, config: SamplingConfig, random: np.random.Generator
) -> PriorInFrame:
    draw = random.random()
    if draw < config.gone:
        shorter = _cut_short(frame, box, random.uniform(-0.3, 0), random.random() < 0.5)
        width = sides(box)[1] * random.uniform(0.05, 0.6)
        if shorter[3] <= box[1]:
            return usable(np.array([box[0], shorter[3] - width, box[2], shorter[3]]), shorter, box)
        return usable(np.array([box[0], shorter[1], box[2], shorter[1] + width]), shorter, box)
    if draw > 1 - config.astray:
        return usable(astray(box, others, config, random), frame, box)
    if draw < config.gone + config.leaving:
        frame = _cut_short(frame, box, random.uniform(0.04, 0.9), random.random() < 0.5)
    elif draw < config.gone + config.leaving + config.dragged and len(others):
        nearest = min(others, key=lambda other: np.abs(boxes.centre(other - box)).sum())
        shift = np.clip(boxes.centre(nearest - box)[1] / sides(box)[1], -0.8, 0.8) * random.uniform(
            0.4, 1
        )
        prior = box + shift * sides(box)[1] * np.array([0, 1, 0, 1])
        if random.random() < 0.4:  # it has grown over both
            prior = np.r_[np.minimum(prior, box)[:2], np.maximum(prior, box)[2:]]
        return usable(jittered(prior, config.small_error, random), frame, box)
    if random.random() > config.large_errors:
        return _around(box, frame, config.small_error, random)
    prior = _around(box, frame, config.large_error, random).prior
    if random.random() < 0.4:  # it has overgrown its object
        prior = prior + random.exponential(0.25, 4) * (-1, -1, 1, 1) * np.tile(sides(prior), 2)
    return usable(prior, frame, box)


def entrance(steps: int, random: np.random.Generator) -> Float[np.ndarray, " steps"]:
    """Returns the share of an object's width that is in the frame at each step, from a sliver on.

    It is negative for an entrance from the right.
    """
    shares = np.exp(random.uniform(-3, -1)) + random.uniform(0.08, 0.45) * np.arange(steps)
    return shares * random.choice([-1, 1])


def entering(
    box: Box,
    frame: Box,
    share: float,
    is_first: bool,
    config: SamplingConfig,
    random: np.random.Generator,
) -> PriorInFrame:
    """The prior stays at the frame's side, and may be far too thin or too wide."""
    frame = _cut_short(frame, box, abs(share), share < 0)
    prior = _around(clipped(box, frame), frame, config.small_error, random).prior
    width = (
        max(abs(share), 1)
        * sides(prior)[1]
        * np.exp(random.normal(-0.1, config.entering_error) * (not is_first))
    )
    if share < 0 and frame[3] < box[3] + width:
        prior[1::2] = frame[3] - width, frame[3]
    elif share > 0 and frame[1] > box[1] - width:
        prior[1::2] = frame[1], frame[1] + width
    return usable(prior, frame, box)


def of_others(
    others: Float[np.ndarray, "others 4"],
    box: Box,
    prior: Box,
    config: SamplingConfig,
    random: np.random.Generator,
) -> list[Box]:
    """Returns the boxes that other slots would have. Some objects have no slot."""
    # A box under a stray prior would give its mistake away, and in tracking there may be none.
    apart = (boxes.iou(others, prior[None]) < 0.5) | (boxes.iou(box[None], prior[None]) > 0.1)
    known = others[apart & (random.random(len(others)) < config.known_others)]
    return [jittered(other, 0.05, random) for other in known]


def lingering(
    last: Box, frame: Box, config: SamplingConfig, random: np.random.Generator
) -> PriorInFrame:
    """Where an object last was, in a frame that no longer has it."""
    prior, width = (
        jittered(last, config.small_error, random),
        sides(last)[1] * random.uniform(0.15, 1),
    )
    if last[1] < 1:
        prior[3] = width
    elif last[3] > frame[3] - 2:
        prior[1] = frame[3] - width
    return usable(prior, frame, last)


def jittered(box: Box, error: float, random: np.random.Generator) -> Box:
    """The box moves, more across than down, and each of its edges moves too."""
    shift = random.normal(0, error, 2) * (0.6, 1)
    units = np.maximum(
        sides(box), sides(box).mean() * 0.8
    )  # a walker's width changes with each stride
    return box + (shift * units + random.normal(0, 0.7 * error, (2, 2)) * sides(box)).ravel()


def _around(box: Box, frame: Box, error: float, random: np.random.Generator) -> PriorInFrame:
    shown = clipped(box, frame)
    between = (box + shown) / 2  # a sliver errs by more than its own width would suggest
    return usable(shown + jittered(between, error, random) - between, frame, box)


def astray(
    box: Box, others: Sequence[Box], config: SamplingConfig, random: np.random.Generator
) -> Box:
    """On another object, or beside this one."""
    apart = [other for other in others if boxes.iou(other[None], box[None])[0] < 0.1]
    if apart and random.random() < 0.6:
        return jittered(apart[random.integers(len(apart))], config.small_error / 2, random)
    shift = random.normal(0, 0.3), random.choice([-1, 1]) * random.uniform(1.3, 2.5)
    return box + np.tile(shift * sides(box), 2)


def _cut_short(frame: Box, box: Box, share: float, on_right: bool) -> Box:
    """Returns the frame, ending on one side where this share of the box's width is left."""
    shorter, kept = frame.copy(), share * sides(box)[1]
    if on_right:
        shorter[3] = min(frame[3], box[1] + kept)
    else:
        shorter[1] = max(frame[1], box[3] - kept)
    return shorter if sides(shorter)[1] > sides(box)[1] / 2 else frame


def usable(prior: Box, frame: Box, box: Box) -> PriorInFrame:
    """A prior that misses the frame gives way to the true box, in a frame that shows it."""
    if sides(prior := clipped(prior, frame)).min() >= _THINNEST:
        return PriorInFrame(prior, frame)
    return PriorInFrame(box, np.r_[np.minimum(frame, box)[:2], np.maximum(frame, box)[2:]])

"""The priors that a slot is trained on: true boxes, randomly shifted and scaled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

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
        frame = _cut_short(frame, box, random.uniform(0.3, 1.1), random)
    return _around(box, frame, config.small_error, random)


def hard(
    box: Box, others: Sequence[Box], frame: Box, config: SamplingConfig, random: np.random.Generator
) -> PriorInFrame:
    draw = random.random()
    if draw < config.gone:
        shorter = _cut_short(frame, box, random.uniform(-0.3, 0), random)
        width = sides(box)[1] * random.uniform(0.05, 0.6)
        if shorter[3] <= box[1]:
            return _usable(np.array([box[0], shorter[3] - width, box[2], shorter[3]]), shorter, box)
        return _usable(np.array([box[0], shorter[1], box[2], shorter[1] + width]), shorter, box)
    if draw > 1 - config.astray:
        return _usable(_astray(box, others, config, random), frame, box)
    if draw < config.gone + config.leaving:
        frame = _cut_short(frame, box, random.uniform(0.04, 0.9), random)
    error = config.large_error if random.random() < config.large_errors else config.small_error
    return _around(box, frame, error, random)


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
    return _usable(prior, frame, last)


def jittered(box: Box, error: float, random: np.random.Generator) -> Box:
    """The box moves, more across than down, and each of its edges moves too."""
    shift = random.normal(0, error, 2) * (0.6, 1)
    return box + ((shift + random.normal(0, 0.7 * error, (2, 2))) * sides(box)).ravel()


def _around(box: Box, frame: Box, error: float, random: np.random.Generator) -> PriorInFrame:
    shown = clipped(box, frame)
    between = (box + shown) / 2  # a sliver errs by more than its own width would suggest
    return _usable(shown + jittered(between, error, random) - between, frame, box)


def _astray(
    box: Box, others: Sequence[Box], config: SamplingConfig, random: np.random.Generator
) -> Box:
    """On another object, or beside this one."""
    apart = [other for other in others if boxes.iou(other[None], box[None])[0] < 0.1]
    if apart and random.random() < 0.6:
        return jittered(apart[random.integers(len(apart))], config.small_error / 2, random)
    shift = random.normal(0, 0.3), random.choice([-1, 1]) * random.uniform(1.3, 2.5)
    return box + np.tile(shift * sides(box), 2)


def _cut_short(frame: Box, box: Box, share: float, random: np.random.Generator) -> Box:
    """The frame, ending on one side where this share of the box's width is left."""
    shorter, kept = frame.copy(), share * sides(box)[1]
    if random.random() < 0.5:
        shorter[3] = min(frame[3], box[1] + kept)
    else:
        shorter[1] = max(frame[1], box[3] - kept)
    return shorter if sides(shorter)[1] > sides(box)[1] / 2 else frame


def _usable(prior: Box, frame: Box, box: Box) -> PriorInFrame:
    """A prior that misses the frame gives way to the true box, in a frame that shows it."""
    if sides(prior := clipped(prior, frame)).min() >= _THINNEST:
        return PriorInFrame(prior, frame)
    return PriorInFrame(box, np.r_[np.minimum(frame, box)[:2], np.maximum(frame, box)[2:]])

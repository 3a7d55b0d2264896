"""One object's slot: its box, its motion and its memories, and how a frame updates them."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool
from scipy.special import expit

from savipp_core import boxes
from savipp_model.families.region.cropping import Box, clipped, crop, sides
from savipp_model.families.region.network.arrays import CropPrediction, Memory
from savipp_model.families.region.settings import TrackingConfig
from savipp_model.families.region.tracking.motion import STILL, FramePair, Motion
from savipp_model.families.track_life import TrackLife, TrackState

_SAME_PLACE = 0.7  # the IoU from which two guesses are not worth a look each


class Guess(NamedTuple):
    """Where an object may be in the next frame."""

    motion: Motion
    box: Box
    is_leaving: bool = False
    correlation: float = 0  # of the object's grey values before and after, if the flow gave it


class Observation(NamedTuple):
    """What the network made of one region."""

    region: Box
    prediction: CropPrediction
    memory: Memory
    box: Box  # the predicted one, in the frame's pixels
    presence: float  # a probability

    @property
    def confidence(self) -> float:
        """Is the probability that the object is there, times the mean one of its mask's pixels."""
        inside = expit(self.prediction.logits[self.prediction.logits > 0])
        return float(self.presence * (inside.mean() if len(inside) else 0.5))


@dataclass
class Slot:
    config: TrackingConfig
    frame: Box
    box: Box
    life: TrackLife = TrackLife()  # noqa: RUF009 (it is immutable)
    good_views: tuple[Memory, ...] = ()  # the first, and then from the oldest to the newest
    since_good_view: float = 0  # periods
    latest_view: Memory | None = None
    smallest_side: float = 0  # below which its object is gone
    velocity: Motion | None = None  # its motion in one period

    def guesses(
        self, pair: FramePair, mask: Bool[np.ndarray, "height width"], periods: float
    ) -> list[Guess]:
        """Returns the likeliest first, and none if it has left. `mask` is the earlier frame's."""
        config, (height, width) = self.config, sides(self.box)
        step = self.velocity and self.velocity.continued(self.box, config.motion)
        expected = step and step.lasting(periods, config.motion)
        steady = expected or STILL
        # A hidden object is sought where it is expected, and to each side in turn.
        aside = (0, 0, 1, -1)[round(self.life.unseen_for) % 4] * config.sweep * (height + width) / 2
        guesses = [self._guess(steady.shifted((0, aside)), periods)]
        if not self.life.unseen_for:  # or else the flow there is another object's
            flow, correlation = pair.motion(self.box, mask * np.uint8(255), expected)
            guesses.insert(0, self._guess(flow, periods, correlation))
        _, left, _, right = self._at_border
        if not self.velocity and left != right:  # it may be entering faster than the flow can tell
            reach = max(width, config.entering_reach * height) * (1 if left else -1)
            guesses.append(self._guess(STILL.shifted((0, reach)), periods))
        if guesses[0].is_leaving:  # any other guess would find the object behind it
            del guesses[1:]
        distinct: list[Guess] = []
        for guess in guesses:
            is_new = all(boxes.iou(guess.box, each.box) < _SAME_PLACE for each in distinct)
            if (
                is_new
                and sides(guess.box).min() > 1
                and sides(guess.box).max() > self.smallest_side
            ):
                distinct.append(guess)
        return distinct

    def sees(self, seen: Observation) -> bool:
        return seen.presence > (self.config.found_again if self.life.unseen_for else 0.5)

    def correct(
        self,
        guess: Guess,
        seen: Observation,
        taken: Bool[np.ndarray, "height width"],
        periods: float,
    ) -> None:
        """A slot remembers only the pixels that no other won, or it would drift to that other."""
        config, claimed = self.config, expit(seen.prediction.logits)
        kept = claimed * (1 - crop(taken.astype(np.float32), seen.region, len(claimed)))
        cells = round(seen.memory.mask.size**0.5)
        coarse = cv2.resize(kept, (cells, cells), interpolation=cv2.INTER_AREA)
        memory = seen.memory._replace(mask=coarse.reshape(1, -1))
        if not self.good_views:
            self.good_views, self.latest_view = (memory,), memory
            self.life = TrackLife(TrackState.VISIBLE)
            self.smallest_side = min(config.smallest_side, sides(self.box).max() / 2)
            return
        unhidden = float((kept.sum() + 1) / (claimed.sum() + 1))
        is_seen = self.sees(seen) and unhidden > config.least_unhidden
        self.life = self.life.heading(guess.is_leaving).observed(
            is_seen, periods, config.patience_periods
        )
        self.since_good_view += periods
        if not is_seen:
            self._coast(periods)
            return
        self._remember(memory, seen.confidence * unhidden)
        self.box = self._fused(guess, seen, unhidden)
        self._measure_velocity(guess, unhidden, periods)

    def _remember(self, view: Memory, quality: float) -> None:
        config, self.latest_view = self.config, view
        if self.since_good_view >= config.good_view_periods and quality > config.good_view:
            first, *later = *self.good_views, view
            self.good_views = first, *later[max(len(later) + 1 - config.good_views, 0) :]
            self.since_good_view = 0

    def _fused(self, guess: Guess, seen: Observation, unhidden: float) -> Box:
        """Makes a Kalman update of each edge, weighing the flow against the network."""
        is_entering = self._at_border[1::2].any() and not guess.is_leaving
        doubt = 1 if is_entering else min(1 - guess.correlation, 1)
        least, most = self.config.motion_errors
        variance = (least + (most - least) * doubt**2) ** 2
        gain = variance / (variance + np.exp(2 * seen.prediction.log_error))
        fused = guess.box + unhidden * gain * (seen.box - guess.box)
        return fused if sides(fused).min() > 0 else guess.box

    def _measure_velocity(self, guess: Guess, unhidden: float, periods: float) -> None:
        config = self.config
        free = ~self._at_border.reshape(2, 2)  # an edge at the border says nothing of the motion
        missed = np.sum((self.box - guess.box).reshape(2, 2) * free, axis=0)
        # Once there is a velocity, half of the miss is taken to be the box's own error.
        missed /= np.maximum(free.sum(axis=0), 1) * (2 if self.velocity else 1)
        measured = guess.motion.shifted(missed).lasting(1 / periods, config.motion)
        if self.velocity:
            expected = self.velocity.continued(self.box, config.motion)
            measured = expected.towards(measured, config.velocity_gain * unhidden)
        self.velocity = measured

    def _coast(self, periods: float) -> None:
        """A hidden object keeps moving, but soon stops growing, and slowly comes to rest."""
        if self.velocity:
            sliding = STILL.shifted(boxes.centre(self.velocity.carry(self.box) - self.box))
            box = self._guess(self.velocity.lasting(periods, self.config.motion), periods).box
            self.box, damping = box if sides(box).min() > 1 else self.box, self.config.damping
            self.velocity = self.velocity.towards(sliding, damping).towards(STILL, damping / 3)

    @property
    def _at_border(self) -> Bool[np.ndarray, "4"]:
        return np.abs(self.box - self.frame) < 1.5

    def _guess(self, motion: Motion, periods: float, correlation: float = 0) -> Guess:
        carried = motion.carry(self.box)
        box, staying = clipped(carried, self.frame), (1 - self.config.leaving_share) ** periods
        is_leaving = bool(boxes.area(box) < staying * boxes.area(carried))
        # More of the object may lie beyond the border, and of a new one that is likely.
        box += self._at_border * (self.frame - box) * (self.config.trailing if self.velocity else 1)
        is_leaving &= (
            self.velocity is not None or correlation > self.config.motion.unseen_correlation
        )
        # Motion is least sure as an object leaves, so the network has the last word.
        least, width = self.config.last_look_width * sides(self.box)[1], self.frame[3]
        if sides(box)[1] < least:
            box[1::2] = (0, least) if box[1] < 1 else (width - least, width)
        return Guess(motion, box, is_leaving, correlation)

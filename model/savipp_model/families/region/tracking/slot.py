"""One object's slot: its box, its motion and its memories, and how a frame updates them."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Int32
from scipy.special import expit

from savipp_core import boxes
from savipp_core.images import Grey
from savipp_model.families.region.cropping import Box, clipped, crop, sides
from savipp_model.families.region.network.arrays import CropPrediction, Memory
from savipp_model.families.region.settings import TrackingConfig
from savipp_model.families.region.tracking.mask_motion import Blob
from savipp_model.families.region.tracking.motion import STILL, FramePair, Motion
from savipp_model.families.track_life import TrackLife, TrackState


class Observation(NamedTuple):
    """What the network made of one region."""

    region: Box
    prediction: CropPrediction
    memory: Memory
    box: Box  # the predicted one, in the frame's pixels
    presence: float  # a probability

    @property
    def is_seen(self) -> bool:
        return self.presence > 0.5

    @property
    def blob(self) -> Blob:
        return Blob.of(expit(self.prediction.logits), self.region)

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
    memories: tuple[Memory, Memory] | None = None  # of its first view, and of its latest
    motion: Motion = STILL  # into this frame
    velocity: Motion | None = None  # that motion in one period, once it has been corrected
    unhidden: float = 1  # the share of its mask that no other slot won
    last: tuple[Box, Blob] | None = None  # its box and its mask, if the frame before showed it

    @property
    def has_left(self) -> bool:
        thinnest = self.config.thinnest_width * self.frame[3]
        return self.life.is_leaving and sides(self.box).min() < thinnest

    def predict(
        self, pair: FramePair, masks: Int32[np.ndarray, "height width"], number: int, periods: float
    ) -> None:
        """Moves the box into the next frame. `masks` are the earlier frame's."""
        config = self.config.motion
        if self.velocity and self.life.unseen_for > 1:  # the flow there is another object's
            self.motion = self.velocity.lasting(periods, config)
        else:
            step = self.velocity and self.velocity.continued(self.box, config)
            expected = step and step.lasting(periods, config)
            self.motion = pair.motion(self.box, self._moving_pixels(masks, number), expected)
        self.move(periods)

    def move(self, periods: float) -> None:
        least, width = self.config.last_look_width * sides(self.box)[1], self.frame[3]
        carried = self.motion.carry(self.box)
        self.box = clipped(carried, self.frame)
        staying = (1 - self.config.leaving_share) ** periods
        self.life = self.life.heading(bool(boxes.area(self.box) < staying * boxes.area(carried)))
        # Motion is least sure as an object leaves, so the network has the last word.
        if sides(self.box)[1] < least:
            self.box[1::2] = (0, least) if self.box[1] < 1 else (width - least, width)

    def correct(
        self, seen: Observation, taken: Bool[np.ndarray, "height width"], periods: float
    ) -> None:
        """A slot remembers only the pixels that no other won, or it would drift to that other."""
        claimed = expit(seen.prediction.logits)
        kept = claimed * (1 - crop(taken.astype(np.float32), seen.region, len(claimed)))
        cells = round(seen.memory.mask.size**0.5)
        coarse = cv2.resize(kept, (cells, cells), interpolation=cv2.INTER_AREA)
        memory = seen.memory._replace(mask=coarse.reshape(1, -1))
        self.life = self.life.observed(seen.is_seen, periods, self.config.patience_periods)
        if not self.memories:
            self.memories, self.last = (memory, memory), (self.box, seen.blob)
            return
        if seen.is_seen:
            self.memories = self.memories[0], memory
            self.unhidden = float((kept.sum() + 1) / (claimed.sum() + 1))
            self.box = self._fused(seen)
        if self.life.is_leaving and self.unhidden < self.config.overtaken_share:
            self.life = TrackLife(TrackState.ENDED)
        self.last = (self.box, seen.blob) if seen.is_seen else None
        self.velocity = self.motion.lasting(1 / periods, self.config.motion)

    def _moving_pixels(self, masks: Int32[np.ndarray, "height width"], number: int) -> Grey:
        """Returns its own pixels, or if they are few, all in its box that no other slot has."""
        own = masks == number
        if own.sum() < self.config.faintest_mask * sides(self.box).prod():
            box = self.box / np.tile(masks.shape, 2)
            own |= (boxes.paint(box[None, None], masks.shape)[0] > 0) & (masks == 0)
        return own * np.uint8(255)

    def _fused(self, seen: Observation) -> Box:
        """Makes a Kalman update of each edge, from the error that the network expects of it."""
        variance = self.config.motion_error**2
        gain = variance / (variance + np.exp(2 * seen.prediction.log_error))
        move, near = seen.box - self.box, self.config.at_edge * np.tile(sides(self.box), 2)
        stays = (self.box == self.frame) & (np.abs(move) < near)
        fused = self.box + self.unhidden * gain * move * ~stays
        return fused if sides(fused).min() > 0 else self.box

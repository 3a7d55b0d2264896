"""The predictor: where an object will be, from optical flow and from its last velocity."""

import functools
from typing import Any, NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, Float32, UInt8
from numpy.typing import ArrayLike

from savipp_core.images import Grey
from savipp_model.data.flow import optical_flow
from savipp_model.families.region.cropping import Box, covered, crop, grid, sides
from savipp_model.families.region.settings import MotionConfig

Points = Float[np.ndarray, "points 2"]


class Motion(NamedTuple):
    """A pixel at (row, column) goes to `scale * (row, column) + shift`."""

    scale: Float[np.ndarray, "2"]
    shift: Float[np.ndarray, "2"]

    def carry(self, box: Box) -> Box:
        return (box.reshape(2, 2) * self.scale + self.shift).ravel()

    def shifted(self, by: ArrayLike) -> "Motion":
        return Motion(self.scale, self.shift + np.asarray(by))

    def towards(self, other: "Motion", share: float) -> "Motion":
        return Motion(*(own + share * (its - own) for own, its in zip(self, other, strict=True)))

    def lasting(self, times: float, config: MotionConfig) -> "Motion":
        """Returns the same motion, kept up for that many times as long."""
        if times == 1:
            return self
        scale, is_steady = self.scale**times, np.abs(self.scale - 1) < 1e-6
        steps = np.where(is_steady, times, (scale - 1) / np.where(is_steady, 1, self.scale - 1))
        return Motion(scale.clip(*config.scales), self.shift * steps)

    def continued(self, box: Box, config: MotionConfig) -> "Motion":
        """Returns the next step of an object that is now at `box`, and keeps its velocity in space.

        Its distance then changes linearly, and its size is the inverse of its distance.
        """
        growth = 1 / (2 - min(self.scale[0], config.fastest_approach))
        centre = (box[:2] + box[2:]) / 2
        last_step = centre - (centre - self.shift) / self.scale
        scale = np.clip(1 + (self.scale - 1) * growth, *config.scales)
        return Motion(scale, centre + last_step * growth * self.scale[0] - scale * centre)


STILL = Motion(np.ones(2), np.zeros(2))


class FramePair:
    def __init__(self, before: Grey, after: Grey, side: int, config: MotionConfig) -> None:
        self.before, self.after, self.side, self.config = before, after, side, config

    @functools.cached_property
    def flow(self) -> Float32[np.ndarray, "rows columns 2"]:
        return optical_flow(self.before, self.after)

    def motion(self, box: Box, mask: Grey, expected: Motion | None) -> tuple[Motion, float]:
        """Returns the motion that best keeps the object's grey values, and their correlation."""
        patch = _Patch(self, box, mask)
        if patch.on_object.sum() < self.config.fewest_pixels:
            return expected or STILL, 0
        guesses = [patch.along_flow(), *filter(None, [expected])]
        guesses += [patch.refined(guess) for guess in guesses]

        def merit(scored: tuple[Motion, float]) -> float:
            guess, correlation = scored
            if expected is None:
                return correlation
            surprise = np.abs(guess.carry(box) - expected.carry(box)) / np.tile(sides(box), 2)
            return correlation - self.config.inertia * min(surprise.mean(), 1)

        return max(((guess, patch.correlation(guess)) for guess in guesses), key=merit)


class _Patch:
    """One object in the earlier frame, resampled to a square."""

    def __init__(self, pair: FramePair, box: Box, mask: Grey) -> None:
        self.pair, self.size, self.side, self.config = pair, sides(box), pair.side, pair.config
        self.window = box + self.config.context * np.concatenate([-self.size, self.size])
        self.grey, self.in_frame = self._crop(pair.before, self.window)
        self.points = grid(self.window, self.side)
        self.on_object = (crop(mask, self.window, self.side) > 127) & self.in_frame

    def along_flow(self) -> Motion:
        flow, size, points = self.pair.flow, self.pair.before.shape, self.points[self.on_object]
        cells = (points / size * flow.shape[:2]).astype(int)
        return fit(
            points, points + flow[cells[:, 0], cells[:, 1]] * size, self.size, STILL, self.config
        )

    def refined(self, guess: Motion) -> Motion:
        """Corrects a guess by the flow that is left once it is undone, which is precise."""
        target = guess.carry(self.window)
        after, in_frame = self._crop(self.pair.after, target)
        shared = self.on_object & in_frame
        if shared.sum() < self.config.fewest_pixels:
            return guess
        after = np.where(in_frame & self.in_frame, _as_bright(after, self.grey, shared), self.grey)
        flow = _patch_flow().calc(self.grey, after, None)[..., ::-1]
        moved = grid(target, self.side) + flow * sides(target) / self.side
        return fit(self.points[shared], moved[shared], self.size, guess, self.config)

    def correlation(self, guess: Motion) -> float:
        after, in_frame = self._crop(self.pair.after, guess.carry(self.window))
        shared = self.on_object & in_frame
        if shared.sum() < self.config.fewest_pixels:
            return self.config.unseen_correlation
        first, second = (grey[shared] - grey[shared].mean() for grey in (self.grey, after))
        noise = 4 * len(first)  # so that a flat patch matches nothing well
        seen = first @ second / np.sqrt((first @ first + noise) * (second @ second + noise))
        trust = min(4 * len(first) / self.on_object.sum(), 1)
        return float(trust * seen + (1 - trust) * self.config.unseen_correlation)

    def _crop(
        self, frame: Grey, window: Box
    ) -> tuple[UInt8[np.ndarray, "side side"], Bool[np.ndarray, "side side"]]:
        in_frame = covered(np.array([0.0, 0.0, *frame.shape]), window, self.side)
        return crop(frame, window, self.side), in_frame


def fit(
    points: Points, moved: Points, size: Float[np.ndarray, "2"], guess: Motion, config: MotionConfig
) -> Motion:
    """Fits a motion by reweighted least squares, narrowing in on the points that move together."""
    stride = -(-len(points) // config.most_points)
    x, y = points[::stride] / size, moved[::stride] / size
    scale = guess.scale
    shift = np.median(y - x * scale, axis=0)
    doubt = 1e-3  # keeps the guess's scale where the points span too little to tell
    for tolerance in np.array([8, 4, 2, 1, 1]) * config.inlier:
        weights = (1 + np.square((y - x * scale - shift) / tolerance).sum(axis=1)) ** -2
        weights /= weights.sum()
        mean_x, mean_y = weights @ x, weights @ y
        spread = weights @ np.square(x - mean_x) + doubt + config.isotropy
        joint = weights @ ((x - mean_x) * (y - mean_y)) + doubt * guess.scale
        # The solution of the two equations, one for each axis, that the isotropy couples.
        scale = (joint * spread[::-1] + config.isotropy * joint[::-1]) / (
            spread.prod() - config.isotropy**2
        )
        scale = scale.clip(*config.scales)
        shift = mean_y - scale * mean_x
    return Motion(scale, shift * size)


def _as_bright(
    image: UInt8[np.ndarray, "side side"],
    like: UInt8[np.ndarray, "side side"],
    where: Bool[np.ndarray, "side side"],
) -> UInt8[np.ndarray, "side side"]:
    (mean, deviation), (its_mean, its_deviation) = (
        np.ravel(cv2.meanStdDev(each, mask=where.view(np.uint8))).tolist() for each in (image, like)
    )
    gain = min(max((its_deviation + 2) / (deviation + 2), 0.6), 1.6)
    return cv2.addWeighted(image, gain, image, 0, its_mean - gain * mean)


def _patch_flow() -> Any:
    method: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    method.setFinestScale(0)
    method.setPatchStride(4)
    method.setVariationalRefinementIterations(2)
    return method

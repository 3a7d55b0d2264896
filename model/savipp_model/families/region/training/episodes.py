"""An episode: several views of one object, from nearby frames, with their labels."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import cv2
import jax
import numpy as np
from jaxtyping import Float, Int8, Int64

from savipp_core import boxes
from savipp_core.errors import SavippError
from savipp_core.images import Image
from savipp_core.shard import StoredFrame
from savipp_model.data.stacking import stack
from savipp_model.data.training_windows import TrainingWindows
from savipp_model.families.region.config import RegionConfig
from savipp_model.families.region.cropping import Box, clipped, crop, sides, to_region
from savipp_model.families.region.network.arrays import Labels, TrainingSequence
from savipp_model.families.region.training import priors
from savipp_model.families.region.training.lidar_labels import FrameReturns, ObjectReturns
from savipp_model.families.region.training.occluders import Occluder, cutout
from savipp_model.families.region.views import view_of

_FRAMES_KEPT = 1024  # with their LiDAR labels


class Instance(NamedTuple):
    video: int
    time: int
    track: int


class Episodes:
    """Views at even places are easy, and a slot can start from them. Those between are hard."""

    def __init__(self, clips: TrainingWindows, config: RegionConfig) -> None:
        self.clips, self.dataset, self.config = clips, clips.dataset, config
        self.sampling = config.sampling
        self._uses_depth = "depth" in clips.targets
        self._scale = np.tile(self.dataset.size, 2).astype(float)
        self._frame = self._scale * (0, 0, 1, 1)
        self._frame_returns = functools.lru_cache(_FRAMES_KEPT)(self._read_returns)
        found, weights = [], []
        for video in dict.fromkeys(video for video, _ in clips.windows):
            large = boxes.area(self.dataset[video].boxes) > self.sampling.least_area
            times, tracks = np.nonzero(large)
            found.append(np.stack([np.full_like(times, video), times, tracks], axis=1))
            weights.append(large.sum(axis=0)[tracks] ** -0.5)  # or long tracks would be all
        self._instances, self._running = np.concatenate(found), np.concatenate(weights).cumsum()
        if not len(self._instances):
            raise SavippError(
                f"No box in {self.dataset.folder} covers {self.sampling.least_area:.1%} of its "
                "frame, so there is no object to learn from"
            )

    def choose(self, random: np.random.Generator) -> Instance:
        place = np.searchsorted(self._running, random.random() * self._running[-1])
        return Instance(*map(int, self._instances[place]))

    def draw(self, instance: Instance, random: np.random.Generator) -> TrainingSequence:
        """Returns an episode, with no batch axis."""
        params = self.clips.params
        seen, unseen = self._times(instance)
        times = np.sort(random.choice(seen, params.frames, replace=len(seen) < params.frames))
        occluder = (
            self._occluder(instance, random) if random.random() < self.sampling.occluded else None
        )
        recolour = _recolouring(random, params.shuffle_colours)
        labelled = []
        for step, time in enumerate(map(int, times)):
            box = self._boxes(instance.video, time)[instance.track]
            lingers = step % 2 and len(unseen) and random.random() < self.sampling.lingering
            if lingers:
                time = int(random.choice(unseen))
                last = int(seen[np.abs(seen - time).argmin()])
                box = self._boxes(instance.video, last)[instance.track]
            at = instance._replace(time=time)
            labelled.append(self._view(at, box, step, occluder, recolour, random))
        episode = stack(labelled)
        return _mirrored(episode) if params.flip and random.random() < 0.5 else episode

    def _view(
        self,
        instance: Instance,
        box: Box,
        step: int,
        occluder: Occluder | None,
        recolour: Callable[[Image], Image],
        random: np.random.Generator,
    ) -> TrainingSequence:
        """`box` is the object's in this frame, or its last if it has none."""
        video, time, track = instance
        image, side = self._image(video, time), self.config.side
        everyone = self._boxes(video, time)
        others = np.delete(everyone, track, axis=0)
        others = others[boxes.area(others / self._scale) > self.sampling.least_seen_area]
        if occluder:
            image, pasted, opacity = occluder.paste(image, box, step)
            others = np.vstack([others, clipped(pasted, self._frame)])
        if not everyone[track].any():
            prior, frame = priors.lingering(box, self._frame, self.sampling, random)
        elif step % 2:
            prior, frame = priors.hard(box, list(others), self._frame, self.sampling, random)
        else:
            prior, frame = priors.easy(box, self._frame, self.sampling, random)
        # A box under a stray prior would give its mistake away, and in tracking there is none.
        apart = (boxes.iou(others, prior[None]) < 0.5) | (boxes.iou(box[None], prior[None]) > 0.1)
        known = others[apart & (random.random(len(others)) < self.sampling.known_others)]
        other_boxes = [priors.jittered(other, 0.05, random) for other in known]
        view, region = view_of(image, prior, other_boxes, self.config, frame, recolour)

        true_box = to_region(clipped(everyone[track], frame), region)
        returns = self._returns(video, time, track)
        labels = Labels(
            box=true_box.astype(np.float32),
            present=boxes.area(true_box.clip(0, 1)) > 0.3 * boxes.area(true_box),
            returns=_drawn(returns, region, side),
            covered=crop(opacity, region, side) > 127 if occluder else np.zeros((side, side), bool),
            metres=np.float32(returns.metres if returns else 0),
        )
        return TrainingSequence(view, labels)

    def _times(
        self, instance: Instance
    ) -> tuple[Int64[np.ndarray, " seen"], Int64[np.ndarray, " unseen"]]:
        """Returns the nearby frames that have the object, and those that lack it and are next to
        one."""
        index = self.dataset[instance.video].index
        near = (
            np.abs(index.ticks - index.ticks[instance.time]) <= self.sampling.reach
        ) & index.labelled
        area = boxes.area(index.boxes[:, instance.track])
        # A small object's track may end only because it has grown too small to label.
        large = index.ticks[near & (area > self.sampling.least_area)]
        beside = np.isin(index.ticks, large[:, None] + np.array([-2, -1, 1, 2]))
        seen, unseen = near & (area > self.sampling.least_seen_area), near & beside & (area == 0)
        return np.flatnonzero(seen), np.flatnonzero(unseen)

    def _occluder(self, target: Instance, random: np.random.Generator) -> Occluder | None:
        for _ in range(10):
            video, time, track = self.choose(random)
            if (video, track) == (target.video, target.track):
                continue
            box, returns = self._boxes(video, time)[track], self._returns(video, time, track)
            if self._uses_depth and not returns:
                continue
            points = returns.on if returns else _ellipse(box)
            if source := cutout(self._image(video, time), box, points, self.sampling.least_fill):
                return Occluder(source, random)
        return None

    def _boxes(self, video: int, time: int) -> Float[np.ndarray, "tracks 4"]:
        return self.dataset[video].boxes[time] * self._scale

    def _stored(self, video: int, time: int) -> StoredFrame:
        return self.clips.read(self.dataset[video], time, time + 1)[0]

    def _image(self, video: int, time: int) -> Image:
        image = self._stored(video, time).image
        assert image is not None
        return image

    def _returns(self, video: int, time: int, track: int) -> ObjectReturns | None:
        returns = self._frame_returns(video, time) if self._uses_depth else None
        return returns.of(track) if returns else None

    def _read_returns(self, video: int, time: int) -> FrameReturns | None:
        frame, size = self._stored(video, time), self.dataset.size
        if frame.points is not None:
            cells, metres = np.stack(frame.points[:2], axis=1), frame.points.metres
            pixels = (cells + 0.5) / self.dataset[video].index.camera_size * size
            if len(metres) > self.sampling.most_points:
                kept = np.random.default_rng(0).choice(
                    len(metres), self.sampling.dense_points, replace=False
                )
                pixels, metres = pixels[kept], metres[kept]
        elif frame.dense_depth is not None:
            stride = max(round((frame.dense_depth.size / self.sampling.dense_points) ** 0.5), 1)
            thinned = frame.dense_depth[::stride, ::stride]
            pixels, metres = np.argwhere(thinned >= 0) * stride + 0.5, thinned.ravel()
        else:
            return None
        corners = self._boxes(video, time)
        corners *= boxes.area(corners / self._scale)[:, None] > self.sampling.least_seen_area
        return FrameReturns(
            pixels[metres > 0], metres[metres > 0], corners, size, self.config.lidar_labels
        )


def _drawn(returns: ObjectReturns | None, region: Box, side: int) -> Int8[np.ndarray, "side side"]:
    drawn = np.zeros((side, side), np.int8)
    for points, label in [(returns.off, -1), (returns.on, 1)] if returns else []:
        cells = np.floor((points - region[:2]) / sides(region) * side).astype(int)
        drawn[tuple(cells[((cells >= 0) & (cells < side)).all(axis=1)].T)] = label
    return drawn


def _ellipse(box: Box) -> Float[np.ndarray, "points 2"]:
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    return boxes.centre(box) + np.stack([np.sin(angles), np.cos(angles)], axis=1) * sides(box) / 2


def _recolouring(random: np.random.Generator, shuffle: bool) -> Callable[[Image], Image]:
    """An episode has its own exposure and tint."""
    gamma = np.exp(random.normal(-0.1, 0.3))
    gains = np.exp(random.normal(0, 0.08, 3) + random.normal(0, 0.1))
    order = random.permutation(3) if shuffle and random.random() < 0.5 else np.arange(3)
    table = np.clip(255 * gains * np.linspace(0, 1, 256)[:, None, None] ** gamma, 0, 255)
    return lambda image: cv2.LUT(image, table.astype(np.uint8)).take(order, axis=-1)


def _mirrored(episode: TrainingSequence) -> TrainingSequence:
    def mirror(part: np.ndarray) -> np.ndarray:
        if part.ndim == 2:  # a box for each view
            return boxes.mirrored(part)
        return part[:, :, ::-1] if part.ndim > 2 else part

    return jax.tree.map(mirror, episode)

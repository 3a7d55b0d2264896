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
from savipp_model.nn.region_slots.config import RegionSlotsConfig
from savipp_model.nn.region_slots.regions import Chains, Labels
from savipp_model.regions import priors
from savipp_model.regions.cutting import Box, clipped, cut, sides, to_region
from savipp_model.regions.lidar_labels import FrameReturns, ObjectReturns
from savipp_model.regions.occluders import Occluder, cutout
from savipp_model.regions.views import view_of

_LEAST_AREA, _LEAST_SEEN_AREA = 0.003, 0.001  # of the frame: of an episode's object, and any view's
_REACH = 7  # frames before and after an episode's own
_OCCLUDED = 0.4  # the share of episodes with a pasted occluder
_LINGERING = 0.2  # the share of hard views from just outside a track, where it ends within reach
_KNOWN_RIVALS = 0.7  # not every other object has a slot
_DENSE_POINTS = 5000  # a dense depth map is thinned to about this many
_MOST_POINTS = 40_000  # and so are points that are far denser than a LiDAR's
_FRAMES_KEPT = 1024  # with their LiDAR labels


class Sighting(NamedTuple):
    video: int
    time: int
    track: int


class Episodes:
    """Views at even places are easy, and a slot can start from them. Those between are hard."""

    def __init__(self, clips: TrainingWindows, config: RegionSlotsConfig) -> None:
        self.clips, self.dataset, self.config = clips, clips.dataset, config
        self._uses_depth = "depth" in clips.targets
        self._scale = np.tile(self.dataset.size, 2).astype(float)
        self._frame = self._scale * (0, 0, 1, 1)
        self._frame_returns = functools.lru_cache(_FRAMES_KEPT)(self._read_returns)
        found, weights = [], []
        for video in dict.fromkeys(video for video, _ in clips.windows):
            large = boxes.area(self.dataset[video].boxes) > _LEAST_AREA
            times, tracks = np.nonzero(large)
            found.append(np.stack([np.full_like(times, video), times, tracks], axis=1))
            weights.append(large.sum(axis=0)[tracks] ** -0.5)  # or long tracks would be all
        self._sightings, self._running = np.concatenate(found), np.concatenate(weights).cumsum()
        if not len(self._sightings):
            raise SavippError(
                f"No box in {self.dataset.folder} covers {_LEAST_AREA:.1%} of its frame, so there "
                "is no object to learn from"
            )

    def choose(self, random: np.random.Generator) -> Sighting:
        place = np.searchsorted(self._running, random.random() * self._running[-1])
        return Sighting(*map(int, self._sightings[place]))

    def draw(self, sighting: Sighting, random: np.random.Generator) -> Chains:
        """Without the batch axis."""
        params = self.clips.params
        seen, unseen = self._times(sighting)
        times = np.sort(random.choice(seen, params.frames, replace=len(seen) < params.frames))
        occluder = self._occluder(sighting, random) if random.random() < _OCCLUDED else None
        recolour = _recolouring(random, params.shuffle_colours)
        labelled = []
        for step, time in enumerate(map(int, times)):
            box = self._boxes(sighting.video, time)[sighting.track]
            lingers = step % 2 and len(unseen) and random.random() < _LINGERING
            if lingers:
                time = int(random.choice(unseen))
                last = int(seen[np.abs(seen - time).argmin()])
                box = self._boxes(sighting.video, last)[sighting.track]
            at = sighting._replace(time=time)
            labelled.append(self._view(at, box, step, occluder, recolour, random))
        episode = stack(labelled)
        return _mirrored(episode) if params.flip and random.random() < 0.5 else episode

    def _view(
        self,
        sighting: Sighting,
        box: Box,
        step: int,
        occluder: Occluder | None,
        recolour: Callable[[Image], Image],
        random: np.random.Generator,
    ) -> Chains:
        """`box` is the object's in this frame, or its last if it has none."""
        video, time, track = sighting
        image, side = self._image(video, time), self.config.side
        everyone = self._boxes(video, time)
        others = np.delete(everyone, track, axis=0)
        others = others[boxes.area(others / self._scale) > _LEAST_SEEN_AREA]
        if occluder:
            image, pasted, opacity = occluder.paste(image, box, step)
            others = np.vstack([others, clipped(pasted, self._frame)])
        if not everyone[track].any():
            prior, frame = priors.lingering(box, self._frame, random)
        elif step % 2:
            prior, frame = priors.hard(box, list(others), self._frame, random)
        else:
            prior, frame = priors.easy(box, self._frame, random)
        # A box under a stray prior would give its mistake away, and in tracking there is none.
        apart = (boxes.iou(others, prior[None]) < 0.5) | (boxes.iou(box[None], prior[None]) > 0.1)
        known = others[apart & (random.random(len(others)) < _KNOWN_RIVALS)]
        rivals = [priors.jittered(other, 0.05, random) for other in known]
        view, region = view_of(image, prior, rivals, self.config, frame, recolour)

        true_box = to_region(clipped(everyone[track], frame), region)
        returns = self._returns(video, time, track)
        labels = Labels(
            box=true_box.astype(np.float32),
            present=boxes.area(true_box.clip(0, 1)) > 0.3 * boxes.area(true_box),
            returns=_drawn(returns, region, side),
            covered=cut(opacity, region, side) > 127 if occluder else np.zeros((side, side), bool),
            metres=np.float32(returns.metres if returns else 0),
        )
        return Chains(view, labels)

    def _times(
        self, sighting: Sighting
    ) -> tuple[Int64[np.ndarray, " seen"], Int64[np.ndarray, " unseen"]]:
        """The nearby frames that have the object, and those that lack it and are next to one."""
        index = self.dataset[sighting.video].index
        near = (np.abs(index.ticks - index.ticks[sighting.time]) <= _REACH) & index.labelled
        area = boxes.area(index.boxes[:, sighting.track])
        # A small object's track may end only because it has grown too small to label.
        large = index.ticks[near & (area > _LEAST_AREA)]
        beside = np.isin(index.ticks, large[:, None] + np.array([-2, -1, 1, 2]))
        seen, unseen = near & (area > _LEAST_SEEN_AREA), near & beside & (area == 0)
        return np.flatnonzero(seen), np.flatnonzero(unseen)

    def _occluder(self, target: Sighting, random: np.random.Generator) -> Occluder | None:
        for _ in range(10):
            video, time, track = self.choose(random)
            if (video, track) == (target.video, target.track):
                continue
            box, returns = self._boxes(video, time)[track], self._returns(video, time, track)
            if self._uses_depth and not returns:
                continue
            points = returns.on if returns else _ellipse(box)
            if source := cutout(self._image(video, time), box, points):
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
            if len(metres) > _MOST_POINTS:
                kept = np.random.default_rng(0).choice(len(metres), _DENSE_POINTS, replace=False)
                pixels, metres = pixels[kept], metres[kept]
        elif frame.dense_depth is not None:
            stride = max(round((frame.dense_depth.size / _DENSE_POINTS) ** 0.5), 1)
            thinned = frame.dense_depth[::stride, ::stride]
            pixels, metres = np.argwhere(thinned >= 0) * stride + 0.5, thinned.ravel()
        else:
            return None
        corners = self._boxes(video, time)
        corners *= boxes.area(corners / self._scale)[:, None] > _LEAST_SEEN_AREA
        return FrameReturns(pixels[metres > 0], metres[metres > 0], corners, size)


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


def _mirrored(episode: Chains) -> Chains:
    def mirror(part: np.ndarray) -> np.ndarray:
        if part.ndim == 2:  # a box for each view
            return boxes.mirrored(part)
        return part[:, :, ::-1] if part.ndim > 2 else part

    return jax.tree.map(mirror, episode)

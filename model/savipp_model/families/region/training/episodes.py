"""An episode: several views of one object, from nearby frames, with their labels."""

import functools
from collections.abc import Callable, Sequence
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
from savipp_model.families.region.cropping import Box, clipped, covered, crop, sides, to_region
from savipp_model.families.region.network.arrays import Labels, TrainingSequence
from savipp_model.families.region.training import priors
from savipp_model.families.region.training.figures import Figure, Layer
from savipp_model.families.region.training.lidar_labels import FrameReturns, ObjectReturns
from savipp_model.families.region.training.pasting import (
    Bystander,
    Looks,
    box_of,
    cutout,
    paste_into,
)
from savipp_model.families.region.views import view_of

_FRAMES_KEPT = 1024  # with their LiDAR labels


class Instance(NamedTuple):
    video: int
    time: int
    track: int


class _Moment(NamedTuple):
    """The episode's object in one frame, before anything is pasted there."""

    time: int
    box: Box  # its last, if it is gone
    is_gone: bool = False
    layer: Layer | None = None  # if it is itself to be pasted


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
        params, sampling = self.clips.params, self.sampling
        is_pasted = random.random() < sampling.pasted
        moments = (self._pasted if is_pasted else self._real)(instance, random)
        crowd = random.poisson(sampling.bystanders_of_pasted if is_pasted else sampling.bystanders)
        bystanders = [
            Bystander.drawn(
                self._looks(instance, random, is_pasted), is_pasted, params.frames, random
            )
            for _ in range(min(crowd, 3))
        ]
        bystanders.sort(key=lambda bystander: bystander.taller)
        shares = (
            priors.entrance(params.frames, random) if random.random() < sampling.entering else None
        )
        recolour = _recolouring(random, params.shuffle_colours)
        stuck_on = (
            int(random.integers(1 << 30))
            if random.random() < sampling.stuck and shares is None
            else None
        )
        labelled = []
        for step, moment in enumerate(moments):
            share = None if shares is None else shares[step]
            stuck = stuck_on if step >= params.frames / 2 else None
            labelled.append(
                self._view(instance, moment, step, share, stuck, recolour, random, bystanders)
            )
        episode = stack(labelled)
        return _mirrored(episode) if params.flip and random.random() < 0.5 else episode

    def _real(self, instance: Instance, random: np.random.Generator) -> list[_Moment]:
        """Returns nearby frames of a labelled object, played forwards or backwards."""
        (seen, unseen), count, moments = self._times(instance), self.clips.params.frames, []
        times = np.sort(random.choice(seen, count, replace=len(seen) < count))
        for step, time in enumerate(times[:: random.choice([-1, 1])]):
            last = time
            if step % 2 and len(unseen) and random.random() < self.sampling.lingering:
                time = random.choice(unseen)
                last = seen[np.abs(seen - time).argmin()]
            box = self._boxes(instance.video, last)[instance.track]
            moments.append(_Moment(int(time), box, bool(time != last)))
        return moments

    def _pasted(self, instance: Instance, random: np.random.Generator) -> list[_Moment]:
        """Returns a pasted object that moves and grows, seen by a camera that may stand still."""
        looks, (rows, columns) = self._looks(instance, random, True), self.dataset.size
        steps, length = np.arange(self.clips.params.frames), len(self.dataset[instance.video])
        times = random.integers(length) + steps * random.choice([0, 0, 1, -1])
        tall = min(rows, columns) * np.exp(random.uniform(*np.log(self.sampling.pasted_heights)))
        heights = tall * np.exp(random.normal(0, 0.08) * steps)
        top = (rows - tall) * random.uniform(0.25, 1)
        middles = columns * random.uniform(0.05, 0.95) + tall * random.normal(0, 0.25) * steps
        moments = []
        for step in steps:
            layer, bottom = looks(int(step)), top + 0.2 * tall + 0.8 * heights[step]
            box = box_of(layer, heights[step], bottom, np.clip(middles[step], 0, columns))
            moments.append(_Moment(int(np.clip(times[step], 0, length - 1)), box, layer=layer))
        return moments

    def _view(
        self,
        instance: Instance,
        moment: _Moment,
        step: int,
        share: float | None,
        stuck_on: int | None,
        recolour: Callable[[Image], Image],
        random: np.random.Generator,
        bystanders: Sequence[Bystander],
    ) -> TrainingSequence:
        """`share` of the object's width has entered the frame, if it is entering."""
        (video, _, track), time, side = instance, moment.time, self.config.side
        image, box = self._image(video, time).copy(), clipped(moment.box, self._frame)
        real = np.delete(self._boxes(video, time), [track] * (moment.layer is None), axis=0)
        others = list(real[boxes.area(real / self._scale) > self.sampling.least_seen_area])
        own, hiding = np.zeros((2, *image.shape[:2]), np.float32)
        for in_front in (False, True):
            if in_front and moment.layer is not None:
                own = paste_into(image, moment.layer, moment.box)
            for bystander in (each for each in bystanders if each.in_front == in_front):
                layer, its_box = bystander.beside(moment.box, step)
                hiding = np.maximum(hiding, paste_into(image, layer, its_box) * in_front)
                others.append(clipped(its_box, self._frame))
        if moment.is_gone:
            prior, frame = priors.lingering(box, self._frame, self.sampling, random)
        elif stuck_on is not None:
            stray = priors.astray(box, others, self.sampling, np.random.default_rng(stuck_on))
            prior, frame = priors.usable(priors.jittered(stray, 0.05, random), self._frame, box)
        elif share is not None:
            prior, frame = priors.entering(box, self._frame, share, not step, self.sampling, random)
        elif step % 2:
            prior, frame = priors.hard(box, others, self._frame, self.sampling, random)
        else:
            prior, frame = priors.easy(box, self._frame, self.sampling, random)
        known = priors.of_others(np.reshape(others, (-1, 4)), box, prior, self.sampling, random)
        view, region = view_of(image, prior, known, self.config, frame, recolour)

        true_box = to_region(clipped(box * (not moment.is_gone), frame), region)
        returns = None if moment.layer is not None else self._returns(video, time, track)
        is_hidden, is_own = (crop(each, region, side) > 0.5 for each in (hiding, own))
        extent = covered(box, region, side) if moment.layer is None else is_own
        extent = extent & view.in_frame
        unseen = is_hidden.copy()
        # Labels follow an object behind others. If no return lies on it, their boxes hide it.
        for other in others if moment.layer is None and not returns else ():
            unseen |= covered(other, region, side) & (other[2] > box[2])
        least = self.sampling.least_in_region * min(boxes.area(true_box), boxes.area(view.prior))
        labels = Labels(
            box=true_box.astype(np.float32),
            present=(boxes.area(true_box.clip(0, 1)) > least)
            & (np.sum(extent & ~unseen) > self.sampling.least_visible * extent.sum()),
            returns=_drawn(returns, region, side),
            covered=is_hidden,
            pasted=(np.where(is_own & ~is_hidden, 1, -1) * (moment.layer is not None)).astype(
                np.int8
            ),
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

    def _looks(self, target: Instance, random: np.random.Generator, by_figure: bool) -> Looks:
        """Returns a real object's cutout or a drawn figure, which `by_figure` makes likely."""
        for _ in range(10 * (random.random() < (0.1 if by_figure else 0.6))):
            video, time, track = self.choose(random)
            box, returns = self._boxes(video, time)[track], self._returns(video, time, track)
            if (video, track) != (target.video, target.track) and (returns or not self._uses_depth):
                points = returns.on if returns else _ellipse(box)
                if looks := cutout(self._image(video, time), box, points, self.sampling.least_fill):
                    return looks
        picture = self._image(*self.choose(random)[:2])
        return functools.cache(Figure(picture, random, random.random() < self.sampling.people).at)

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

"""A dataset's objects, with their frames, their boxes and the returns that lie on them."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int64

from savipp_core import boxes as box_math
from savipp_core.errors import SavippError
from savipp_core.images import Image
from savipp_core.shard import StoredFrame
from savipp_model.data.training_windows import TrainingWindows
from savipp_model.families.region.config import RegionConfig
from savipp_model.families.region.cropping import Box
from savipp_model.families.region.training.lidar_labels import FrameReturns, ObjectReturns

_FRAMES_KEPT = 1024  # with their LiDAR labels


class Instance(NamedTuple):
    video: int
    time: int
    track: int


class LabelledFrames:
    """Boxes here are in pixels."""

    def __init__(self, clips: TrainingWindows, config: RegionConfig) -> None:
        self.clips, self.dataset, self.config = clips, clips.dataset, config
        self.sampling = config.sampling
        self.uses_depth = "depth" in clips.targets
        self._scale = np.tile(self.dataset.size, 2).astype(float)
        self.whole = self._scale * (0, 0, 1, 1)
        self._returns: dict[tuple[int, int], FrameReturns | None] = {}
        found, weights = [], []
        for video in dict.fromkeys(video for video, _ in clips.windows):
            times, tracks, corners = self.dataset[video].index.box_list
            is_large = box_math.area(corners) > self.sampling.least_area
            times, tracks = times[is_large], tracks[is_large]
            found.append(np.stack([np.full_like(times, video), times, tracks], axis=1))
            weights.append(np.bincount(tracks)[tracks] ** -0.5)  # or long tracks would be all
        self._instances, self._running = np.concatenate(found), np.concatenate(weights).cumsum()
        if not len(self._instances):
            raise SavippError(
                f"No box in {self.dataset.folder} covers {self.sampling.least_area:.1%} of its "
                "frame, so there is no object to learn from"
            )

    def choose(self, random: np.random.Generator) -> Instance:
        place = np.searchsorted(self._running, random.random() * self._running[-1])
        return Instance(*map(int, self._instances[place]))

    def times(
        self, instance: Instance
    ) -> tuple[Int64[np.ndarray, " seen"], Int64[np.ndarray, " unseen"]]:
        """Returns the nearby frames that have the object, and those just outside its track."""
        index = self.dataset[instance.video].index
        start = max(instance.time - self.sampling.reach, 0)
        stop = instance.time + self.sampling.reach + 1
        ticks, (tracks, corners) = index.ticks[start:stop], index.boxes_in(start, stop)
        near = np.abs(ticks - index.ticks[instance.time]) <= self.sampling.reach
        near &= index.labelled[start:stop]
        area = box_math.area(corners[:, np.searchsorted(tracks, instance.track)])
        # A small object's track may end only because it has grown too small to label.
        large = ticks[near & (area > self.sampling.least_area)]
        beside = np.isin(ticks, large[:, None] + np.array([-2, -1, 1, 2]))
        seen, unseen = near & (area > self.sampling.least_seen_area), near & beside & (area == 0)
        return start + np.flatnonzero(seen), start + np.flatnonzero(unseen)

    def boxes(self, video: int, time: int) -> Float[np.ndarray, "tracks 4"]:
        index = self.dataset[video].index
        return index.boxes_in(time, time + 1, every_track=True).boxes[0] * self._scale

    def others(self, video: int, time: int, but: int | None) -> list[Box]:
        """Returns the boxes that are large enough to have a slot."""
        found = np.delete(self.boxes(video, time), [] if but is None else [but], axis=0)
        return list(found[box_math.area(found / self._scale) > self.sampling.least_seen_area])

    def stored(self, video: int, time: int) -> StoredFrame:
        return self.clips.read(self.dataset[video], time, time + 1)[0]

    def image(self, video: int, time: int) -> Image:
        image = self.stored(video, time).image
        assert image is not None
        return image

    def returns(self, video: int, time: int, track: int) -> ObjectReturns | None:
        if self.uses_depth and (video, time) not in self._returns:
            if len(self._returns) == _FRAMES_KEPT:
                del self._returns[next(iter(self._returns))]  # the oldest
            self._returns[video, time] = self._read_returns(video, time)
        returns = self._returns.get((video, time))
        return returns.of(track) if returns else None

    def _read_returns(self, video: int, time: int) -> FrameReturns | None:
        frame, size = self.stored(video, time), self.dataset.size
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
        corners = self.boxes(video, time)
        corners *= box_math.area(corners / self._scale)[:, None] > self.sampling.least_seen_area
        return FrameReturns(
            pixels[metres > 0], metres[metres > 0], corners, size, self.config.lidar_labels
        )

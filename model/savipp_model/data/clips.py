"""One training clip: a window of a video, cropped, with its targets."""

from typing import Any

import grain
import numpy as np

from savipp_core import boxes, shard
from savipp_core.dataset import Dataset, Video
from savipp_core.errors import SavippError, some_of
from savipp_core.points import Crop, rasterise
from savipp_core.progress import say
from savipp_model.data.crop import crop_boxes, crop_frames, crop_images, sample_crop
from savipp_model.data.flow import flow_to_rgb
from savipp_model.data.params import ClipParams
from savipp_model.data.sensor import Sensor
from savipp_model.data.targets import missing_targets
from savipp_model.data.windows import choose_tracks, pad_tracks, window_starts
from savipp_model.nn.config import ModelConfig
from savipp_model.nn.forecaster.config import ForecasterConfig
from savipp_model.nn.interface import Batch

IN_MEMORY_PIXELS = 30_000_000  # a dataset this small is read once


class Clips:
    """Every window of a dataset that the model can train on."""

    allows_workers = True

    def __init__(self, dataset: Dataset, model: ModelConfig, params: ClipParams) -> None:
        self.dataset, self.model, self.params = dataset, model, params
        self.targets = [each for each in model.targets if each not in params.without_targets]
        self._forecasts = isinstance(model, ForecasterConfig)
        self._sensor = Sensor(params.seed, params.noise_cm, params.points_percent)
        self._small = dataset.manifest.total("frames") * np.prod(dataset.size) < IN_MEMORY_PIXELS
        self._memory: dict[str, list[shard.StoredFrame]] = {}
        self._check_settings()
        self.windows = self._find_windows()

    def __len__(self) -> int:
        return len(self.windows)

    def order(self) -> grain.MapDataset:
        """Window numbers without end, shuffled afresh in each epoch."""
        return grain.MapDataset.range(len(self)).seed(self.params.seed).shuffle().repeat()

    def examples(self) -> grain.MapDataset:
        return self.order().random_map(self.draw)

    def describe(self, number: int) -> str:
        video, start = self.windows[self.order()[number]]
        return f"{self.dataset[video].name} from frame {start}"

    def draw(self, number: int, rng: np.random.Generator) -> Any:
        """A clip, without the batch axis."""
        position, start = self.windows[number]
        video, params = self.dataset[position], self.params
        frames = self.read(video, start, start + params.frames)
        mirror = params.flip and rng.random() < 0.5
        across = slice(None, None, -1 if mirror else 1)
        whole = params.crop_cover == 1
        crop = Crop(0, 0, *video.size) if whole else sample_crop(rng, video.size, params.crop_cover)
        images = shard.stack(frames, "image")
        if params.shuffle_colours:
            images = images.take(rng.permutation(3), axis=-1)
        corners = self._boxes(video, start, crop)
        if mirror:
            corners = boxes.clip_to_frame(np.abs(corners[..., [0, 3, 2, 1]] - [0, 1, 0, 1]))
        depth = flow = None
        if "depth" in self.targets:
            depth = self._depth(video, frames, crop)[:, :, across]
        if "flow" in self.targets:
            moved = crop_frames(shard.stack(frames, "flow"), crop, is_flow=True)[:, :, across]
            flow = flow_to_rgb(moved * np.array([1, -1 if mirror else 1], np.float32))
        return Batch(crop_images(images, crop)[:, :, across], corners, depth, flow)

    def read(self, video: Video, start: int, stop: int) -> list[shard.StoredFrame]:
        """With the LiDAR points as this run's sensor measures them."""
        if not self._small:
            return self._measured(video, start, stop)
        if video.name not in self._memory:
            self._memory[video.name] = self._measured(video, 0, len(video))
        return self._memory[video.name][start:stop]

    def _measured(self, video: Video, start: int, stop: int) -> list[shard.StoredFrame]:
        return [
            frame._replace(
                points=frame.points and self._sensor.measure(frame.points, video.name, t)
            )
            for t, frame in enumerate(video.read(start, stop), start)
        ]

    def _boxes(self, video: Video, start: int, crop: Crop) -> boxes.Boxes:
        count, window = self.model.slots - 1, video.boxes[start : start + self.params.frames]
        # Sizes are judged after the crop: an object that it cuts away needs no slot.
        first = crop_boxes(window[0], crop, video.size)
        chosen = choose_tracks(first, count, video.index.masks_follow_tracks)
        return pad_tracks(crop_boxes(window[:, chosen], crop, video.size), count)

    def _depth(self, video: Video, frames: list[shard.StoredFrame], crop: Crop) -> np.ndarray:
        if frames[0].dense_depth is not None:
            return crop_frames(shard.stack(frames, "dense_depth"), crop)
        depth = np.zeros((len(frames), *video.size), np.float32)
        for time, frame in enumerate(frames):
            if frame.points:
                depth[time] = rasterise(frame.points, video.index.camera_size, video.size, crop)
        return depth

    def _check_settings(self) -> None:
        folder, source = self.dataset.folder, self.dataset.manifest.parameters.source
        if any(side % self.model.size_multiple for side in self.dataset.size):
            raise SavippError(
                f"This model needs sides that are multiples of {self.model.size_multiple}, and "
                f"{folder} is {self.dataset.size}. Prepare it with another --size."
            )
        if source == "labelmaps" and not self._forecasts:
            raise SavippError(
                f"{folder} holds class maps and no images: only the forecaster trains on it"
            )
        if source == "movi" and (self.params.noise_cm or self.params.points_percent < 100):
            raise SavippError(
                f"Noise and sparsity apply to LiDAR points, and {folder} has dense depth"
            )
        if isinstance(self.model, ForecasterConfig) and self.params.frames <= self.model.context:
            raise SavippError(f"frames must be more than the {self.model.context} maps of context")

    def _find_windows(self) -> list[tuple[int, int]]:
        length = self.params.frames
        step = length if self.params.aligned_windows else 1
        windows, refused = [], []
        for position, video in enumerate(self.dataset):
            index = video.index
            needed = index.labelled if self.model.conditional else np.ones(len(video), bool)
            starts = window_starts(
                index.ticks, index.masked if self._forecasts else needed, length, step
            )
            if reason := self._objection(video, bool(starts)):
                refused.append(f"{video.name} ({reason})")
            else:
                windows += [(position, start) for start in starts]
        if refused and not (windows and self.params.skip_unusable):
            advice = " Pass --skip-unusable to train on the rest." if windows else ""
            if missing := missing_targets(self.model, self.dataset):
                advice = (
                    f" Fine-tune a run with --start-from, or learn without {missing[0]}: "
                    f"--set 'train.without_targets=[{missing[0]}]'."
                )
            raise SavippError(f"Cannot train on {some_of(refused)}.{advice}")
        if refused:
            say(f"Leaving out {some_of(refused)}")
        return windows

    def _objection(self, video: Video, has_window: bool) -> str | None:
        counts = video.entry.counts
        if "depth" in self.targets and not counts.points:
            return "it has no LiDAR to learn depth from"
        if "flow" in self.targets and not counts.frames_with_flow:
            return "it has no optical flow"
        if self._forecasts and not (
            counts.masked_frames and self.dataset.manifest.parameters.map_classes
        ):
            return "it has no class maps"
        if self.model.conditional and not counts.labelled_frames:
            return "it is unlabelled, and this model starts from boxes"
        return (
            None
            if has_window
            else f"too short: it has no {self.params.frames} usable frames in a row"
        )

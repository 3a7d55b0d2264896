"""The windows of a dataset that a model can train on, and reading their frames."""

import math
from typing import Any

import grain
import numpy as np
from jaxtyping import Bool

from savipp_core.dataset import Dataset, Video
from savipp_core.errors import Message, SavippError, some_of
from savipp_core.progress import say
from savipp_core.shard import StoredFrame
from savipp_model.data.loader import Examples
from savipp_model.data.params import ClipParams
from savipp_model.data.sensor import Sensor
from savipp_model.data.targets import missing_targets
from savipp_model.data.windows import window_starts
from savipp_model.interface import ModelConfig

IN_MEMORY_PIXELS = 50_000_000  # a dataset this small is read once


class TrainingWindows(Examples):
    """Every usable window of a dataset. A subclass's `draw` makes an example of one."""

    def __init__(self, dataset: Dataset, model: ModelConfig, params: ClipParams) -> None:
        self.dataset, self.model, self.params = dataset, model, params
        self.targets = [each for each in model.targets if each not in params.without_targets]
        self.size = model.input_size(dataset.size)
        self._sensor = Sensor(params.seed, params.noise_cm, params.points_percent)
        self._small = dataset.manifest.total("frames") * math.prod(self.size) < IN_MEMORY_PIXELS
        self._memory: dict[str, list[StoredFrame]] = {}
        self.check_dataset()
        self.windows = self._find_windows()

    def __len__(self) -> int:
        return len(self.windows)

    def order(self) -> grain.MapDataset:
        """Returns window numbers without end, shuffled afresh in each epoch."""
        return grain.MapDataset.range(len(self)).seed(self.params.seed).shuffle().repeat()

    def examples(self) -> grain.MapDataset:
        return self.order().random_map(self.draw)

    def draw(self, number: int, rng: np.random.Generator) -> Any:
        """Returns the example of one window, with no batch axis."""
        raise NotImplementedError

    def describe(self, number: int) -> Message:
        video, start = self.windows[self.order()[number]]
        return f"{self.dataset[video].name} from frame {start}"

    def first_reads(self, count: int) -> float:
        videos = len(self.dataset)
        return videos * (1 - (1 - 1 / videos) ** count) if self._small else count

    def read(self, video: Video, start: int, stop: int) -> list[StoredFrame]:
        """Returns frames with the LiDAR points that this run's sensor would measure."""
        if not self._small:
            return self.load(video, start, stop)
        if video.name not in self._memory:
            self._memory[video.name] = self.load(video, 0, len(video))
        return self._memory[video.name][start:stop]

    def load(self, video: Video, start: int, stop: int) -> list[StoredFrame]:
        return [
            frame._replace(
                points=frame.points and self._sensor.measure(frame.points, video.name, t)
            )
            for t, frame in enumerate(video.read(start, stop), start)
        ]

    def check_dataset(self) -> None:
        folder, source = self.dataset.folder, self.dataset.manifest.parameters.source
        if any(side % self.model.size_multiple for side in self.size):
            raise SavippError(
                f"This model needs sides that are multiples of {self.model.size_multiple}, and "
                f"{folder} is {self.dataset.size}. Prepare it with another --size."
            )
        if source == "labelmaps":
            raise SavippError(
                f"{folder} holds class maps and no images: only the forecaster trains on it"
            )
        if source == "movi" and (self.params.noise_cm or self.params.points_percent < 100):
            raise SavippError(
                f"Noise and sparsity apply to LiDAR points, and {folder} has dense depth"
            )

    def usable_frames(self, video: Video) -> Bool[np.ndarray, " time"]:
        """Says which frames a window may hold, or raises the reason why the video is of no use."""
        counts = video.entry.counts
        if self.model.conditional and not counts.labelled_frames:
            raise SavippError("it is unlabelled, and this model starts from boxes")
        if "depth" in self.targets and not counts.points:
            raise SavippError("it has no LiDAR to learn depth from")
        if "flow" in self.targets and not counts.frames_with_flow:
            raise SavippError("it has no optical flow")
        return video.labelled | (not self.model.conditional)

    def _find_windows(self) -> list[tuple[int, int]]:
        length = self.params.frames
        step = length if self.params.aligned_windows else 1
        windows, refused = [], []
        for position, video in enumerate(self.dataset):
            ticks = video.index.ticks
            try:
                if not (starts := window_starts(ticks, self.usable_frames(video), length, step)):
                    raise SavippError(self._too_short(video))
                windows += [(position, start) for start in starts]
            except SavippError as reason:
                refused.append(f"{video.name} ({reason})")
        if refused and not (windows and self.params.skip_unusable):
            raise SavippError(f"Cannot train on {some_of(refused)}.{self._advice(bool(windows))}")
        if refused:
            say(f"Leaving out {some_of(refused)}")
        return windows

    def _too_short(self, video: Video) -> Message:
        needs_labels = self.model.conditional and not video.labelled.all()
        kind = "labelled" if needs_labels else "usable"
        return f"too short: it has no {self.params.frames} {kind} frames in a row"

    def _advice(self, has_windows: bool) -> Message:
        if self.model.conditional and not self.dataset.manifest.total("labelled_frames"):
            return " Prepare it with boxes or masks beside its frames."
        missing = missing_targets(self.model, self.dataset)
        if set(missing) & set(self.targets):
            without = ",".join(sorted({*missing, *self.params.without_targets}))
            return (
                f" Fine-tune a run with --start-from, or learn without {' and '.join(missing)}: "
                f"--set 'train.without_targets=[{without}]'."
            )
        return " Pass --skip-unusable to train on the rest." if has_windows else ""

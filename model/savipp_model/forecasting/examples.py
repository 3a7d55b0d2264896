"""A forecaster's training examples."""

import numpy as np

from savipp_core import shard
from savipp_core.dataset import Dataset
from savipp_model.data.clips import Clips
from savipp_model.data.params import ClipParams
from savipp_model.forecasting.class_order import renumbering
from savipp_model.nn.models import Architecture, Weights


class MapClips(Clips):
    def __init__(
        self, dataset: Dataset, architecture: Architecture, params: ClipParams, frozen: Weights
    ) -> None:
        super().__init__(dataset, architecture.config, params)
        self._numbers = renumbering(dataset.manifest.parameters.map_classes, params.class_order)

    def draw(self, number: int, rng: np.random.Generator) -> np.ndarray:
        position, start = self.windows[number]
        frames = self.read(self.dataset[position], start, start + self.params.frames)
        maps = self._numbers[shard.stack(frames, "class_map")]
        return maps[..., ::-1] if self.params.flip and rng.random() < 0.5 else maps

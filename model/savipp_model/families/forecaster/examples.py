"""A forecaster's training examples."""

import numpy as np
from jaxtyping import Bool

from savipp_core import shard
from savipp_core.dataset import Dataset, Video
from savipp_core.errors import SavippError
from savipp_core.images import resize_labels
from savipp_model.data.params import ClipParams
from savipp_model.data.training_windows import TrainingWindows
from savipp_model.families.forecaster.class_order import renumbering
from savipp_model.families.forecaster.config import ForecasterConfig
from savipp_model.families.forecaster.layered import NO_LAYER, UNKNOWN, Example
from savipp_model.families.forecaster.measuring import classes_by_size, coarser, measure_layers
from savipp_model.families.forecaster.sway import swayed


class MapClips(TrainingWindows):
    def __init__(self, dataset: Dataset, config: ForecasterConfig, params: ClipParams) -> None:
        self._config = config.for_height(dataset.size[0], dataset.size[0])
        super().__init__(dataset, config, params)
        self._numbers = renumbering(dataset.manifest.parameters.map_classes, params.class_order)

    def check_dataset(self) -> None:
        if not self._config.layers:
            raise SavippError("A forecaster with no layers can forecast, and cannot be trained")
        if self.params.frames <= self._config.context:
            raise SavippError(
                f"frames must be more than the {self._config.context} maps of context"
            )

    def usable_frames(self, video: Video) -> Bool[np.ndarray, " time"]:
        if not (video.entry.counts.masked_frames and self.dataset.manifest.parameters.map_classes):
            raise SavippError("it has no class maps")
        return video.index.masked

    def draw(self, number: int, rng: np.random.Generator) -> Example:
        (position, start), config = self.windows[number], self._config
        frames = self.read(self.dataset[position], start, start + self.params.frames)
        mirror = self.params.flip and rng.random() < 0.5
        maps = self._numbers[shard.stack(frames, "class_map")][..., :: -1 if mirror else 1]
        if config.sway:
            maps = swayed(maps, config.sway, rng)
        past, future = np.split(maps, [config.context])
        classes = classes_by_size(past[-1])[: config.layers]
        layer_of = np.full(256, NO_LAYER, np.uint8)
        layer_of[classes], layer_of[shard.IGNORED] = range(len(classes)), UNKNOWN
        truth = layer_of[resize_labels(future, coarser(past.shape[1:], config.stride))]
        return Example(measure_layers(past, classes, config, config.layers), truth)

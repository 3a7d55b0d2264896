"""A trained model, ready for use."""

import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import UInt8
from numpy.typing import ArrayLike

from savipp_core.errors import SavippError
from savipp_core.images import Image, resize
from savipp_core.progress import say
from savipp_model.interface import (
    Clip,
    Family,
    FrameTracks,
    ModelConfig,
    Tracker,
    TrackerOptions,
    Tracks,
    TrainedNetwork,
)
from savipp_model.layers.architecture import Architecture
from savipp_model.runs.folder import RunRecord
from savipp_model.runs.opening import open_run
from savipp_model.runs.presets import code_of
from savipp_model.runs.pretrained import pretrained_weights


class TrainedModel:
    """A run's model. It tracks objects from their first boxes, or forecasts class maps.

    `size` and `fps` are those of its training data, and `record` says where it came from.
    """

    def __init__(
        self,
        record: RunRecord,
        family: Family,
        config: ModelConfig,
        weights: dict[str, Any],
        checkpoint_step: int | None = None,
    ) -> None:
        self.record, self.family, self.config = record, family, config
        self.checkpoint_step = checkpoint_step  # None for a finished run
        self.size, self.fps = record.data.size, record.data.parameters.fps
        self.network = TrainedNetwork(
            Architecture(config), jax.device_put(weights), self.size, record.train
        )

    def untrained(self) -> "TrainedModel":
        """Returns the same model with the random weights of its seed, and its pretrained ones."""
        drawn = self.network.architecture.initial_weights(self.record.train.seed)
        return TrainedModel(
            self.record, self.family, self.config, drawn | pretrained_weights(self.config)
        )

    def tracker(self, **options: bool) -> Tracker:
        """The options are those of `TrackerOptions`."""
        if self.family.tracker is None:
            raise SavippError(f"{self.record.name} forecasts class maps. Use `savipp forecast`.")
        return self.family.tracker(self.network, TrackerOptions(**options))

    def track(self, frames: Iterable[np.ndarray], boxes: ArrayLike | None = None) -> Tracks:
        """Follows the objects in `boxes` through RGB uint8 frames, given at the model's `fps`.

        Boxes, in and out, are (ymin, xmin, ymax, xmax) as fractions of the frame. Frames may have
        any size; masks and depth come at the model's `size`. The arrays have no batch axis.
        """
        return Tracks.of(self._each_frame(frames, boxes))

    def stream(
        self, frames: Iterable[np.ndarray], boxes: ArrayLike | None = None, chunk: int = 6
    ) -> Iterator[Tracks]:
        """Yields what `track` returns, a few frames at a time, in constant memory."""
        each_frame = self._each_frame(frames, boxes)
        while part := list(itertools.islice(each_frame, chunk)):
            yield Tracks.of(part)

    def forecast(
        self,
        past: UInt8[np.ndarray, "time height width"],
        horizon: int,
        classes: tuple[str, ...] | None = None,
    ) -> UInt8[np.ndarray, "horizon height width"]:
        """Returns the class maps that follow `past`, of any size and any set of classes.

        No weight depends on either. `classes` defaults to those that the model was trained on.
        """
        if self.family.forecast is None:
            raise SavippError(f"{self.record.name} is a tracker, and does not forecast")
        classes = classes or self.record.data.parameters.map_classes
        return self.family.forecast(self.network, past, horizon, classes)

    def _each_frame(
        self, frames: Iterable[np.ndarray], boxes: ArrayLike | None
    ) -> Iterator[FrameTracks]:
        tracker, given = self.tracker(), np.zeros((0, 4), np.float32)
        if boxes is not None and np.size(boxes):
            given = np.asarray(boxes, np.float32)
        if given.shape[1:] != (4,) or not (
            ((given >= 0) & (given <= 1)).all() and (given[:, 2:] >= given[:, :2]).all()
        ):
            raise SavippError("Boxes must be rows of (ymin, xmin, ymax, xmax), from 0 to 1")
        check_box_count(tracker, len(given), "the first frame")
        return tracker.track(Clip(self._resized(frames), given))

    def _resized(self, frames: Iterable[np.ndarray]) -> Iterator[Image]:
        frame = None
        for frame in map(np.asarray, frames):
            if frame.dtype != np.uint8 or frame.shape[2:] != (3,):
                raise SavippError(
                    f"Frames must be (height, width, 3) uint8, not {frame.shape} {frame.dtype}"
                )
            yield resize(frame, self.size)
        if frame is None:
            raise SavippError("There are no frames to track")


def check_box_count(tracker: Tracker, count: int, where: str) -> None:
    if count and not tracker.conditional:
        raise SavippError("This model is unconditional, and takes no boxes")
    if tracker.conditional and not count:
        raise SavippError("This model needs the first frame's boxes, and was given none")
    if tracker.capacity is not None and count > tracker.capacity:
        raise SavippError(
            f"This model follows {tracker.capacity} objects at most, and {where} has {count}"
        )


def load_model(run: str | os.PathLike[str]) -> TrainedModel:
    record, own, step = open_run(folder := os.fspath(run))
    family, config = record.resolve(folder.rstrip("/").removesuffix("/checkpoints"))
    if record.user_code and (code := code_of(record.preset)) and code.digests() != record.user_code:
        say(f"{record.preset} has been edited since {folder} was trained. It is run as it is now.")
    return TrainedModel(record, family, config, {**pretrained_weights(config), **own}, step)

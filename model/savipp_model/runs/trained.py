"""A trained model, ready for use."""

import dataclasses
import functools
import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, UInt8
from numpy.typing import ArrayLike

from savipp_core.errors import SavippError
from savipp_core.images import Size, resize
from savipp_core.registry import Registry
from savipp_model.data.stacking import stack
from savipp_model.forecasting.forecast import forecast_maps
from savipp_model.nn.forecaster.config import ForecasterConfig
from savipp_model.nn.interface import Tracks
from savipp_model.nn.models import Architecture, Weights
from savipp_model.nn.region_slots.config import RegionSlotsConfig
from savipp_model.regions.tracker import RegionTracker
from savipp_model.runs import programs
from savipp_model.runs.folder import RunRecord
from savipp_model.runs.opening import open_run
from savipp_model.runs.pretrained import pretrained_weights

CHUNK = 6  # frames decoded at once
# For the kinds of model whose loop over frames runs on the host.
_TRACKERS: Registry[type, Any] = {RegionSlotsConfig: RegionTracker}
_FORECASTERS: Registry[type, Any] = {ForecasterConfig: forecast_maps}


class TrainedModel:
    def __init__(
        self, record: RunRecord, weights: Weights, checkpoint_step: int | None = None
    ) -> None:
        self.record, self.weights = record, jax.device_put(weights)
        self.checkpoint_step = checkpoint_step  # None for a finished run
        self.config = record.config
        self.architecture = Architecture(self.config)
        self.size, self.fps = record.data.size, record.data.parameters.fps

    def untrained(self) -> "TrainedModel":
        """The same model with the random weights of its seed, and its pretrained ones."""
        drawn = self.architecture.initial_weights(self.record.train.seed)
        return TrainedModel(self.record, drawn | jax.device_put(pretrained_weights(self.config)))

    def track(self, frames: Iterable[np.ndarray], boxes: ArrayLike | None = None) -> Tracks:
        """Follow the objects in `boxes` through RGB uint8 frames, given at the model's `fps`.

        Boxes, in and out, are (ymin, xmin, ymax, xmax) as fractions of the frame. Frames may have
        any size; masks and depth come at the model's `size`. The arrays have no batch axis.
        """
        chunks = list(self.stream(frames, boxes))
        if not chunks:
            raise SavippError("There are no frames to track")
        return jax.tree.map(lambda *parts: np.concatenate(parts), *chunks)

    def stream(
        self,
        frames: Iterable[np.ndarray],
        boxes: ArrayLike | None = None,
        chunk: int = CHUNK,
    ) -> Iterator[Tracks]:
        """Like `track`, a few frames at a time, in constant memory."""
        given = self.checked_boxes(boxes)
        if tracker := self.host_tracker(self.size):
            each_frame = tracker.track((part[0] for part in self._chunks(frames, 1)), given)
            while tracks_so_far := list(itertools.islice(each_frame, chunk)):
                yield stack(tracks_so_far)
            return
        padded = np.pad(given, ((0, self.config.slots - 1 - len(given)), (0, 0)))
        chunks = (np.stack(part)[None] for part in self._chunks(frames, chunk))
        for tracks in self._advance(self.architecture, chunks, padded[None], self.size, chunk):
            tracks = jax.tree.map(lambda x: x[0], tracks)
            yield tracks._replace(
                boxes=None if tracks.boxes is None else tracks.boxes[:, : len(given)]
            )

    def track_batch(
        self, frames: UInt8[np.ndarray, "batch time h w 3"], boxes: Float[np.ndarray, "batch n 4"]
    ) -> Tracks:
        """A model that starts from boxes gets more slots if it is given more boxes."""
        if tracker := self.host_tracker((frames.shape[2], frames.shape[3])):
            return stack(
                [stack(list(tracker.track(*clip))) for clip in zip(frames, boxes, strict=True)]
            )
        time, architecture = frames.shape[1], self.architecture
        spare = self.config.slots - 1 - boxes.shape[1]
        if spare < 0 and self.config.conditional:  # no weight belongs to a slot
            config: Any = self.config
            architecture = Architecture(dataclasses.replace(config, slots=boxes.shape[1] + 1))
        boxes = np.pad(boxes, ((0, 0), (0, max(spare, 0)), (0, 0)))
        # Equal chunks waste nothing on padding.
        length = max(n for n in range(1, CHUNK + 1) if time % n == 0) if self.streams else time
        chunks = np.split(frames, time // length, axis=1)
        parts = self._advance(
            architecture, chunks, boxes, (frames.shape[2], frames.shape[3]), length
        )
        return jax.tree.map(lambda *arrays: np.concatenate(arrays, axis=1), *parts)

    def forecast(
        self,
        past: UInt8[np.ndarray, "time height width"],
        horizon: int,
        classes: tuple[str, ...] | None = None,
    ) -> UInt8[np.ndarray, "horizon height width"]:
        """The class maps that follow `past`, of any size and any set of classes.

        No weight depends on either. `classes` defaults to those that the model was trained on.
        """
        if type(self.config) not in _FORECASTERS:
            raise SavippError(f"{self.record.name} is a tracker, and does not forecast")
        return _FORECASTERS[type(self.config)](self.record, self.weights, past, horizon, classes)

    @functools.cached_property
    def streams(self) -> bool:
        if isinstance(self.config, ForecasterConfig):
            raise SavippError(f"{self.record.name} forecasts class maps. Use `savipp forecast`.")
        return bool(self.architecture.without_weights().streams)

    def host_tracker(self, size: Size) -> Any:
        """For frames of this size. Most kinds of model have none."""
        kind = _TRACKERS.get(type(self.config))
        return kind and kind(self.architecture, self.weights, size)

    def checked_boxes(self, boxes: ArrayLike | None) -> Float[np.ndarray, "objects 4"]:
        if not self.config.conditional:
            if boxes is not None:
                raise SavippError("This model is unconditional, and takes no boxes")
            return np.zeros((0, 4), np.float32)
        if boxes is None or not np.size(boxes):
            raise SavippError("This model needs the first frame's boxes")
        boxes = np.asarray(boxes, np.float32)
        shaped = boxes.ndim == 2 and boxes.shape[1] == 4
        if not (
            shaped and ((boxes >= 0) & (boxes <= 1)).all() and (boxes[:, 2:] >= boxes[:, :2]).all()
        ):
            raise SavippError("Boxes must be rows of (ymin, xmin, ymax, xmax), from 0 to 1")
        if len(boxes) >= self.config.slots:
            raise SavippError(
                f"This model follows {self.config.slots - 1} objects at most, not {len(boxes)}"
            )
        return boxes

    def _chunks(self, frames: Iterable[np.ndarray], length: int) -> Iterator[list[np.ndarray]]:
        chunk = []
        for frame in map(np.asarray, frames):
            if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3:
                raise SavippError(
                    f"Frames must be (height, width, 3) uint8, not {frame.shape} {frame.dtype}"
                )
            chunk.append(resize(frame, self.size))
            if self.streams and len(chunk) == length:
                yield chunk
                chunk = []
        if chunk:
            yield chunk

    def _advance(
        self,
        architecture: Architecture,
        chunks: Iterable[np.ndarray],
        boxes: np.ndarray,
        size: Size,
        length: int,
    ) -> Iterator[Tracks]:
        state = programs.start(architecture, self.weights, boxes, size)
        for frames in chunks:
            time = frames.shape[1]
            if self.streams:  # a short last chunk is padded, to save compiling for its length
                frames = np.pad(frames, [(0, 0), (0, length - time), *[(0, 0)] * 3])
            tracks, _, state = programs.advance(architecture, self.weights, frames, state)
            yield Tracks(*(None if part is None else np.asarray(part)[:, :time] for part in tracks))


def load_model(run: str | os.PathLike[str]) -> TrainedModel:
    record, own, step = open_run(os.fspath(run))
    return TrainedModel(record, jax.device_put(pretrained_weights(record.config) | own), step)

"""The windows that trackers are scored on, each exactly once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, UInt8, UInt16

from savipp_core import shard
from savipp_core.dataset import Dataset
from savipp_core.errors import SavippError
from savipp_evaluation.scoring.instances import object_masks
from savipp_model.data.windows import choose_tracks, pad_tracks
from savipp_model.interface import Clip

_WAYMO_OBJECTS, _MOVI_OBJECTS = 10, 23  # in a window, as in the paper


class Window(NamedTuple):
    video: str
    start: int
    frames: UInt8[np.ndarray, "time height width 3"]
    depth: Float32[np.ndarray, "time height width"]
    flow: Float32[np.ndarray, "time height width 2"] | None
    boxes: Float32[np.ndarray, "time objects 4"]  # padded with absent objects
    track_ids: list[str]
    classes: list[str]
    masks: UInt16[np.ndarray, "time height width"] | None
    masked: Bool[np.ndarray, " time"]
    masks_follow_tracks: bool
    object_masks: UInt16[np.ndarray, "time height width"] | None = None  # id k is object k - 1
    ignored: Bool[np.ndarray, "time height width"] | None = None  # pixels whose truth is unknown
    labelled: Bool[np.ndarray, " time"] | None = None  # None if every frame is

    @property
    def given(self) -> Clip:
        """Is what a tracker may see of it."""
        name = f"{self.video} from frame {self.start}"
        return Clip(self.frames, self.boxes[0], self.depth, self.flow, name)


def usual_objects(dataset: Dataset) -> int:
    return _MOVI_OBJECTS if dataset[0].index.masks_follow_tracks else _WAYMO_OBJECTS


def scored_starts(index: shard.VideoIndex, length: int) -> Iterator[int]:
    """Yields where windows begin: on a labelled frame, with another to score, and with no gap."""
    free = 0
    for start in np.flatnonzero(index.labelled).tolist():
        last = start + length - 1
        if free <= start and last < len(index.ticks):
            has_no_gap = index.ticks[last] - index.ticks[start] < length
            if has_no_gap and index.labelled[start + 1 : last + 1].any():
                yield start
                free = last + 1


class Windows:
    def __init__(self, dataset: Dataset, length: int, objects: int) -> None:
        self.dataset, self.length, self.objects = dataset, length, objects
        if not dataset.manifest.total("labelled_frames"):
            raise SavippError(
                f"{dataset.folder} is unlabelled, so there is nothing to score against"
            )
        self.starts = [
            (position, start)
            for position, video in enumerate(dataset)
            for start in scored_starts(video.index, length)
        ]
        if not self.starts:
            raise SavippError(
                f"No video in {dataset.folder} has {length} frames in a row of which the first and "
                "another are labelled"
            )

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, number: int) -> Window:
        position, start = self.starts[number]
        return self.clip(position, start)

    def clip(self, position: int, start: int) -> Window:
        video, window = self.dataset[position], slice(start, start + self.length)
        index, stored = video.index, video.read(window.start, window.stop)
        found = video.boxes_in(window.start, window.stop)
        chosen = choose_tracks(found.boxes[0], self.objects, index.masks_follow_tracks)
        masked = index.masked[window]
        masks = shard.stack(stored, "mask") if masked.any() else None
        if masks is not None and index.masks_follow_tracks:
            masks = masks * (
                masks <= self.objects
            )  # as in SAVi, objects with no slot are background
        owned = None if masks is None else object_masks(masks, index, found, chosen)
        return Window(
            video=video.name,
            start=start,
            frames=shard.stack(stored, "image"),
            depth=shard.stack_depth(stored, index.camera_size, video.size),
            flow=None if stored[0].flow is None else shard.stack(stored, "flow"),
            boxes=pad_tracks(found.boxes[:, chosen], self.objects),
            track_ids=[index.track_ids[track] for track in found.tracks[chosen]],
            classes=[index.classes[track] for track in found.tracks[chosen]],
            masks=masks,
            masked=masked,
            masks_follow_tracks=index.masks_follow_tracks,
            object_masks=owned,
            ignored=None if masks is None else shard.stack_ignored(stored, video.size),
            labelled=index.labelled[window],
        )

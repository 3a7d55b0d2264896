"""A video's boxes and masks together, by frame."""

from collections.abc import Sequence

import numpy as np

from savipp_core import boxes
from savipp_core.annotations.labels import VideoLabels
from savipp_pipelines.prepare.source import Label
from savipp_pipelines.prepare.sources.masks import FrameMasks, ListedMasks, MaskFiles, present_ids

_NO_CLASS = "object"


class VideoTruth:
    """Boxes come from the labels, or else follow from the masks."""

    def __init__(self, labels: VideoLabels, masks: ListedMasks | MaskFiles) -> None:
        self._labels, self._masks = labels, masks

    def is_labelled(self, frame: int) -> bool:
        return self._labels.is_labelled(frame) if self._labels.frames else self.has_mask(frame)

    def has_mask(self, frame: int) -> bool:
        return self._masks.has(frame)

    def read(self, frame: int) -> tuple[FrameMasks, list[Label] | None]:
        """Where there is a mask, its ignored pixels take the place of the labels' own."""
        if self.has_mask(frame):
            masks = self._masks.read(frame)
        else:
            masks = FrameMasks(ignored=self._labels.ignored(frame))
        if not self.is_labelled(frame):
            return masks, None
        if masks.ids is None or self._labels.frames:
            return masks, self._listed(frame, masks)
        present = sorted(present_ids(masks.ids))
        return masks, [
            Label(str(value), self._masks.classes.get(value, _NO_CLASS), box, value)
            for value, box in zip(present, boxes.extents(masks.ids, present), strict=True)
        ]

    def mask_ids(self, tracks: Sequence[int], masks: FrameMasks) -> list[int | None]:
        """Returns each track's value in a frame's masks, or None if that is unknown."""
        return list(map(self._masks.values.get, tracks))

    def _listed(self, frame: int, masks: FrameMasks) -> list[Label]:
        listed = self._labels.in_frame(frame)
        tracks = [-1 if each.track is None else each.track for each in listed]
        corners = boxes.from_pixels(
            np.reshape([a.corners for a in listed], (-1, 4)), self._labels.size
        )
        return [
            Label(str(track), self._labels.classes.get(track) or _NO_CLASS, box, mask_id)
            for track, box, mask_id in zip(
                tracks, corners, self.mask_ids(tracks, masks), strict=True
            )
        ]

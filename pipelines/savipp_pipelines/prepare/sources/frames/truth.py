"""The labels and masks of one of a user's videos, by each frame's place in it."""

from collections.abc import Mapping, Sequence

import numpy as np

from savipp_core import boxes
from savipp_core.annotations.reading import read_labels
from savipp_core.annotations.records import Footage, mask_values
from savipp_pipelines.prepare.source import Label
from savipp_pipelines.prepare.sources.masks import FrameMasks, MaskFiles

_NO_CLASS = "object"


class VideoTruth:
    """Boxes come from the labels, or else follow from the masks. So do masks, from PNG files."""

    def __init__(self, labels: Sequence[str], masks: Mapping[int, str], footage: Footage) -> None:
        self._labels = read_labels(labels, footage)
        self._values = mask_values(list(self._labels.classes)) if self._labels.has_masks else {}
        self._pictures = MaskFiles({} if self._values else masks, footage.size)

    def is_labelled(self, frame: int) -> bool:
        return self._labels.is_labelled(frame) if self._labels.frames else self.has_mask(frame)

    def has_mask(self, frame: int) -> bool:
        return self._labels.is_labelled(frame) if self._values else self._pictures.has(frame)

    def read(self, frame: int) -> tuple[FrameMasks, list[Label] | None]:
        masks = FrameMasks(ignored=self._labels.ignored(frame))
        if self._pictures.has(frame):
            masks = self._pictures.read(frame)
        elif self.has_mask(frame):
            masks = masks._replace(ids=self._labels.mask(frame, self._values))
        if not self.is_labelled(frame):
            return masks, None
        if masks.ids is None or self._labels.frames:
            return masks, self._listed(frame)
        present = np.unique(masks.ids[masks.ids > 0]).tolist()
        return masks, [
            Label(str(value), self._pictures.category(value) or _NO_CLASS, box, value)
            for value, box in zip(present, boxes.extents(masks.ids, present), strict=True)
        ]

    def _listed(self, frame: int) -> list[Label]:
        return [
            Label(
                str(track),
                self._labels.classes[track] or _NO_CLASS,
                boxes.from_pixels(np.array(corners), self._labels.size),
                self._values.get(track),
            )
            for _, track, corners, *_ in self._labels.in_frame(frame)
            if track is not None
        ]

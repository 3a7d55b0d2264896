"""A video's objects by frame, and which of its frames were labelled at all."""

import bisect
import itertools
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from jaxtyping import Bool, Int32

from savipp_core import boxes
from savipp_core.annotations.records import Annotation, decode_mask
from savipp_core.errors import SavippError
from savipp_core.images import Size, resize_labels

_AT_EDGE = 0.02  # of the frame


class VideoLabels:
    """The annotations of one video, in the pixels of frames of `size`.

    `frames` are those that were labelled, where the format lists them. `class_numbers` are the
    file's own numbers for its classes.
    """

    def __init__(
        self,
        annotations: Iterable[Annotation],
        size: Size,
        frames: Collection[int] | None = None,
        class_numbers: Mapping[str, int] = {},
    ) -> None:
        self.size, self.class_numbers = size, class_numbers
        self.objects: dict[int, list[Annotation]] = defaultdict(list)
        self._regions: dict[int, list[Annotation]] = defaultdict(list)
        self.classes: dict[int, str] = {}  # by track: the first that it is given
        for each in annotations:
            (self._regions if each.is_ignored else self.objects)[each.frame].append(each)
            if not each.is_ignored and each.track is not None:
                self.classes[each.track] = self.classes.get(each.track) or each.category
        self._stated = None if are_key_frames(self.objects, frames or ()) else frames
        self.frames = sorted({*self.objects, *self._regions, *(self._stated or ())})
        self.step = usual_gap(self.frames)
        self.has_masks = any(each.mask for found in self.objects.values() for each in found)

    def in_frame(self, frame: int) -> Sequence[Annotation]:
        return self.objects.get(frame, ())

    def is_labelled(self, frame: int) -> bool:
        """Says whether a frame's objects are all listed. One with no line may be empty, or skipped.

        It was skipped if the file has only key frames; if it lies beyond the first or last line,
        and the objects there are not at the frame's edge; or if several objects would be hidden
        in it at once, and then come back.
        """
        place = bisect.bisect_left(self.frames, frame)
        if self.frames[place : place + 1] == [frame]:
            return True
        if self._stated is not None or self.step != 1:
            return False
        around = [self.in_frame(each) for each in self.frames[max(place - 1, 0) : place + 1]]
        if len(around) == 2:
            return len({each.track for each in around[0]} & {each.track for each in around[1]}) < 2
        found = boxes.from_pixels(np.reshape([a.corners for a in around[0]], (-1, 4)), self.size)
        return bool((np.minimum(found, 1 - found).min(axis=1) < _AT_EDGE).all())

    def mask(self, frame: int, values: Mapping[int, int]) -> Int32[np.ndarray, "height width"]:
        """Returns the frame's masks, each filled with the value of its track."""
        ids = np.zeros(self.size, np.int32, order="F")  # as the run lengths are
        for each in self.in_frame(frame):
            if each.mask and each.track is not None:
                ids[self._pixels(each)] = values[each.track]
        return np.ascontiguousarray(ids)

    def ignored(self, frame: int) -> Bool[np.ndarray, "height width"] | None:
        """Returns the pixels that are not to be scored, if there are any.

        Beside masks, an object that has only a box is among them, since its pixels are unknown.
        """
        regions = list(self._regions.get(frame, ()))
        regions += [each for each in self.in_frame(frame) if self.has_masks and not each.mask]
        if not regions:
            return None
        drawn = np.reshape([each.corners for each in regions if not each.mask], (1, -1, 4))
        ignored = boxes.paint(boxes.from_pixels(drawn, self.size), self.size)[0] > 0
        for each in regions:
            if each.mask:
                ignored |= self._pixels(each)
        return ignored

    def _pixels(self, annotation: Annotation) -> Bool[np.ndarray, "height width"]:
        inside = annotation.mask and decode_mask(annotation.mask)
        if not isinstance(inside, np.ndarray):
            raise SavippError(f"a mask of frame {annotation.frame} is damaged")
        return inside if inside.shape == self.size else resize_labels(inside, self.size)


def are_key_frames(filled: Collection[int], listed: Collection[int]) -> bool:
    """Says whether objects flicker among the listed frames, whose empty ones are then placeholders.

    Tools export an entry or a blank mask for every frame, whether or not anyone labelled it.
    """
    return len(filled) > 2 and usual_gap(sorted(filled)) > usual_gap(sorted(listed)) > 0


def usual_gap(frames: Sequence[int]) -> int:
    """Returns how many frames apart the labels usually are, or 0 if there are not two."""
    return statistics.median_low([b - a for a, b in itertools.pairwise(frames)] or [0])

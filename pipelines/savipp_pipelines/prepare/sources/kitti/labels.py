"""KITTI's tracked boxes, and the instance masks of MOTS."""

from collections.abc import Callable, Sequence

import numpy as np

from savipp_core import boxes
from savipp_core.annotations import benchmarks
from savipp_core.annotations.labels import VideoLabels
from savipp_core.annotations.records import IDS_A_CLASS, Footage, Listing
from savipp_core.annotations.table import Rows, read_text, words_by_line
from savipp_core.errors import SavippError
from savipp_core.images import Size
from savipp_pipelines.prepare.source import Label
from savipp_pipelines.prepare.sources.kitti.layout import by_number
from savipp_pipelines.prepare.sources.masks import FrameMasks, MaskFiles

_CLASSES = {
    **dict.fromkeys(("Car", "Van", "Truck", "Tram"), "vehicle"),
    **dict.fromkeys(("Pedestrian", "Person", "Person_sitting"), "pedestrian"),
    "Cyclist": "cyclist",
}


class KittiTruth:
    """A sequence's boxes, and its masks from one text file or a PNG a frame, by frame number."""

    def __init__(self, labels: Sequence[str], masks: Sequence[str], size: Size) -> None:
        footage, texts = Footage((), size), [path for path in masks if path.endswith(".txt")]
        self._boxes = _read(labels, benchmarks.read_kitti, size)
        self._masks = _read(texts, lambda lines: benchmarks.read_mots(lines, "", footage), size)
        self._pictures = MaskFiles({} if texts else by_number(masks), size)

    def is_labelled(self, frame: int) -> bool:
        return self._boxes.is_labelled(frame)

    def has_mask(self, frame: int) -> bool:
        return self._masks.is_labelled(frame) or self._pictures.has(frame)

    def masks(self, frame: int) -> FrameMasks:
        """The ids are MOTS's own. Its ignore regions take the place of `DontCare`."""
        if self._pictures.has(frame):
            return self._pictures.read(frame)
        if not self.has_mask(frame):
            return FrameMasks(ignored=self._boxes.ignored(frame))
        ids = self._masks.mask(frame, {track: track for track in self._masks.classes})
        return FrameMasks(ids, self._masks.ignored(frame))

    def labels(self, frame: int, masks: FrameMasks) -> list[Label] | None:
        if not self.is_labelled(frame):
            return None
        ids = [] if masks.ids is None else np.unique(masks.ids[masks.ids > 0]).tolist()
        owned = {instance % IDS_A_CLASS: instance for instance in ids}
        return [
            Label(
                str(each.track),
                _CLASSES.get(each.category, "unknown"),
                boxes.from_pixels(np.array(each.corners), self._boxes.size),
                owned.get(each.track, 0),
            )
            for each in self._boxes.in_frame(frame)
        ]


def _read(paths: Sequence[str], parse: Callable[[Rows], Listing], size: Size) -> VideoLabels:
    try:
        listings = [parse(words_by_line(read_text(path))) for path in paths]
    except SavippError as error:
        raise SavippError(f"{paths[0]}, {error}") from None
    return VideoLabels((each for listing in listings for each in listing.annotations), size)

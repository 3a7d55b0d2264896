"""KITTI's tracked boxes, and the instance masks of MOTS."""

from collections.abc import Callable, Sequence

from savipp_core.annotations import benchmarks
from savipp_core.annotations.labels import VideoLabels
from savipp_core.annotations.records import IDS_A_CLASS, Annotation, Footage, Listing
from savipp_core.annotations.table import Rows, read_text, words_by_line
from savipp_core.errors import SavippError
from savipp_core.images import Size
from savipp_pipelines.prepare.sources.kitti.layout import by_number
from savipp_pipelines.prepare.sources.masks import FrameMasks, ListedMasks, MaskFiles, present_ids
from savipp_pipelines.prepare.sources.truth import VideoTruth

_CLASSES = {
    **dict.fromkeys(("Car", "Van", "Truck", "Tram"), "vehicle"),
    **dict.fromkeys(("Pedestrian", "Person", "Person_sitting"), "pedestrian"),
    "Cyclist": "cyclist",
}


class KittiTruth(VideoTruth):
    """A sequence's boxes, and its masks from one text file or a PNG a frame, by frame number."""

    def __init__(self, labels: Sequence[str], masks: Sequence[str], size: Size) -> None:
        listed = [each for path in labels for each in _read(path, benchmarks.read_kitti)]
        named = (each._replace(category=_CLASSES.get(each.category, "unknown")) for each in listed)
        is_text = masks and masks[0].endswith(".txt")
        drawn = (
            ListedMasks(read_mots(masks[0], size)) if is_text else MaskFiles(by_number(masks), size)
        )
        super().__init__(VideoLabels(named, size), drawn)

    def mask_ids(self, tracks: Sequence[int], masks: FrameMasks) -> list[int | None]:
        """Returns MOTS's own ids, and 0 for a track that has no mask in this frame."""
        present = [] if masks.ids is None else sorted(present_ids(masks.ids))
        owned = {instance % IDS_A_CLASS: instance for instance in present}
        return [owned.get(track, 0) for track in tracks]


def read_mots(path: str, size: Size) -> VideoLabels:
    footage = Footage((), size)
    return VideoLabels(_read(path, lambda lines: benchmarks.read_mots(lines, "", footage)), size)


def _read(path: str, parse: Callable[[Rows], Listing]) -> Sequence[Annotation]:
    try:
        return parse(words_by_line(read_text(path))).annotations
    except SavippError as error:
        raise SavippError(f"{path}, {error}") from None

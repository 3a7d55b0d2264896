"""Class maps as PNG files: the known class sets, and reading a map strictly."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import PIL.Image
from jaxtyping import UInt8

from savipp_core.annotations.records import MOTS_CLASSES
from savipp_core.errors import SavippError, some_of
from savipp_core.frame_files import FrameSequence, find_sequences
from savipp_core.shard import IGNORED

_CITYSCAPES = (
    *("road", "sidewalk", "building", "wall", "fence", "pole", "traffic light", "traffic sign"),
    *("vegetation", "terrain", "sky", "person", "rider", "car", "truck", "bus", "train"),
    *("motorcycle", "bicycle"),
)
_CAMVID = (
    *("sky", "building", "pole", "road", "pavement", "tree", "sign", "fence", "car"),
    *("pedestrian", "bicyclist"),
)
_WAYMO = (
    *("ego vehicle", "car", "truck", "bus", "other large vehicle", "bicycle", "motorcycle"),
    *("trailer", "pedestrian", "cyclist", "motorcyclist", "bird", "ground animal", "cone", "pole"),
    *("pedestrian object", "sign", "traffic light", "building", "road", "lane marker"),
    *("road marker", "sidewalk", "vegetation", "sky", "ground", "dynamic", "static"),
)
_UNKNOWN = 254
_LONGEST_STEP = 30
_CITYSCAPES_KINDS = ("labelTrainIds", "labelIds", "instanceIds", "instanceTrainIds", "color")


@dataclass(frozen=True)
class ClassSet:
    names: tuple[str, ...]
    ids: tuple[int, ...]  # each class's value in the files
    ignored: tuple[int, ...]  # values that stand for no class; the first is the one we write
    fps: float = 10
    numbers_a_frame: int | None = None  # by how much its files' numbers rise at that rate
    file_kind: str | None = None  # which of Cityscapes' files hold these ids

    def find_maps(self, paths: Iterable[str]) -> list[FrameSequence]:
        others = [kind for kind in _CITYSCAPES_KINDS if self.file_kind not in (None, kind)]
        endings = tuple(f"_{kind}.png" for kind in others)
        return find_sequences((path for path in paths if not path.endswith(endings)), (".png",))

    def times(self, step: Fraction) -> bool:
        """Says whether numbers that rise by `step` are the dataset's own, and so tell the time."""
        native = self.numbers_a_frame
        return native is not None and step % native == 0 and step <= _LONGEST_STEP

    def fps_at(self, step: Fraction) -> float:
        native = self.numbers_a_frame or step
        return float(self.fps * native / step) if self.times(step) else self.fps

    def to_classes(self, values: np.ndarray, origin: str) -> UInt8[np.ndarray, "height width"]:
        table = np.full(max(256, int(values.max()) + 1), _UNKNOWN, np.uint8)
        table[list(self.ids)] = range(len(self.ids))
        table[list(self.ignored)] = IGNORED
        classes = table[values]
        if unknown := np.unique(values[classes == _UNKNOWN]).tolist():
            raise SavippError(
                f"{origin} has the unknown id {some_of(map(str, unknown))}. "
                "Check that --classes names the right class set."
            )
        return classes

    def to_values(self, classes: UInt8[np.ndarray, "height width"]) -> np.ndarray:
        table = np.full(256, self.ignored[0], np.uint8)
        table[: len(self.ids)] = self.ids
        return table[classes]


_LABEL_IDS = (7, 8, 11, 12, 13, 17, *range(19, 29), 31, 32, 33)
_VOID_IDS = (*(i for i in range(34) if i not in _LABEL_IDS), 255)
CLASS_SETS = {
    "cityscapes": ClassSet(_CITYSCAPES, tuple(range(19)), (255,), 17, 1, "labelTrainIds"),
    "cityscapes_ids": ClassSet(_CITYSCAPES, _LABEL_IDS, _VOID_IDS, 17, 1, "labelIds"),
    "bdd100k": ClassSet(_CITYSCAPES, tuple(range(19)), (255,), 5, 1),
    "camvid": ClassSet(_CAMVID, tuple(range(11)), (11, 255), 15, 2),
    "mots": ClassSet(("background", *MOTS_CLASSES.values()), (0, *MOTS_CLASSES), (255,)),
    "waymo": ClassSet(_WAYMO, tuple(range(1, 29)), (0,)),
}


def class_set(name: str) -> ClassSet:
    """Returns a known set, or for a number N the classes 0 to N - 1, with 255 ignored."""
    if name.isdecimal() and 1 < int(name) <= _UNKNOWN:
        ids = tuple(range(int(name)))
        return ClassSet(tuple(f"class {i}" for i in ids), ids, (255,))
    if name not in CLASS_SETS:
        raise SavippError(
            f"Unknown class set '{name}'. Choose from {', '.join(CLASS_SETS)}, "
            f"or give the number of classes, from 2 to {_UNKNOWN}."
        )
    return CLASS_SETS[name]


def read_class_map(data: bytes, classes: ClassSet, origin: str) -> UInt8[np.ndarray, "h w"]:
    """A palette PNG is read by index, never by colour."""
    try:
        with PIL.Image.open(io.BytesIO(data), formats=["PNG"]) as image:
            values = np.asarray(image)
    except (OSError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        raise SavippError(f"{origin} is not a readable PNG: {error}") from None
    if values.ndim > 2:
        raise SavippError(f"{origin} is a colour image. A class map has one channel of ids.")
    if classes.file_kind == "labelIds" and "labelIds" not in origin and _are_train_ids(values):
        raise SavippError(
            f"{origin} holds train ids, from 0 to 18, and not label ids. Pass --classes cityscapes."
        )
    return classes.to_classes(values.astype(np.uint16), origin)


def _are_train_ids(values: np.ndarray) -> bool:
    """As label ids, they would be a street with no car, tree or sky, whose road is unlabelled."""
    present = set(np.unique(values).tolist())
    in_range = len(present) > 1 and present <= {*range(len(_CITYSCAPES)), IGNORED}
    return in_range and (IGNORED in present or bool(np.mean(values == 0) > 0.05))

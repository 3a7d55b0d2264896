"""KITTI's tracked boxes, and the instance masks of MOTS."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pycocotools.mask
from jaxtyping import Integer, UInt16

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.images import Size, resize_instances
from savipp_pipelines.prepare.decoding import decode_png
from savipp_pipelines.prepare.sources.kitti.layout import by_number
from savipp_pipelines.prepare.sources.text import fields_by_line

_CLASSES = {
    **dict.fromkeys(("Car", "Van", "Truck", "Tram"), "vehicle"),
    **dict.fromkeys(("Pedestrian", "Person", "Person_sitting"), "pedestrian"),
    "Cyclist": "cyclist",
}
_IDS_A_CLASS = 1000
_IGNORED_REGION = 10_000


def read_labels(path: str) -> dict[int, list[tuple[str, str, np.ndarray]]]:
    """Returns each frame's tracks, with their class, and their left, top, right and bottom."""
    labels = defaultdict(list)
    for number, fields in fields_by_line(path):
        try:
            frame, track, corners = int(fields[0]), int(fields[1]), np.array(fields[6:10], float)
            valid = len(fields) >= 17 and np.isfinite(corners).all()
        except (ValueError, IndexError):
            valid = False
        if not valid:
            raise SavippError(f"{path}, line {number}: not a KITTI tracking label of 17 fields")
        if fields[2] != "DontCare":
            labels[frame].append((str(track), _CLASSES.get(fields[2], "unknown"), corners))
    return labels


class MotsMasks:
    """A sequence's masks, from one text file of run lengths or from a PNG for each frame."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._text = next((path for path in paths if path.endswith(".txt")), None)
        self._pictures = {} if self._text else by_number(paths)
        self._encoded: dict[int, dict[int, dict]] = defaultdict(dict)
        for line, fields in fields_by_line(self._text) if self._text else ():
            if len(fields) != 6 or not all(map(str.isdecimal, fields[:5])):
                raise SavippError(f"{self._text}, line {line}: not a MOTS mask of 6 fields")
            frame, instance, _, height, width = map(int, fields[:5])
            self._encoded[frame][instance] = {"size": (height, width), "counts": fields[5].encode()}

    def has(self, frame: int) -> bool:
        """In the text form, a frame with no line has nothing in it."""
        return self._text is not None or frame in self._pictures

    def read(self, frame: int, camera_size: Size, size: Size) -> UInt16[np.ndarray, "height width"]:
        """Returns the mask with MOTS's own ids."""
        ids = self._whole(frame, camera_size)
        return resize_instances(ids * (ids < _IGNORED_REGION), size)

    def _whole(self, frame: int, size: Size) -> Integer[np.ndarray, "height width"]:
        misfit = f"{self._text or self._pictures[frame]}: a mask of frame {frame} is damaged, "
        misfit += "or differs in size from its image"
        if frame in self._pictures:
            ids = decode_png(storage.read_bytes(self._pictures[frame]))
            if ids.shape != size:
                raise SavippError(misfit)
            return ids
        ids = np.zeros(size, np.uint16, order="F")  # as the run lengths are
        for instance, encoded in self._encoded[frame].items():
            try:
                inside = pycocotools.mask.decode(encoded) if encoded["size"] == size else None
            except ValueError:
                inside = None
            # Run lengths that stop short decode without complaint.
            if inside is None or pycocotools.mask.encode(inside)["counts"] != encoded["counts"]:
                raise SavippError(misfit)
            ids[inside.view(bool)] = min(instance, _IGNORED_REGION)
        return np.ascontiguousarray(ids)


def mask_ids(mask: UInt16[np.ndarray, "height width"] | None) -> dict[str, int]:
    """Returns each track's mask id.

    An instance's id is its class in thousands, plus its track's number.
    """
    ids = [] if mask is None else np.unique(mask[mask > 0]).tolist()
    return {str(instance % _IDS_A_CLASS): instance for instance in ids}

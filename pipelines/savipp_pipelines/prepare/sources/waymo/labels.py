"""Camera boxes and panoptic masks, which v1 and v2 define alike."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import UInt8, UInt16

from savipp_core import boxes
from savipp_core.errors import SavippError
from savipp_core.images import Size, resize_labels
from savipp_core.label_maps import CLASS_SETS
from savipp_pipelines.formats import waymo_pb2
from savipp_pipelines.formats.waymo_sensors import CLASSES
from savipp_pipelines.prepare.decoding import decode_png
from savipp_pipelines.prepare.source import Label


def box_labels(labels: Iterable[waymo_pb2.Label], camera_size: Size) -> list[Label]:
    listed = list(labels)
    # `length` is the horizontal extent, and `width` the vertical one.
    rows = [(b.center_x, b.center_y, b.length, b.width) for b in (label.box for label in listed)]
    centres, sides = np.hsplit(np.reshape(rows, (-1, 4)), 2)
    corners = boxes.from_pixels(np.hstack([centres - sides / 2, centres + sides / 2]), camera_size)
    return [
        Label(label.id, CLASSES.get(label.type, "unknown"), box)
        for label, box in zip(listed, corners, strict=True)
    ]


class PanopticReader:
    """Gives each object of a segment one id, whatever it is called in each image."""

    def __init__(self, size: Size) -> None:
        self._size = size
        self._ids: dict[tuple[object, ...], int] = {}
        self._images = 0

    def read(
        self, label: waymo_pb2.Segmentation
    ) -> tuple[UInt16[np.ndarray, "h w"] | None, UInt8[np.ndarray, "h w"] | None]:
        """Returns the object mask and the class map, if the image has them."""
        divisor = label.panoptic_label_divisor
        if not divisor:
            return None, None
        self._images += 1
        panoptic = resize_labels(decode_png(label.panoptic_label), self._size).astype(np.int64)
        mappings = label.instance_id_to_global_id_mapping
        tracked = {m.local_instance_id: m.global_instance_id for m in mappings if m.is_tracked}
        values, positions = np.unique(panoptic, return_inverse=True)
        ids = np.zeros(len(values), np.uint16)
        for position, value in enumerate(values.tolist()):
            category, local = divmod(value, divisor)
            if not local:
                continue
            # One local id can span two classes, and an untracked id lasts for one image only.
            owner = (
                (label.sequence_id, tracked[local]) if local in tracked else (self._images, local)
            )
            number = self._ids.setdefault((category, *owner), len(self._ids) + 1)
            if number > np.iinfo(np.uint16).max:
                raise SavippError("the panoptic masks hold more than 65,535 objects")
            ids[position] = number
        return ids[positions], CLASS_SETS["waymo"].to_classes(panoptic // divisor, "a mask")

"""Instance masks as PNG files, as DAVIS has them, and the boxes that follow from them."""

import functools
from collections.abc import Mapping

import numpy as np
from jaxtyping import Integer, UInt16

from savipp_core import boxes, storage
from savipp_core.errors import SavippError
from savipp_core.images import Size, resize_instances
from savipp_pipelines.prepare.decoding import decode_png
from savipp_pipelines.prepare.source import Label

_WHITE = 255
_MOST_LEVELS, _LIGHT = 8, 200


class MaskFiles:
    """A value is an object's id, and 255 is void, unless it is the only one that the video has."""

    def __init__(self, paths: Mapping[int, str]) -> None:
        self._paths = paths

    def has(self, frame: int) -> bool:
        return frame in self._paths

    def read(
        self, frame: int, camera_size: Size, size: Size
    ) -> tuple[UInt16[np.ndarray, "height width"] | None, list[Label] | None]:
        if not self.has(frame):
            return None, None
        path = self._paths[frame]
        ids = _values(path)
        if ids.shape != camera_size:
            raise SavippError(f"{path} is {ids.shape}, and its frame is {camera_size}")
        if ids.dtype == np.uint8 and ids.max() == _WHITE:
            if _has_soft_edges(ids):
                raise SavippError(
                    f"{path} has soft edges, as a resized or lossy mask does. Each value is taken "
                    "for an object, so threshold it first."
                )
            ids = np.where(ids == _WHITE, self._is_black_and_white, ids)
        present = np.unique(ids[ids > 0]).tolist()
        extents = zip(present, boxes.extents(ids, present), strict=True)
        labels = [Label(str(number), "object", box, number) for number, box in extents]
        return resize_instances(ids, size), labels

    @functools.cached_property
    def _is_black_and_white(self) -> bool:
        every = map(_values, self._paths.values())
        return not any(((values > 0) & (values != _WHITE)).any() for values in every)


def _values(path: str) -> Integer[np.ndarray, "height width"]:
    """A palette PNG is read by index."""
    try:
        values = decode_png(storage.read_bytes(path))
    except SavippError as error:
        raise SavippError(f"{path}: {error}") from None
    if values.ndim == 3:
        if values.shape[2] > 2 and (values[..., :3] != values[..., :1]).any():
            raise SavippError(f"{path} is a colour image. A mask has a palette, or grey values.")
        # Some tools paint an object opaque, on a clear background.
        is_opaque = values[..., -1] > 0 if values.shape[2] % 2 == 0 else True
        values = values[..., 0] * is_opaque
    return values.astype(np.uint8) if values.dtype == bool else values


def _has_soft_edges(ids: Integer[np.ndarray, "height width"]) -> bool:
    """Looks for many greys that reach nearly to white.

    Ids are given out from 1, and seldom get there.
    """
    greys = np.flatnonzero(np.bincount(ids.ravel())[1:_WHITE]) + 1
    return len(greys) > _MOST_LEVELS and greys[-1] > _LIGHT

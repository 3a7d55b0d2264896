"""Depth as 16-bit PNG files, in which 0 is no measurement."""

import numpy as np

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.images import has_same_shape
from savipp_core.points import Points, rasterise
from savipp_pipelines.prepare.decoding import decode_png


def read_depth(
    path: str, scale: float, camera_size: tuple[int, int], size: tuple[int, int]
) -> Points:
    """Reads depth as points, so that holes are never blended in.

    There is one at most for a stored pixel.
    """
    try:
        values = decode_png(storage.read_bytes(path))
    except SavippError as error:
        raise SavippError(f"{path}: {error}") from None
    if values.ndim != 2 or values.dtype != np.uint16:
        raise SavippError(f"{path} is no 16-bit grey PNG. Is it a picture of depth, for viewing?")
    height, width = values.shape
    if not has_same_shape(values.shape, camera_size):
        raise SavippError(f"{path} is {values.shape}, and its frame is {camera_size}")
    rows, columns = np.nonzero(values)
    measured = Points.in_view(rows, columns, values[rows, columns] / scale, (height, width))
    nearest = rasterise(measured, (height, width), size)
    cells = np.argwhere(nearest)
    centres = np.floor((cells + 0.5) / size * camera_size).T
    return Points.in_view(centres[0], centres[1], nearest[nearest > 0], camera_size)

"""LiDAR scans as files of bare float32 values, which do not say how many a point has."""

import math

import numpy as np
from jaxtyping import Float32

from savipp_core import storage
from savipp_core.errors import SavippError

_COLUMNS = range(3, 9)  # KITTI has 4; converters from nuScenes write 5, and from Waymo 6
_WHOLE_ROWS = math.lcm(*_COLUMNS)  # values that make whole points at each of those widths
_BLOCKS = 16  # of that many values, that are looked at
_CLEAR_PATTERN = 0.05  # the share of the values' variance that their column must explain
_FARTHEST_M = 1e4


def read_scan(path: str | None) -> Float32[np.ndarray, "points 4"]:
    """Returns x, y, z and a fourth value that means nothing."""
    data = storage.read_bytes(path) if path else b""
    values = np.frombuffer(data, "<f4", len(data) // 4)
    columns = _columns(values)
    if len(data) % (4 * columns):
        raise SavippError(f"{path} is truncated at offset {len(data) - len(data) % (4 * columns)}")
    scan = values.reshape(-1, columns)
    if np.count_nonzero(np.abs(scan[:_WHOLE_ROWS, :3]) > _FARTHEST_M) > _WHOLE_ROWS / 100:
        raise SavippError(f"{path} is no scan of float32 values in metres. Is it float64?")
    return scan if columns == 4 else np.pad(scan[:, :3], ((0, 0), (0, 1)))


def _columns(values: Float32[np.ndarray, " values"]) -> int:
    """Each column has values of its own kind, and at any other width they would be mixed."""
    blocks = values[: len(values) // _WHOLE_ROWS * _WHOLE_ROWS].reshape(-1, _WHOLE_ROWS)
    sample = blocks[:: max(len(blocks) // _BLOCKS, 1)]
    sizes = np.arcsinh(np.abs(np.where(np.isfinite(sample), sample, 0), dtype=float))
    if not sizes.size:
        return 4
    explained = np.array([sizes.reshape(-1, n).mean(axis=0).var() for n in _COLUMNS])
    if explained.max() <= _CLEAR_PATTERN * sizes.var():
        return 4
    return _COLUMNS[np.argmax(explained > 0.95 * explained.max())]  # its multiples explain as much

"""LiDAR returns as the camera sees them. They stay points until the last moment."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, UInt16

DEPTH_DEFINITION = "metres from the camera centre; the nearest point wins a pixel"
# A depth map comes with no focal length, by which its values could be turned into distances.
DEPTH_MAP_DEFINITION = "metres along the camera's axis; the nearest point wins a pixel"


class Points(NamedTuple):
    """Positions are whole pixels of the camera's own, full-size image."""

    rows: UInt16[np.ndarray, " points"]
    columns: UInt16[np.ndarray, " points"]
    metres: Float32[np.ndarray, " points"]

    @staticmethod
    def in_view(
        rows: np.ndarray, columns: np.ndarray, metres: np.ndarray, size: tuple[int, int]
    ) -> "Points":
        """Returns the returns that have a real depth and fall inside a (height, width) image."""
        keep = (rows >= 0) & (rows < size[0]) & (columns >= 0) & (columns < size[1])
        keep &= np.isfinite(metres) & (metres > 0)
        return Points(
            rows[keep].astype(np.uint16),
            columns[keep].astype(np.uint16),
            metres[keep].astype(np.float32),
        )


class Crop(NamedTuple):
    """A rectangle in the pixels of the stored frame."""

    top: int
    left: int
    height: int
    width: int


def rasterise(
    points: Points, camera_size: tuple[int, int], size: tuple[int, int], crop: Crop | None = None
) -> Float32[np.ndarray, "height width"]:
    """Returns the depth image of a frame stored at `size`, or of a crop enlarged to it."""
    crop = crop or Crop(0, 0, *size)
    rows = _output_pixels(camera_size[0], size[0], crop.top, crop.height).take(points.rows)
    columns = _output_pixels(camera_size[1], size[1], crop.left, crop.width).take(points.columns)
    # One spare row and column collect the points outside the crop.
    nearest = np.full((size[0] + 1, size[1] + 1), np.inf, np.float32)
    np.minimum.at(nearest.ravel(), rows * nearest.shape[1] + columns, points.metres)
    depth = nearest[:-1, :-1]
    return np.where(depth < np.inf, depth, 0)


@functools.lru_cache(maxsize=8)  # the frames of a clip share their crop
def _output_pixels(camera: int, stored: int, start: int, length: int) -> np.ndarray:
    """Returns where each camera pixel's centre lands along one axis, or `stored` if outside."""
    # Whole numbers throughout, so that a centre on a border rounds the same way everywhere.
    doubled_centres = np.arange(1, 2 * camera, 2)
    pixels = (doubled_centres * stored - 2 * camera * start) * stored // (2 * camera * length)
    return np.where((pixels >= 0) & (pixels < stored), pixels, stored)

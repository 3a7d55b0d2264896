"""From KITTI's LiDAR scans to the pixels of a camera."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float32, Float64, Int64

from savipp_core.annotations.table import read_text, words_by_line
from savipp_core.errors import SavippError
from savipp_core.points import Points
from savipp_pipelines.prepare.sources.kitti.scans import read_scan

# Tracking and raw files have different names for the same matrices.
_ALIASES = {"R0_rect": "R_rect", "R_rect_00": "R_rect", "Tr_velo_to_cam": "Tr_velo_cam"}
_ALIASES |= {"P_rect_02": "P2", "P_rect_03": "P3"}
# A tracking file gives no image size, but each of KITTI's recording days has its own focal length.
_SIZE_BY_FOCAL_LENGTH = {
    721.5377: (375, 1242),
    707.0493: (370, 1224),
    718.3351: (374, 1238),
    707.0912: (370, 1226),
    718.856: (376, 1241),
}
_OFF_CENTRE = 0.15  # of the image: how far another rig's principal point may plausibly be


class Calibration(NamedTuple):
    projection: Float64[np.ndarray, "3 4"]  # from a scan's points to homogeneous pixels
    principal_point: Float64[np.ndarray, "2"]  # row, column
    size: tuple[int, ...] | None

    def check_size(self, size: tuple[int, int], path: str) -> None:
        centred = (np.abs(self.principal_point / size - 0.5) < _OFF_CENTRE).all()
        if not (size == self.size if self.size else centred):
            expected = "{}x{}".format(*(self.size or np.rint(2 * self.principal_point).astype(int)))
            raise SavippError(
                f"{path} is {size[0]}x{size[1]}, and its calibration is for a size of {expected}. "
                "Use the rectified images as KITTI ships them, neither resized nor cropped."
            )

    def project(self, path: str | None, size: tuple[int, int]) -> Points:
        scan = read_scan(path)
        x, y, z = scan.take(self._near_the_view(scan, size), axis=0).T[:3].astype(float, order="C")
        across, down, ahead = (a * x + b * y + c * z + d for a, b, c, d in self.projection)
        ahead[ahead <= 0] = np.nan
        from_x, from_y, from_z = np.linalg.solve(self.projection[:, :3], -self.projection[:, 3])
        metres = np.sqrt((x - from_x) ** 2 + (y - from_y) ** 2 + (z - from_z) ** 2)
        return Points.in_view(np.floor(down / ahead), np.floor(across / ahead), metres, size)

    def _near_the_view(
        self, scan: Float32[np.ndarray, "points 4"], size: tuple[int, int]
    ) -> Int64[np.ndarray, " near"]:
        """A camera sees a sixth of a scan. The rest is dropped in float32, with a margin."""
        across, down, ahead = np.insert(self.projection, 3, 0, axis=1)  # 0 for the reflectance
        sides = np.array([across, down, size[1] * ahead - across, size[0] * ahead - down])
        is_beyond = cv2.transform(scan[None], sides) < -1 if len(scan) else scan < 0
        return np.flatnonzero(is_beyond.view(np.uint32) == 0)  # on none of the four sides


def read_calibration(paths: Sequence[str], camera: int) -> Calibration:
    entries = {}
    for path in paths:
        for key, *values in words_by_line(read_text(path)).values():
            name = key.removesuffix(":")
            entries[_ALIASES.get(name, name)] = values

    def matrix(name: str, *shape: int) -> np.ndarray:
        try:
            return np.array(entries[name], float).reshape(shape)
        except (KeyError, ValueError):
            raise SavippError(f"{' and '.join(paths)}: no valid matrix {name}") from None

    if "R" in entries:
        to_camera = np.hstack([matrix("R", 3, 3), matrix("T", 3, 1)])
    else:
        to_camera = matrix("Tr_velo_cam", 3, 4)
    rectified = np.vstack([matrix("R_rect", 3, 3) @ to_camera, [0, 0, 0, 1]])
    intrinsic = matrix(f"P{camera}", 3, 4)
    size: tuple[int, ...] | None = _SIZE_BY_FOCAL_LENGTH.get(round(float(intrinsic[0, 0]), 4))
    if (stated := f"S_rect_0{camera}") in entries:
        size = tuple(int(side) for side in reversed(matrix(stated, 2)))
    return Calibration(intrinsic @ rectified, intrinsic[[1, 0], 2], size)

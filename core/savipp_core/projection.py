"""From a point cloud and 3D boxes to the points and boxes of one camera's image."""

import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from savipp_core import boxes
from savipp_core.points import Points

_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_EDGES = np.argwhere(np.abs(_CORNERS[:, None] - _CORNERS).sum(axis=-1) == 1)
_NEAREST = 0.1  # metres ahead of the camera, where a box is cut


def pose(translation: ArrayLike, quaternion: ArrayLike) -> Float[np.ndarray, "4 4"]:
    """Returns the transform that rotates by a (w, x, y, z) quaternion, and then translates."""
    w, *axis = np.asarray(quaternion) / np.linalg.norm(np.asarray(quaternion))
    turn, matrix = np.cross(np.eye(3), axis), np.eye(4)
    matrix[:3, :3] += 2 * w * turn + 2 * turn @ turn
    matrix[:3, 3] = translation
    return matrix


class PinholeCamera(NamedTuple):
    """A camera with no distortion, whose axes are x to the right, y down and z ahead."""

    intrinsics: Float[np.ndarray, "3 3"]
    pose: Float[np.ndarray, "4 4"]  # from its own frame to the world's
    size: tuple[int, int]  # height, width

    def points(
        self, cloud: Float[np.ndarray, "points 3"], cloud_pose: Float[np.ndarray, "4 4"]
    ) -> Points:
        """Returns the points in view. `cloud_pose` goes from the cloud's frame to the world's."""
        seen = self._seen(cloud, cloud_pose)
        seen = seen[seen[:, 2] > 0]
        columns, rows = np.floor(self._pixels(seen)).T
        return Points.in_view(rows, columns, np.linalg.norm(seen, axis=1), self.size)

    def box(self, sides: ArrayLike, box_pose: Float[np.ndarray, "4 4"]) -> Float[np.ndarray, "4"]:
        """Returns the image box around a cuboid, or zeros if that is out of view.

        `sides` are its lengths along its own axes, and `box_pose` places its centre in the world.
        """
        corners = self._seen(_CORNERS * np.asarray(sides), box_pose)
        is_ahead = corners[:, 2] > _NEAREST
        # An edge that passes the camera is cut there, or its far side would be mirrored.
        ahead, behind = corners[_EDGES[is_ahead[_EDGES[:, 0]] & ~is_ahead[_EDGES[:, 1]]].T]
        share = (ahead[:, 2:] - _NEAREST) / (ahead[:, 2:] - behind[:, 2:])
        pixels = self._pixels(np.vstack([corners[is_ahead], ahead + share * (behind - ahead)]))
        extent = np.hstack([pixels.min(axis=0), pixels.max(axis=0)]) if len(pixels) else np.zeros(4)
        return boxes.from_pixels(extent, self.size)

    def _seen(
        self, points: Float[np.ndarray, "points 3"], placed: Float[np.ndarray, "4 4"]
    ) -> Float[np.ndarray, "points 3"]:
        to_camera = np.linalg.solve(self.pose, placed)
        return points @ to_camera[:3, :3].T + to_camera[:3, 3]

    def _pixels(self, seen: Float[np.ndarray, "points 3"]) -> Float[np.ndarray, "points 2"]:
        return (seen @ np.asarray(self.intrinsics).T)[:, :2] / seen[:, 2:]

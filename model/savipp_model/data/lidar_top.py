"""How high in the frame a dataset's LiDAR reaches."""

import numpy as np

from savipp_core.dataset import Dataset

_VIDEOS = 32  # whose first frames are read
_STRAY = 0.001  # the share of returns that may lie higher, as a bumper laser's few do


def lidar_top(dataset: Dataset) -> float:
    """Returns the share of the frame's height that lies above the returns, or 0 with no LiDAR."""
    heights = []
    for video in dataset[:: -(-len(dataset) // _VIDEOS)]:
        if points := video.read(0, 1)[0].points:
            heights.extend(points.rows / video.index.camera_size[0])
    return round(float(np.quantile(heights, _STRAY)), 3) if heights else 0.0

"""`savipp inspect`: a picture of a dataset's frames with their LiDAR points and boxes."""

import cv2
import numpy as np

from savipp_core import pictures
from savipp_core.dataset import Dataset, Video
from savipp_core.errors import SavippError
from savipp_core.images import Image
from savipp_core.points import rasterise

_COLUMNS, _ROWS, _WIDTH = 3, 4, 576
_FEW_POINTS = 5000  # so few that single pixels would be hard to see


def contact_sheet(dataset: Dataset, name: str | None = None) -> Image:
    """Returns a row of frames for each of the first few videos, or for the one named."""
    videos = [video for video in dataset if name in (None, video.name)][:_ROWS]
    if not videos:
        raise SavippError(f"{dataset.folder} has no video named '{name}'")
    moments = [np.linspace(0, len(video) - 1, _COLUMNS).astype(int) for video in videos]
    return pictures.grid(
        [[_frame(v, t) for t in times] for v, times in zip(videos, moments, strict=True)]
    )


def _frame(video: Video, time: int) -> Image:
    (frame,) = video.read(time, time + 1)
    size = round(_WIDTH * video.size[0] / video.size[1]), _WIDTH
    if frame.image is None:
        assert frame.class_map is not None
        return pictures.enlarge(pictures.class_colours(frame.class_map), size)
    image = pictures.enlarge(frame.image, size)
    if frame.points is not None:
        dots = rasterise(frame.points, video.index.camera_size, size)
        if len(frame.points.metres) < _FEW_POINTS:
            dots = cv2.dilate(dots, np.ones((3, 3)))
        image = pictures.blend(image, pictures.depth_layer(dots))
    elif frame.mask is not None:
        image = pictures.enlarge(
            pictures.blend(frame.image, pictures.mask_layer(frame.mask, 0.3)), size
        )
    return pictures.draw_boxes(image, video.index.boxes_in(time, time + 1, True).boxes[0])

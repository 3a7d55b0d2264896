"""The trackers that learn nothing."""

from collections.abc import Mapping

import cv2
import numpy as np
from jaxtyping import Float, Float32

from savipp_core import boxes as box_math
from savipp_core.images import Grey, Image
from savipp_core.registry import Registry
from savipp_evaluation.scoring.kmeans import KMeans
from savipp_model.data.flow import optical_flow
from savipp_model.interface import FrameTracks, Tracker

Boxes = Float[np.ndarray, "objects 4"]
BoxState = tuple[np.ndarray, Grey | None]  # the boxes, and the frame that they are in

_MARGIN, _SAMPLES = 0.1, 24  # box_flow samples a grid, clear of the background at the edges
_FEWEST_POINTS, _INLIER_PIXELS = 4, 0.5


class BoxCopy(Tracker):
    """Repeats each object's box, and paints it for a mask."""

    def start(self, objects: int = 0) -> BoxState:
        return np.zeros((objects, 4)), None

    def step(
        self, state: BoxState, frame: Image, boxes: Mapping[int, np.ndarray], elapsed: float
    ) -> tuple[FrameTracks, BoxState]:
        (corners, before), grey = state, cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        if before is not None:
            corners = self.moved(corners, before, grey)
        corners = np.pad(corners, ((0, max([len(corners), *boxes]) - len(corners)), (0, 0)))
        for number, box in boxes.items():
            corners[number - 1] = box
        shown = box_math.clip_to_frame(corners)
        objects = frozenset((np.flatnonzero(shown.any(axis=1)) + 1).tolist())
        (masks,) = box_math.paint(shown[None], grey.shape)
        return FrameTracks(masks, objects, shown), (corners, grey)

    def moved(self, corners: Boxes, before: Grey, after: Grey) -> Boxes:
        return corners


class BoxFlow(BoxCopy):
    """Moves and scales each box with the optical flow inside it. It sees only the images."""

    def moved(self, corners: Boxes, before: Grey, after: Grey) -> Boxes:
        flow = optical_flow(before, after)
        return np.reshape([_carried(box, flow) for box in corners], (-1, 4))


def _carried(
    box: Float[np.ndarray, "4"], flow: Float32[np.ndarray, "rows columns 2"]
) -> Float[np.ndarray, "4"]:
    """Moves a box by the similarity that RANSAC fits to the flow of the box's middle."""
    size = np.array(flow.shape[:2])
    low, high = box_math.clip_to_frame(box).reshape(2, 2) * size
    if not (high > low).all():
        return box  # it has left the frame
    shares = np.linspace(_MARGIN, 1 - _MARGIN, _SAMPLES)
    rows, columns = np.meshgrid(*(low + shares[:, None] * (high - low)).T, indexing="ij")
    cells = np.unique(np.stack([rows.ravel(), columns.ravel()], axis=1).astype(int), axis=0)
    points = cells + 0.5
    moved = points + flow[cells[:, 0], cells[:, 1]] * size
    scale, shift = 1.0, np.median(moved - points, axis=0)
    centre = (box[:2] + box[2:]) / 2 * size
    target = centre + shift
    if len(points) >= _FEWEST_POINTS:
        fit, _ = cv2.estimateAffinePartial2D(points, moved, ransacReprojThreshold=_INLIER_PIXELS)
        if fit is not None:
            scale, target = float(np.hypot(*fit[:, 0])), fit[:, :2] @ centre + fit[:, 2]
    half = scale * (box[2:] - box[:2]) / 2
    return np.concatenate([target / size - half, target / size + half])


TRACKERS: Registry[str, Tracker] = {
    "box_copy": BoxCopy(),
    "box_flow": BoxFlow(),
    "kmeans_depth": KMeans(depth=True, flow=False),
    "kmeans_flow": KMeans(depth=False, flow=True),
    "kmeans_flow_depth": KMeans(depth=True, flow=True),
}

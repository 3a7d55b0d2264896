"""A user's function `track(frames, boxes)` as a tracker."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float32, Int32

from savipp_core import boxes
from savipp_core.errors import SavippError
from savipp_core.user_code import UserFunction
from savipp_evaluation.scoring.clips import Clip
from savipp_evaluation.scoring.trackers import Prediction, Tracker

_FAR_OUTSIDE = 3  # in sizes of the frame: boxes that start or mostly lie beyond it are in pixels


def user_tracker(function: UserFunction) -> Tracker:
    track = function.load()

    def predict(clip: Clip) -> Prediction:
        given = np.flatnonzero(boxes.is_present(clip.boxes[0]))
        masks, corners = np.zeros(clip.frames.shape[:3], np.int32), np.zeros_like(clip.boxes)
        if not len(given):
            return Prediction(masks, corners)
        where = f"on {clip.video} from frame {clip.start}"
        with function.blamed(where):  # it gets copies, so it can neither see nor alter the truth
            returned = track(clip.frames.copy(), clip.boxes[0, given])
        try:
            masks, corners[:, given] = _checked(returned, masks.shape, len(given))
        except SavippError as error:
            time, height, width, _ = clip.frames.shape
            raise SavippError(
                f"{function.address} returned {error}, {where}. Expected masks, or (masks, boxes). "
                f"Masks are integers of shape ({time}, {height}, {width}), with 0 for background "
                f"and k for the k-th of the {len(given)} boxes. Boxes have shape "
                f"({time}, {len(given)}, 4), as (ymin, xmin, ymax, xmax) in 0..1, and 0 if absent."
            ) from None
        return Prediction(np.append(0, given + 1)[masks], corners)

    return Tracker(lambda clips: [predict(clip) for clip in clips])


def _checked(
    returned: Any, shape: Sequence[int], objects: int
) -> tuple[Int32[np.ndarray, "time height width"], Float32[np.ndarray, "time objects 4"]]:
    """With no boxes, the masks' extents stand for them."""
    if hasattr(returned, "masks"):  # such as what our own models return
        returned = returned.masks, getattr(returned, "boxes", None)
    # A list of two frames' masks is no pair.
    is_pair = isinstance(returned, tuple | list) and len(returned) == 2
    if not (is_pair and _array(returned[0], "masks").ndim != 2):
        returned = returned, None
    masks = _array(returned[0], "masks")
    if masks.shape != tuple(shape):
        raise SavippError(f"masks of shape {masks.shape}")
    if masks.dtype == bool and objects > 1:
        raise SavippError("boolean masks, which cannot tell the objects apart")
    if masks.dtype.kind == "f" and not np.array_equal(masks, np.rint(masks)):
        raise SavippError("masks that are not whole numbers")
    if masks.min() < 0 or masks.max() > objects:
        raise SavippError(f"masks with values from {masks.min():g} to {masks.max():g}")
    masks = masks.astype(np.int32)
    if returned[1] is None:
        return masks, np.stack([boxes.extents(mask, range(1, objects + 1)) for mask in masks])
    corners = _array(returned[1], "boxes").astype(np.float32)
    if corners.shape != (len(masks), objects, 4):
        raise SavippError(f"boxes of shape {corners.shape}")
    if not np.isfinite(corners).all():
        raise SavippError("boxes that are not finite")
    if corners[0].max() > _FAR_OUTSIDE or np.median(corners) > _FAR_OUTSIDE:
        raise SavippError(f"boxes that reach {corners.max():g}, as pixels would")
    if (corners[..., 2:] < corners[..., :2]).any():
        raise SavippError("a box that ends before it begins, as widths and heights would")
    return masks, boxes.clip_to_frame(corners)


def _array(value: Any, what: str) -> np.ndarray:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise SavippError(f"{what} that make no NumPy array ({error})") from None
    if array.dtype.kind not in "biuf":
        raise SavippError(f"{'None' if value is None else type(value).__name__} for the {what}")
    return array

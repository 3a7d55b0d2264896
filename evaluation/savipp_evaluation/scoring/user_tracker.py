"""A user's function `track(frames, boxes)` as a tracker."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float32, Int32, Integer

from savipp_core import boxes
from savipp_core.errors import SavippError
from savipp_core.user_code import UserCode
from savipp_model.interface import Clip, FrameTracks, Tracker

_FAR_OUTSIDE = 3  # in sizes of the frame: boxes that start or mostly lie beyond it are in pixels
_CLEARLY_NEARER = 10  # times; a tracker may well redraw the boxes that it was given


class UserTracker(Tracker):
    online = False
    allows_threads = False  # the function may keep a state, or fill an accelerator

    def __init__(self, code: UserCode) -> None:
        self.code, self.digests = code, code.digests()
        self._function = code.load(Callable, "function")
        self.takes_starts = "starts" in inspect.signature(self._function).parameters

    def track(self, clip: Clip) -> Iterator[FrameTracks]:
        frames, given = np.array(list(clip.frames)), np.flatnonzero(boxes.is_present(clip.boxes))
        masks = np.zeros(frames.shape[:3], np.int32)
        corners = np.zeros((len(frames), *clip.boxes.shape), np.float32)
        if len(given):
            starts = np.zeros(len(given), int) if clip.starts is None else clip.starts[given]
            more = {"starts": starts.copy()} if self.takes_starts else {}
            # It gets copies, so it cannot alter the truth.
            with self.code.blamed(f"on {clip.name}"):
                returned = self._function(frames, clip.boxes[given], **more)
            try:
                masks, corners[:, given] = _checked(
                    returned, masks.shape, clip.boxes[given], starts
                )
            except SavippError as error:
                time, height, width = frames.shape[:3]
                raise SavippError(
                    f"{self.code.address} returned {error}, on {clip.name}. Expected masks, or "
                    f"(masks, boxes). Masks are integers of shape ({time}, {height}, {width}), "
                    f"with 0 for background and k for the k-th of the {len(given)} boxes. Boxes "
                    f"have shape ({time}, {len(given)}, 4), as (ymin, xmin, ymax, xmax) in 0..1, "
                    "and 0 if absent."
                ) from None
        numbers, objects = np.append(0, given + 1), frozenset((given + 1).tolist())
        return (FrameTracks(numbers[m], objects, c) for m, c in zip(masks, corners, strict=True))


def _checked(
    returned: Any,
    shape: Sequence[int],
    given: Float32[np.ndarray, "objects 4"],
    starts: Integer[np.ndarray, " objects"],
) -> tuple[Int32[np.ndarray, "time height width"], Float32[np.ndarray, "time objects 4"]]:
    """With no boxes, the masks' extents stand for them."""
    objects = len(given)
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
    first = corners[starts, np.arange(objects)]
    if first.max() > _FAR_OUTSIDE or np.median(corners) > _FAR_OUTSIDE:
        raise SavippError(f"boxes that reach {corners.max():g}, as pixels would")
    if (corners[..., 2:] < corners[..., :2]).any():
        raise SavippError("a box that ends before it begins, as widths and heights would")
    # The first frame's boxes were given, so they show any other convention.
    misfit = np.abs(boxes.clip_to_frame(first) - given).mean()
    for name, written in _other_conventions(given).items():
        if np.abs(first - written).mean() < misfit / _CLEARLY_NEARER - 1e-6:
            raise SavippError(f"boxes as {name}")
    return masks, boxes.clip_to_frame(corners)


def _other_conventions(given: Float32[np.ndarray, "objects 4"]) -> dict[str, np.ndarray]:
    low, high = given[:, :2], given[:, 2:]
    y_first = {
        "(ymin, xmin, height, width)": (low, high - low),
        "(y centre, x centre, height, width)": ((low + high) / 2, high - low),
    }
    x_first = {
        "(xmin, ymin, xmax, ymax)": (low, high),
        "(xmin, ymin, width, height)": (low, high - low),
        "(x centre, y centre, width, height)": ((low + high) / 2, high - low),
    }
    pairs = y_first | {name: (a[:, ::-1], b[:, ::-1]) for name, (a, b) in x_first.items()}
    return {name: np.hstack(pair) for name, pair in pairs.items()}


def _array(value: Any, what: str) -> np.ndarray:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise SavippError(f"{what} that make no NumPy array ({error})") from None
    if array.dtype.kind not in "biuf":
        raise SavippError(f"{'None' if value is None else type(value).__name__} for the {what}")
    return array

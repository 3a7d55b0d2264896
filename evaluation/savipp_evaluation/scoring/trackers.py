"""The one interface through which every tracker, learned or not, is scored."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Integer

from savipp_core.boxes import paint
from savipp_evaluation.scoring.clips import Clip


class Prediction(NamedTuple):
    """Mask id k and box k - 1 belong to the k-th object, unless the tracker is unconditional."""

    masks: Integer[np.ndarray, "time height width"]
    boxes: Float[np.ndarray, "time objects 4"] | None = None


class Tracker(NamedTuple):
    predict: Callable[[Sequence[Clip]], list[Prediction]]
    conditional: bool = True


def of_boxes(boxes: Float[np.ndarray, "time objects 4"], size: tuple[int, ...]) -> Prediction:
    """For trackers that have only boxes."""
    return Prediction(paint(boxes, size), boxes)

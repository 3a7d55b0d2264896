"""Tracking a frame at a time, with objects that come and go."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, Float32, Integer

from savipp_core.images import Image, Size
from savipp_model.nn.interface import Tracks

Entering = Mapping[int, Float[np.ndarray, "4"]]  # by slot, from 1: a box in fractions of the frame


class Enlarged(NamedTuple):
    masks: Integer[np.ndarray, "height width"] | None
    depth: Float32[np.ndarray, "height width"] | None


class Seen(NamedTuple):
    tracks: Tracks  # of one frame, with no batch or time axis
    slots: frozenset[int]  # those that still have an object
    enlarge: Callable[[Size], Enlarged]  # from the logits, so that edges have no steps


class Follower(Protocol):
    """A step leaves the state that it was given as it was, so a frame can be seen in passing."""

    size: Size  # of the images that it takes

    def start(self) -> Any: ...

    def step(
        self, state: Any, image: Image, entering: Entering, periods: float
    ) -> tuple[Seen, Any]:
        """`periods` of the model's rate have passed since the state's frame."""

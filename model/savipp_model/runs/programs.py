"""The compiled programs of the models that see whole frames."""

import functools
from typing import Any

import jax

from savipp_model.nn.interface import Tracking, Tracks
from savipp_model.nn.models import Architecture, Weights, true_float32
from savipp_model.nn.tracks import tracks_of


@functools.partial(jax.jit, static_argnums=(0, 3))
@true_float32()
def start(architecture: Architecture, weights: Weights, boxes: Any, size: tuple[int, int]) -> Any:
    model: Tracking = architecture.with_weights(weights)
    return model.start(boxes, size)


@functools.partial(jax.jit, static_argnums=(0, 4))
@true_float32()
def advance(
    architecture: Architecture, weights: Weights, frames: Any, state: Any, with_logits: bool = False
) -> tuple[Tracks, Any, Any]:
    """The tracks, the masks' logits if they are asked for, and the next state."""
    model: Tracking = architecture.with_weights(weights)
    readings, state = model.advance(frames / 255, state)
    return tracks_of(readings), readings.logits if with_logits else None, state

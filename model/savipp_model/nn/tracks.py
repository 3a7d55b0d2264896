"""From a model's readings to masks and confidences."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from savipp_model.nn.interface import Readings, Tracks


def tracks_of(readings: Readings) -> Tracks:
    """A slot's confidence is its mean chance on the pixels that it wins, if its object is there."""
    masks = None
    if readings.logits is not None:
        masks = jnp.argmax(readings.logits, axis=2)
        won = jax.nn.one_hot(masks, readings.logits.shape[2], axis=2)
        chances = jax.nn.softmax(readings.logits, axis=2)
        confidence = jnp.sum(chances * won, axis=(3, 4)) / jnp.maximum(won.sum(axis=(3, 4)), 1)
    else:
        assert readings.slots is not None
        confidence = jnp.ones(readings.slots.shape[:3])
    if readings.presence is not None:
        confidence = confidence.at[..., 1:].multiply(jax.nn.sigmoid(readings.presence))
    return Tracks(masks, readings.boxes, readings.depth, readings.slots, confidence)

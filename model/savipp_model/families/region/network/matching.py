"""Comparing a view's tokens with remembered ones, and with each other.

The cues say nothing of what kind of object it is, so they carry over to kinds never trained on.
Each is shifted and scaled to lie roughly within -1 and 1.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from savipp_model.families.region.network import maps
from savipp_model.families.region.network.arrays import Memory
from savipp_model.layers.blocks import unit_length

if TYPE_CHECKING:
    from jaxtyping import Array, Float

RECALLED_CUES, OWN_CUES = 7, 2
_SHARPNESS = 25  # of the softmax over cosines


def recall(
    keys: Float[Array, "n tokens channels"], offsets: Float[Array, "n tokens 2"], memory: Memory
) -> Float[Array, "n tokens 7"]:
    """Returns how like the object and its surroundings each token is, and how far its match lay."""
    cosines = keys @ memory.keys.swapaxes(1, 2)
    on_object = (memory.mask * memory.in_frame)[:, None]
    off_object = memory.in_frame[:, None] - on_object
    best_on, best_off = (
        jnp.maximum(maps.largest(cosines + weights - 1, -1)[..., None], 0)
        for weights in (on_object, off_object)
    )
    like_the_whole = keys @ unit_length(on_object @ memory.keys).swapaxes(1, 2)

    matches = jax.nn.softmax(_SHARPNESS * (cosines + memory.in_frame[:, None] - 1))
    were_at = maps.offsets(memory.box, round(keys.shape[1] ** 0.5)).reshape(offsets.shape)
    matched = matches @ jnp.concatenate([memory.mask[..., None], were_at], axis=-1)
    mask, displacement = matched[..., :1], jnp.clip(matched[..., 1:] - offsets, -1, 1)
    likeness = [4 * best_on - 2.5, 4 * best_off - 2.5, 6 * (best_on - best_off)]
    return jnp.concatenate(
        [*likeness, 3 * like_the_whole - 1.5, 2 * mask - 1, 2 * mask * displacement], axis=-1
    )


def compare_within(
    keys: Float[Array, "n tokens channels"],
    offsets: Float[Array, "n tokens 2"],
    in_box: Float[Array, "n tokens"],
    in_frame: Float[Array, "n tokens"],
) -> Float[Array, "n tokens 2"]:
    """Returns how like the middle of the box each token is, and how like what lies outside it."""
    in_middle = jnp.exp(-3 * jnp.sum(offsets**2, axis=-1))
    weights = jnp.stack([in_middle, 1 - in_box], axis=1) * in_frame[:, None]
    return 3 * keys @ unit_length(weights @ keys).swapaxes(1, 2) - 1.5

"""Comparing a view's tokens with remembered ones, and with each other.

The cues say nothing of what kind of object it is, so they carry over to kinds never trained on.
Each is shifted and scaled to lie roughly within -1 and 1.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from savipp_model.families.region.network import maps
from savipp_model.families.region.network.arrays import Memory
from savipp_model.layers.blocks import unit_length

if TYPE_CHECKING:
    from jaxtyping import Array, Float, UInt8

RECALLED_CUES, COLOUR_CUES, OWN_CUES = 7, 3, 2
_BINS = 6, 3, 3
COLOUR_BINS = math.prod(_BINS)
_SHARPNESS = 25  # of the softmax over cosines


def recall(
    keys: Float[Array, "n tokens channels"],
    offsets: Float[Array, "n tokens 2"],
    colours: Float[Array, "n tokens bins"] | None,
    memory: Memory,
) -> Float[Array, "n tokens cues"]:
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
    matched = matches @ jnp.concatenate([memory.mask[..., None], memory.offsets], axis=-1)
    mask, displacement = matched[..., :1], jnp.clip(matched[..., 1:] - offsets, -1, 1)
    likeness = [4 * best_on - 2.5, 4 * best_off - 2.5, 6 * (best_on - best_off)]
    cues = [*likeness, 3 * like_the_whole - 1.5, 2 * mask - 1, 2 * mask * displacement]
    if colours is not None:
        fixed = jax.lax.stop_gradient(matches)
        overlap = jnp.sqrt(colours * (fixed @ memory.colours)).sum(axis=-1, keepdims=True)
        cues += [
            4 * overlap - 3,
            2 * mask * (4 * overlap - 3),
            colours @ colour_odds(memory)[..., None],
        ]
    return jnp.concatenate(cues, axis=-1)


def colour_bins(pixels: UInt8[Array, "n side side 3"]) -> Float[Array, "n side side bins"]:
    """Shares each pixel among the nearest bins of brightness and of two axes of hue."""
    red, green, blue = jnp.moveaxis(jnp.sqrt(pixels / 255), -1, 0)
    axes = (red + green + blue) / 3, 0.5 + 4 * (red - green), 0.5 + 2 * (red + green - 2 * blue)
    first, second, third = (
        jnp.maximum(1 - jnp.abs(axis.clip(0, 1)[..., None] * (bins - 1) - jnp.arange(bins)), 0)
        for axis, bins in zip(axes, _BINS, strict=True)
    )
    shares = first[..., :, None, None] * second[..., None, :, None] * third[..., None, None, :]
    return shares.reshape(*pixels.shape[:3], -1)


def colour_odds(memory: Memory) -> Float[Array, "n bins"]:
    """Says from -1 to 1 how much more each colour was seen on the object than around it."""
    weights = jnp.stack([memory.mask, 1 - memory.mask], axis=1) ** 2 * memory.in_frame[:, None]
    on, off = jnp.moveaxis(weights @ memory.colours / (weights.sum(-1, keepdims=True) + 1), 1, 0)
    return (on - off) / (on + off + 0.01)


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

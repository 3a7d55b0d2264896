"""Positions and boxes as features: their plain coordinates, or Fourier features too."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np

from savipp_model.layers.blocks import grid_centres, position_grid

if TYPE_CHECKING:
    from jaxtyping import Array, Float


def position_width(frequencies: int) -> int:
    return 2 + 4 * frequencies


def box_width(frequencies: int) -> int:
    return 6 + 4 * frequencies if frequencies else 4


def position_features(
    rows: int, columns: int, frequencies: int, top: float
) -> Float[Array, "rows columns features"]:
    """Returns the features of a grid that covers the frame below the share `top` of its height."""
    if not frequencies:
        return position_grid(rows, columns)
    centres = grid_centres(rows, columns) * (1 - top, 1) + (top, 0)
    angles = centres[..., None] * _angular(frequencies)
    waves = np.concatenate([np.sin(angles), np.cos(angles)], axis=-1).reshape(rows, columns, -1)
    return jnp.asarray(np.dstack([4 * centres - 2, waves]), jnp.float32)


def box_features(
    boxes: Float[Array, "batch slots 4"], frequencies: int
) -> Float[Array, "batch slots features"]:
    """Returns each box's corners, its log size, and the mean over it of each Fourier feature.

    An absent box gives zeros.
    """
    if not frequencies:
        return boxes
    centre, half = (boxes[..., :2] + boxes[..., 2:]) / 2, (boxes[..., 2:] - boxes[..., :2]) / 2
    angles = centre[..., None] * _angular(frequencies)
    fading = jnp.sinc(half[..., None] * _angular(frequencies) / np.pi)
    waves = jnp.concatenate([fading * jnp.sin(angles), fading * jnp.cos(angles)], axis=-1)
    features = [4 * boxes - 2, jnp.log(half + 1e-3) + 3, waves.reshape(*boxes.shape[:2], -1)]
    return jnp.concatenate(features, axis=-1) * boxes.any(axis=-1, keepdims=True)


def _angular(frequencies: int) -> Float[np.ndarray, " frequencies"]:
    """The lowest has half a period across the frame, and the others are its multiples."""
    return np.pi * np.arange(1, frequencies + 1, dtype=np.float32)

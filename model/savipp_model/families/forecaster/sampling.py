"""Blurring and resampling planes, and reading them at other places."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from savipp_model.layers.blocks import grid_centres

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    Planes = Float[Array, "*batch rows columns"]
    Resampled = Float[Array, "*batch new_rows new_columns"]


def centres(size: tuple[int, ...]) -> Float[np.ndarray, "2 rows columns"]:
    """Returns each cell's row and column, as fractions of the map."""
    return np.moveaxis(grid_centres(*size), -1, 0)


def blur(x: Planes) -> Planes:
    padded = jnp.pad(x, [(0, 0)] * (x.ndim - 2) + [(1, 1), (1, 1)], mode="edge")
    rows = padded[..., :-2, :] + 2 * padded[..., 1:-1, :] + padded[..., 2:, :]
    # Without the barrier XLA fuses chains of blurs, and computes each pixel many times over.
    return jax.lax.optimization_barrier((rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]) / 16)


def pool(x: Planes, side: int) -> Resampled:
    """Returns means over squares. The last row and column are repeated to fill theirs."""
    x = jnp.pad(x, [(0, 0)] * (x.ndim - 2) + [(0, -n % side) for n in x.shape[-2:]], mode="edge")
    *batch, rows, columns = x.shape
    return x.reshape(*batch, rows // side, side, columns // side, side).mean(axis=(-3, -1))


def resize(x: Planes, size: tuple[int, ...]) -> Resampled:
    return jax.image.resize(x, (*x.shape[:-2], *size), "linear")


def take_at(array: Array, *place: Array) -> Array:
    """Indexes the first axes, within bounds, by one flat index, which XLA gathers faster."""
    flat = place[0].astype(int)
    for index, side in zip(place[1:], array.shape[1:], strict=False):
        flat = flat * side + index
    rows = array.reshape(-1, *array.shape[len(place) :])
    return rows.at[flat].get(mode="promise_in_bounds", wrap_negative_indices=False)


def bilinear(
    value_at: Callable[[Array, Array], Array], at: Float[Array, "2 *pixels"], size: tuple[int, ...]
) -> Float[Array, "..."]:
    """Interpolates between whole positions. What comes in from outside continues the edge."""
    row, column = (jnp.clip(at[axis], 0, size[axis] - 1) for axis in (0, 1))
    top, left = row.astype(jnp.int32), column.astype(jnp.int32)
    bottom, right = jnp.minimum(top + 1, size[0] - 1), jnp.minimum(left + 1, size[1] - 1)
    down, across = row - top, column - left
    upper = value_at(top, left) * (1 - across) + value_at(top, right) * across
    lower = value_at(bottom, left) * (1 - across) + value_at(bottom, right) * across
    return upper * (1 - down) + lower * down

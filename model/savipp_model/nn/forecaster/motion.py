"""Measuring motion between class maps. Classes are only ever summed over, so order is nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    Planes = Float[Array, "*batch rows columns"]
    Resampled = Float[Array, "*batch new_rows new_columns"]

SCALES = 3  # each half as fine as the one before
LAGS = 2  # the map before the last, and the first map


class Motion(NamedTuple):
    """Several guesses at each cell's velocity, in cells a frame, as (row, column)."""

    velocity: Float[Array, "batch guesses 2 rows columns"]
    evidence: Float[Array, "batch features rows columns"]


def measure(shares: Float[Array, "batch time classes rows columns"]) -> Motion:
    """Lucas and Kanade's least squares on each class's share of a cell, on a grid half as fine."""
    grid = tuple(-(-side // 2) for side in shares.shape[-2:])
    span = shares.shape[1] - 1
    shares = shares[:, np.array([0, -2, -1])]
    velocities, evidence = [], []
    for scale in range(SCALES):
        first, previous, last = jnp.unstack(blur(shares), axis=1)
        for earlier, lag in ((previous, 1), (first, span)):
            down, across = jnp.gradient((earlier + last) / 2, axis=(-2, -1))
            change = last - earlier
            pairs = [
                (down, down),
                (down, across),
                (across, across),
                (down, change),
                (across, change),
            ]
            sums = jnp.stack([jnp.sum(a * b, axis=1) for a, b in pairs], axis=1)
            yy, xy, xx, yt, xt = jnp.unstack(blur(blur(resize(sums, grid))), axis=1)
            # A little damping leaves flat regions, and motion along an edge, at rest.
            yy, xx = yy + 2e-3, xx + 2e-3
            solved = jnp.stack([xy * xt - xx * yt, xy * yt - yy * xt], axis=1)
            velocities.append(solved / (yy * xx - xy * xy)[:, None] * 2**scale / lag)
        evidence += [4 * jnp.sqrt(yy), 4 * jnp.sqrt(xx)]
        shares = pool(shares, 2)
    return Motion(jnp.stack(velocities, axis=1), jnp.stack(evidence, axis=1))


def blur(x: Planes) -> Planes:
    padded = jnp.pad(x, [(0, 0)] * (x.ndim - 2) + [(1, 1), (1, 1)], mode="edge")
    rows = padded[..., :-2, :] + 2 * padded[..., 1:-1, :] + padded[..., 2:, :]
    # Without the barrier XLA fuses chains of blurs, and computes each pixel many times over.
    return jax.lax.optimization_barrier((rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]) / 16)


def pool(x: Planes, side: int) -> Resampled:
    """Means over squares. The last row and column are repeated to fill theirs."""
    x = jnp.pad(x, [(0, 0)] * (x.ndim - 2) + [(0, -n % side) for n in x.shape[-2:]], mode="edge")
    *batch, rows, columns = x.shape
    return x.reshape(*batch, rows // side, side, columns // side, side).mean(axis=(-3, -1))


def resize(x: Planes, size: tuple[int, ...]) -> Resampled:
    return jax.image.resize(x, (*x.shape[:-2], *size), "linear")

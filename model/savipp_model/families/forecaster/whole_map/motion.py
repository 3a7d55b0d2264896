"""Measuring motion between class maps. Classes are only ever summed over, so order is nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
import numpy as np

from savipp_model.families.forecaster.sampling import blur, pool, resize

if TYPE_CHECKING:
    from jaxtyping import Array, Float

SCALES = 3  # each half as fine as the one before
LAGS = 2  # the map before the last, and the first map


class Velocities(NamedTuple):
    """Several guesses at each cell's velocity, in cells a frame, as (row, column)."""

    velocity: Float[Array, "batch guesses 2 rows columns"]
    evidence: Float[Array, "batch features rows columns"]


def measure(shares: Float[Array, "batch time classes rows columns"]) -> Velocities:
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
    return Velocities(jnp.stack(velocities, axis=1), jnp.stack(evidence, axis=1))

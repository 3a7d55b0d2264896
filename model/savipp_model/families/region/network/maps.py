"""Square maps over a region: resampling them, and drawing boxes on them."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from savipp_model.families.region.config import PIXELS_TO_A_CELL
from savipp_model.layers.blocks import cell_centres, grid_centres

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Shaped

    from savipp_model.interface import AnyArray

_THINNEST_BOX = 0.08  # of a region; offsets are measured in box sizes, and must stay bounded


def to_cells(
    maps: Shaped[AnyArray, "n side side *channels"],
) -> Float[Array, "n cells cells *channels"]:
    """Returns the mean over each cell's pixels."""
    cell = (maps.shape[1] // PIXELS_TO_A_CELL, PIXELS_TO_A_CELL)
    blocks = jnp.reshape(maps, (len(maps), *cell, *cell, *maps.shape[3:]))
    return blocks.mean(axis=(2, 4), dtype=jnp.float32)


def to_pixels(maps: Float[Array, "n cells cells channels"]) -> Float[Array, "n side side channels"]:
    """Returns bilinear enlargement."""
    cells = maps.shape[1]
    sources = np.clip(cell_centres(cells * PIXELS_TO_A_CELL) * cells - 0.5, 0, cells - 1)
    return _along_both(np.maximum(1 - np.abs(sources[:, None] - np.arange(cells)), 0), maps)


def blurred(
    maps: Float[Array, "n cells cells channels"], reach: float
) -> Float[Array, "n cells cells channels"]:
    """Returns sums with Gaussian weights, which are not normalised."""
    cells = np.arange(maps.shape[1])
    return _along_both(np.exp(-(((cells[:, None] - cells) / reach) ** 2)), maps)


def _along_both(
    matrix: Float[np.ndarray, "new old"], maps: Float[Array, "n old old channels"]
) -> Float[Array, "n new new channels"]:
    weights = matrix.astype(np.float32)
    return jnp.einsum("ar,nrcw,bc->nabw", weights, maps, weights)


def edge_units(box: Float[AnyArray, "n 4"]) -> Float[Array, "n 4"]:
    """Returns the box's height, width, height and width."""
    return jnp.tile(jnp.maximum(box[:, 2:] - box[:, :2], _THINNEST_BOX), 2)


def offsets(box: Float[AnyArray, "n 4"], side: int) -> Float[Array, "n side side 2"]:
    """Returns each position from the box's centre, in half-sizes of the box."""
    centre, half = (box[:, :2] + box[:, 2:]) / 2, edge_units(box)[:, :2] / 2
    return jnp.clip((grid_centres(side, side) - centre[:, None, None]) / half[:, None, None], -3, 3)


def coverage(box: Float[AnyArray, "n 4"], side: int) -> Float[Array, "n side side"]:
    """Returns the share of each position's square that is in the box."""
    low, high, positions = box[:, None, None, :2], box[:, None, None, 2:], grid_centres(side, side)
    depth_inside = jnp.minimum(positions - low, high - positions) * side
    return jnp.clip(depth_inside + 0.5, 0, 1).prod(axis=-1)


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def largest(values: Array, axis: int) -> Array:
    """Returns the maximum, with a gradient that stays finite.

    JAX divides by the number of values that equal the maximum. XLA may compute them a second time
    for that, with other rounding, and then none does.
    """
    return values.max(axis)


@largest.defjvp
def _largest_jvp(axis: int, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (values,), (changes,) = primals, tangents
    most = values.max(axis)
    is_most = (values == jnp.expand_dims(most, axis)).astype(values.dtype)
    return most, jnp.sum(changes * is_most, axis) / jnp.maximum(is_most.sum(axis), 1)

"""Anchored slots: each object slot carries a position, and prefers what lies near it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
import numpy as np

from savipp_model.nn.layers import cell_centres

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float


class Falloff(NamedTuple):
    """The logit `peak - steepness * ln(1 + tightness * r²)`, with r in half-sizes."""

    peak: float
    steepness: float
    tightness: float


# Attention reaches further, to find an object that has moved. Masks keep close to it.
ATTENTION = Falloff(3, 6, 0.5)
MASKS = Falloff(4, 5, 1)


class Anchors(NamedTuple):
    """Positions and sizes are (row, column), as fractions of the frame."""

    position: Float[Array, "*batch slots 2"]
    first_position: Float[Array, "*batch slots 2"]
    half_size: Float[Array, "*batch slots 2"]
    is_object: Bool[Array, "*batch slots"]

    @staticmethod
    def of_boxes(boxes: Float[Array, "batch slots 4"], grid: tuple[int, int]) -> Anchors:
        low, high = boxes[..., :2], boxes[..., 2:]
        half_size = jnp.maximum((high - low) / 2, 0.5 / jnp.array(grid))
        return Anchors((low + high) / 2, (low + high) / 2, half_size, jnp.all(high > low, axis=-1))

    def squared_offsets(
        self, axis: int, centres: Float[np.ndarray, " n"]
    ) -> Float[Array, "*slots n"]:
        return ((centres - self.position[..., axis, None]) / self.half_size[..., axis, None]) ** 2

    def bias(
        self, falloff: Falloff, rows: int, columns: int
    ) -> Float[Array, "*batch slots rows columns"]:
        """What to add to each slot's logits. Background slots get 0."""
        down = self.squared_offsets(0, cell_centres(rows))[..., :, None]
        across = self.squared_offsets(1, cell_centres(columns))[..., None, :]
        logits = falloff.peak - falloff.steepness * jnp.log(1 + falloff.tightness * (down + across))
        return logits * self.is_object[..., None, None]

    def moved_to(self, weights: Float[Array, "batch slots rows columns"]) -> Anchors:
        """At the centroid of each slot's attention, whose weights sum to 1."""
        rows, columns = weights.shape[-2:]
        down = weights.sum(axis=-1) @ cell_centres(rows)
        across = weights.sum(axis=-2) @ cell_centres(columns)
        return self._replace(position=jnp.stack([down, across], axis=-1))


def tiling(count: int) -> Float[np.ndarray, "count 4"]:
    """Boxes spread evenly over the frame, where slots start when they are given none."""
    rows = np.array_split(np.arange(count), max(round(count**0.5), 1))
    centres = np.array(
        [
            (y, x)
            for y, row in zip(cell_centres(len(rows)), rows, strict=True)
            for x in cell_centres(len(row))
        ]
    )
    half_size = 0.3 / len(rows)
    return np.hstack([centres.reshape(-1, 2) - half_size, centres.reshape(-1, 2) + half_size])

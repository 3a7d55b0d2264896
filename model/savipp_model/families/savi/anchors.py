"""Anchored slots: each object slot carries a position, and prefers what lies near it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from savipp_model.families.savi.config import AnchorConfig, Falloff
from savipp_model.layers.blocks import cell_centres, grid_centres

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float


class Anchors(NamedTuple):
    """Positions and sizes are (row, column), as fractions of the frame."""

    position: Float[Array, "*batch slots 2"]
    first_position: Float[Array, "*batch slots 2"]
    half_size: Float[Array, "*batch slots 2"]
    is_object: Bool[Array, "*batch slots"]
    look: Float[Array, "*batch slots channels"]  # the mean token of the slot's first attention
    is_fresh: Bool[Array, "*batch slots"]  # until the first correction

    @staticmethod
    def of_boxes(
        boxes: Float[Array, "batch slots 4"], grid: tuple[int, int], channels: int
    ) -> Anchors:
        low, high = boxes[..., :2], boxes[..., 2:]
        return Anchors(
            position=(low + high) / 2,
            first_position=(low + high) / 2,
            half_size=jnp.maximum((high - low) / 2, 0.5 / jnp.array(grid)),
            is_object=jnp.all(high > low, axis=-1),
            look=jnp.zeros((*boxes.shape[:2], channels)),
            is_fresh=jnp.ones(boxes.shape[:2], bool),
        )

    def squared_offsets(
        self, axis: int, centres: Float[np.ndarray, " n"]
    ) -> Float[Array, "*slots n"]:
        return ((centres - self.position[..., axis, None]) / self.half_size[..., axis, None]) ** 2

    def bias(
        self, falloff: Falloff, rows: int, columns: int
    ) -> Float[Array, "*batch slots rows columns"]:
        """Returns what to add to each slot's logits. Background slots get 0."""
        down = self.squared_offsets(0, cell_centres(rows))[..., :, None]
        across = self.squared_offsets(1, cell_centres(columns))[..., None, :]
        logits = falloff.peak - falloff.steepness * jnp.log(1 + falloff.tightness * (down + across))
        return logits * self.is_object[..., None, None]

    def attention_bias(
        self, config: AnchorConfig, rows: int, columns: int
    ) -> Float[Array, "batch slots rows columns"]:
        fresh = self.is_fresh[..., None, None]
        falloff = jax.tree.map(partial(jnp.where, fresh), config.first_attention, config.attention)
        return self.bias(falloff, rows, columns)

    def corrected(
        self,
        weights: Float[Array, "batch slots rows columns"],
        seen: Float[Array, "batch slots channels"],
    ) -> Anchors:
        """At the centroid of each slot's attention, whose weights sum to 1."""
        return self._replace(
            position=jnp.tensordot(weights, grid_centres(*weights.shape[-2:]), 2),
            look=jnp.where(self.is_fresh[..., None], seen, self.look),
            is_fresh=jnp.zeros_like(self.is_fresh),
        )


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

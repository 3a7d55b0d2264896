"""From object slots to boxes."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import nnx

from savipp_model.families.savi.config import ReadoutConfig
from savipp_model.families.savi.corrector import Slots
from savipp_model.layers.blocks import Builder, Mlp

if TYPE_CHECKING:
    from jaxtyping import Array, Float

# The paper's readout says "absent" with a zero box, which a regression never quite reaches.
_ABSENT_AREA = 0.001
_MIDDLE = np.array([0.4, 0.4, 0.6, 0.6], np.float32)  # the box that training starts from


class BoxGuess(NamedTuple):
    corners: Float[Array, "*batch objects 4"]
    presence: Float[Array, "*batch objects"] | None  # a logit, if the readout has one

    def boxes(self) -> Float[Array, "*batch objects 4"]:
        corners = jnp.clip(self.corners, 0, 1)
        area = jnp.prod(jnp.maximum(corners[..., 2:] - corners[..., :2], 0), axis=-1)
        present = area > _ABSENT_AREA if self.presence is None else (self.presence > 0) & (area > 0)
        return corners * present[..., None]

    def loss(
        self, truth: Float[Array, "batch time objects 4"], config: ReadoutConfig
    ) -> Float[Array, " batch"]:
        error = jnp.abs(self.corners - truth)
        if config.loss == "huber":
            error = jnp.where(error < 1, error**2 / 2, error - 0.5)
        each = error.sum(axis=-1)
        if self.presence is not None:
            present = jnp.any(truth > 0, axis=-1)
            doubt = nnx.softplus(jnp.where(present, -self.presence, self.presence))
            each = (each * present + 0.1 * doubt) * present[:, :1]
        return each.sum(axis=(1, 2))


class Readout(nnx.Module):
    def __init__(
        self, slot_width: int, config: ReadoutConfig, anchored: bool, make: Builder
    ) -> None:
        self.has_presence = anchored or config.presence
        *widths, last = (slot_width + 6 * anchored, *[config.hidden] * (config.layers - 1))
        self.layers = nnx.List(make.dense(width, config.hidden) for width in widths)
        self.mlp = Mlp(last, config.hidden, 4 + self.has_presence, make)

    def __call__(self, slots: Slots) -> BoxGuess:
        if not self.has_presence:
            return BoxGuess(self._outputs(slots.vectors), None)
        if slots.anchors is None:
            out = self._outputs(slots.vectors)
            return BoxGuess(0.1 * out[..., :4] + _MIDDLE, out[..., 4] + 2)
        position, first_position, half_size, *_ = slots.anchors
        # Scaled to about the spread of a slot's own values.
        geometry = [4 * position - 2, 10 * half_size - 1, 10 * (position - first_position)]
        out = self._outputs(jnp.concatenate([slots.vectors, *geometry], axis=-1))
        guess = jnp.concatenate([position - half_size, position + half_size], axis=-1)
        return BoxGuess(guess[..., 1:, :] + 0.05 * out[..., :4], out[..., 4] + 2)

    def _outputs(
        self, x: Float[Array, "*batch slots width"]
    ) -> Float[Array, "*batch objects outputs"]:
        x = x[..., 1:, :]
        for layer in self.layers:
            x = nnx.relu(layer(x))
        return self.mlp(x)

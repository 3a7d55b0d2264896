"""What a slot says of its object besides the mask: its box, its presence and its distance."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from flax import nnx

from savipp_model.families.region.network import maps
from savipp_model.families.region.network.arrays import CropPrediction, View
from savipp_model.layers.blocks import Builder, Mlp

if TYPE_CHECKING:
    from jaxtyping import Array, Float

# Where training starts from.
_TOWARDS_MASK = 0.5  # of the way from the prior's edges to the mask's
_LOG_ERROR = -2.5
_LOG_METRES = 3.5


class RegionReadout(nnx.Module):
    def __init__(self, width: int, make: Builder) -> None:
        zeros: dict[str, Any] = {"kernel_init": nnx.initializers.zeros}
        self.cell = make.dense(width + 8, width)
        self.votes = make.dense(width, 8, **zeros)
        self.summary = Mlp(2 * width, width, 5, make)
        self.place, self.distance = make.dense(3, width), make.dense(width, 1, **zeros)

    def __call__(
        self,
        view: View,
        features: Float[Array, "n cells cells width"],
        logits: Float[Array, "n side side"],
    ) -> CropPrediction:
        # A box also covers what is hidden, and a mask must not learn to.
        fixed = jax.lax.stop_gradient(logits)
        on_mask = _pooled(features, maps.to_cells(jax.nn.sigmoid(fixed)))
        in_box = _pooled(features, maps.coverage(view.prior, features.shape[1]))
        summary = self.summary(jnp.concatenate([on_mask, in_box], axis=-1))
        return CropPrediction(
            logits=logits,
            box=self._box(view.prior, features, fixed),
            log_error=summary[:, 1:] + _LOG_ERROR,
            presence=summary[:, 0],
            log_metres=self._log_metres(view.place),
            vector=on_mask,
        )

    def _box(
        self,
        prior: Float[Array, "n 4"],
        features: Float[Array, "n cells cells width"],
        logits: Float[Array, "n side side"],
    ) -> Float[Array, "n 4"]:
        """Each cell votes on how far to move each edge, and says how much its vote counts."""
        units = maps.edge_units(prior)
        to_mask = jnp.clip((_extent(logits) - prior) / units, -1, 1)
        cells = features.reshape(len(features), -1, features.shape[-1])
        told = 4 * jnp.concatenate([to_mask, jnp.abs(to_mask)], axis=-1)[:, None]
        hidden = self.cell(jnp.concatenate([cells, told.repeat(cells.shape[1], axis=1)], axis=-1))
        weights, moves = jnp.split(self.votes(nnx.relu(hidden)), 2, axis=-1)
        voted = jnp.sum(jax.nn.softmax(weights, axis=1) * moves, axis=1) / 4
        return prior + units * (_TOWARDS_MASK * to_mask + voted)

    def _log_metres(self, place: Float[Array, "n 4"]) -> Float[Array, " n"]:
        """Judges distance from where the box stands, and how tall it is.

        Untrained, what is lower is nearer.
        """
        top, bottom = place[:, 0], place[:, 2]
        cues = jnp.stack([4 * top - 2, 4 * bottom - 2, jnp.log(bottom - top + 0.01) + 2], axis=-1)
        return self.distance(nnx.relu(self.place(cues)))[:, 0] + _LOG_METRES - bottom


def _pooled(
    features: Float[Array, "n cells cells width"], weights: Float[Array, "n cells cells"]
) -> Float[Array, "n width"]:
    total = weights.sum(axis=(1, 2))[:, None]
    return jnp.sum(features * weights[..., None], axis=(1, 2)) / (total + 1)


def _extent(logits: Float[Array, "n side side"]) -> Float[Array, "n 4"]:
    """Returns the box around a soft mask."""
    mask = jax.nn.sigmoid(2 * logits)
    profiles = jnp.stack([mask.max(axis=2), mask.max(axis=1)], axis=1)
    low = 1 - jax.lax.cummax(profiles, axis=2).mean(axis=2)
    high = jax.lax.cummax(profiles, axis=2, reverse=True).mean(axis=2)
    return jnp.concatenate([low, high], axis=1)

"""A broadcast decoder that multiplies slot and position, where the paper's adds them.

The slot and the position each pass through layers of their own, and every output is the dot product
of the two. A whole frame then costs one matrix product, and no layer runs for each slot and pixel.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from flax import nnx

from savipp_model.families.savi.config import DecoderConfig, SaviConfig
from savipp_model.families.savi.corrector import Slots
from savipp_model.families.savi.decoder import Decoded
from savipp_model.families.savi.positions import position_features, position_width
from savipp_model.interface import CHANNELS
from savipp_model.layers.blocks import Builder

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    Maps = Float[Array, "slots frames pixels"]

_PLANE = 3  # the first target features: a constant, the row and the column


class BilinearDecoder(nnx.Module):
    """Where there are background slots, the others can predict only a plane.

    An object's slot then gains little by taking the buildings or the road beside it.
    """

    def __init__(self, config: DecoderConfig, model: SaviConfig, make: Builder) -> None:
        self.config, self.frequencies = config, model.frequencies
        self.background_slots = model.background_slots
        make, (hidden, width) = make.precise, config.widths
        positions = position_width(model.frequencies)
        self.hidden = make.dense(model.slot_width, hidden)
        self.mask_position, self.target_position = (make.dense(positions, width) for _ in range(2))
        # Small at first, so that every slot starts with a share of every pixel.
        self.alpha = make.dense(hidden, positions + width, gain=0.2)
        self.heads: Any = nnx.Dict(
            {t: make.dense(hidden, CHANNELS[t] * (_PLANE + width), 0.05) for t in config.targets}
        )
        if "depth" in config.targets:
            bias = self.heads["depth"].bias
            bias[...] = bias[...].at[0].add(math.log1p(config.first_depth))

    def __call__(
        self,
        slots: Slots,
        size: tuple[int, int],
        top: float = 0,
        noise: Float[Array, "frames slots"] | None = None,
    ) -> Decoded:
        positions = position_features(*size, self.frequencies, top).reshape(math.prod(size), -1)
        for_masks = jnp.hstack([positions, nnx.relu(self.mask_position(positions))])
        plane = [jnp.ones((len(positions), 1)), positions[:, :2]]
        for_targets = jnp.hstack([*plane, nnx.relu(self.target_position(positions))])
        # With the slots first, a sum over them adds whole arrays, which is quick.
        hidden = nnx.relu(self.hidden(slots.vectors.swapaxes(0, 1)))
        logits, predictions = _product(self.alpha(hidden), for_masks), {}
        if noise is not None:
            logits += noise.T[..., None]
        for target in self.config.targets:
            channels = jnp.split(self.heads[target](hidden), CHANNELS[target], axis=-1)
            mixed = [_mixture(logits, self._drawn(each, for_targets)) for each in channels]
            predictions[target] = jnp.stack(mixed, axis=-1).reshape(-1, *size, len(mixed))
        return Decoded(logits.swapaxes(0, 1).reshape(*slots.vectors.shape[:2], *size), predictions)

    def _drawn(
        self,
        coefficients: Float[Array, "slots frames features"],
        features: Float[Array, "pixels features"],
    ) -> Maps:
        if not self.background_slots:
            return _product(coefficients, features)
        planar, free = jnp.split(coefficients, [len(coefficients) - self.background_slots])
        planes = planar[..., :_PLANE] @ features[:, :_PLANE].T
        return jnp.concatenate([planes, _product(free, features)])


@jax.custom_vjp
def _product(
    coefficients: Float[Array, "slots frames features"], features: Float[Array, "pixels features"]
) -> Maps:
    """Returns a matrix product, whose gradient transposes the coefficients and not the maps."""
    return coefficients @ features.T


def _product_gradient(saved: tuple[Array, Array], gradient: Maps) -> tuple[Array, Array]:
    coefficients, features = saved
    rows = jax.lax.optimization_barrier(coefficients.reshape(-1, features.shape[1]).T)
    for_features = jax.lax.optimization_barrier(rows @ gradient.reshape(-1, len(features)))
    return gradient @ features, for_features.T


_product.defvjp(lambda *given: (_product(*given), given), _product_gradient)


@jax.custom_vjp
def _mixture(logits: Maps, values: Maps) -> Float[Array, "frames pixels"]:
    """Returns the sum of the values, weighted by the softmax of the logits over the slots.

    Slot by slot, and with its gradient written out, it takes a third of the time on a CPU.
    """
    return _mixture_forward(logits, values)[0]


def _mixture_forward(logits: Maps, values: Maps) -> tuple[Array, tuple[Array, ...]]:
    largest = functools.reduce(jnp.maximum, logits)
    weights = jnp.exp(logits - largest)
    total = functools.reduce(jnp.add, weights)
    mixed = functools.reduce(jnp.add, weights * values) / total
    return mixed, (weights, total, values, mixed)


def _mixture_gradient(saved: tuple[Array, ...], gradient: Array) -> tuple[Maps, Maps]:
    weights, total, values, mixed = saved
    for_values = weights * (gradient / total)
    return for_values * (values - mixed), for_values


_mixture.defvjp(_mixture_forward, _mixture_gradient)

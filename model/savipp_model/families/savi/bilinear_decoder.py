"""A broadcast decoder that multiplies slot and position, where the paper's adds them.

The slot and the position each pass through layers of their own, and every output is the dot product
of the two. A whole frame then costs one matrix product, and no layer runs for each slot and pixel.
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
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
        with_constant = jnp.hstack([jnp.ones((len(positions), 1)), positions])
        for_masks = nnx.relu(self.mask_position(positions))
        for_targets = with_constant[:, :_PLANE], nnx.relu(self.target_position(positions))
        # With the slots first, a sum over them adds whole arrays, which is quick.
        hidden = nnx.relu(self.hidden(slots.vectors.swapaxes(0, 1)))
        coefficients, predictions = self.alpha(hidden), {}
        if noise is None:
            logits = _product(coefficients, positions, for_masks)
        else:  # as one more term of the product, it costs no pass over the maps
            logits = _product(jnp.dstack([noise.T, coefficients]), with_constant, for_masks)
        for target in self.config.targets:
            channels = jnp.split(self.heads[target](hidden), CHANNELS[target], axis=-1)
            mixed = [_mixture(logits, self._drawn(each, *for_targets)) for each in channels]
            predictions[target] = jnp.stack(mixed, axis=-1).reshape(-1, *size, len(mixed))
        return Decoded(logits.swapaxes(0, 1).reshape(*slots.vectors.shape[:2], *size), predictions)

    def _drawn(
        self,
        coefficients: Float[Array, "slots frames features"],
        plane: Float[Array, "pixels 3"],
        learned: Float[Array, "pixels learned"],
    ) -> list[Float[Array, "group frames pixels"]]:
        """Returns the slots' maps in groups, which are never copied into one array."""
        if not self.background_slots:
            return [_product(coefficients, plane, learned)]
        planar, free = jnp.split(coefficients, [len(coefficients) - self.background_slots])
        return [planar[..., :_PLANE] @ plane.T, _product(free, plane, learned)]


@jax.custom_vjp
def _product(
    coefficients: Float[Array, "slots frames features"],
    fixed: Float[Array, "pixels fixed"],
    learned: Float[Array, "pixels learned"],
) -> Maps:
    """Returns the product of the coefficients and each pixel's fixed and learned features.

    Its gradient leaves out the fixed ones, and transposes the coefficients and not the maps.
    """
    return coefficients @ jnp.hstack([fixed, learned]).T


def _product_gradient(saved: tuple[Array, ...], gradient: Maps) -> tuple[Array, None, Array]:
    coefficients, fixed, learned = saved
    rows = coefficients[..., fixed.shape[1] :].reshape(-1, learned.shape[1])
    columns = jax.lax.optimization_barrier(rows.T)
    for_learned = jax.lax.optimization_barrier(columns @ gradient.reshape(-1, len(learned)))
    return gradient @ jnp.hstack([fixed, learned]), None, for_learned.T


_product.defvjp(lambda *given: (_product(*given), given), _product_gradient)


@jax.custom_vjp
def _mixture(logits: Maps, groups: list[Array]) -> Float[Array, "frames pixels"]:
    """Returns the sum of the groups' maps, weighted by the softmax of the logits over the slots.

    Slot by slot, and with its gradient written out, it takes a third of the time on a CPU.
    """
    return _mixture_forward(logits, groups)[0]


def _mixture_forward(logits: Maps, groups: list[Array]) -> tuple[Array, tuple]:
    weights = jnp.exp(logits - logits.max(axis=0))
    total = functools.reduce(jnp.add, weights)
    terms = map(jnp.multiply, weights, itertools.chain(*groups))
    mixed = functools.reduce(jnp.add, terms) / total
    return mixed, (weights, total, groups, mixed)


def _mixture_gradient(saved: tuple, gradient: Array) -> tuple[Maps, list[Array]]:
    weights, total, groups, mixed = saved
    starts = np.cumsum([len(group) for group in groups[:-1]], dtype=int)
    for_groups = [part * (gradient / total) for part in jnp.split(weights, starts)]
    for_logits = [part * (values - mixed) for part, values in zip(for_groups, groups, strict=True)]
    return jnp.concatenate(for_logits), for_groups


_mixture.defvjp(_mixture_forward, _mixture_gradient)

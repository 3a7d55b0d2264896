"""Slot attention: slots compete for a frame's tokens, and a GRU takes in what each has won."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
from flax import nnx

from savipp_model.families.savi.anchors import Anchors
from savipp_model.families.savi.config import SaviConfig
from savipp_model.families.savi.positions import position_width
from savipp_model.layers.blocks import Builder, Mlp

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    Tokens = Float[Array, "batch rows columns channels"]


class Slots(NamedTuple):
    vectors: Float[Array, "*batch slots width"]
    anchors: Anchors | None


class Gru(nnx.Module):
    """Unlike Flax's cell, it has a bias on the hidden side of the candidate."""

    def __init__(self, inputs: int, width: int, make: Builder) -> None:
        orthogonal = make.orthogonal
        self.input_reset = make.dense(inputs, width)
        self.input_update = make.dense(inputs, width)
        self.input_candidate = make.dense(inputs, width)
        self.hidden_reset = make.dense(width, width, use_bias=False, kernel_init=orthogonal)
        self.hidden_update = make.dense(width, width, use_bias=False, kernel_init=orthogonal)
        self.hidden_candidate = make.dense(width, width, kernel_init=orthogonal)

    def __call__(
        self, x: Float[Array, "*batch inputs"], state: Float[Array, "*batch width"]
    ) -> Float[Array, "*batch width"]:
        reset = nnx.sigmoid(self.input_reset(x) + self.hidden_reset(state))
        update = nnx.sigmoid(self.input_update(x) + self.hidden_update(state))
        candidate = jnp.tanh(self.input_candidate(x) + reset * self.hidden_candidate(state))
        return (1 - update) * candidate + update * state


class Corrector(nnx.Module):
    def __init__(self, channels: int, model: SaviConfig, make: Builder) -> None:
        config, width = model.corrector, model.slot_width
        self.iterations, self.anchors = config.iterations, model.anchors
        self.input_norm = make.layer_norm(channels)
        self.slot_norm = make.layer_norm(width)
        self.query = make.dense(width, config.qkv, use_bias=False)
        keyed = channels + position_width(model.frequencies) * config.geometry
        self.key = make.dense(keyed, config.qkv, use_bias=False)
        self.value = make.dense(keyed + config.geometry, config.qkv, use_bias=False)
        self.gru = Gru(config.qkv, width, make)
        self.mlp = Mlp(width, config.mlp, width, make, norm=True) if config.mlp else None
        # At zero, so that matching is learned from the targets like everything else.
        matches = model.anchored and model.anchors.match_look
        self.look_gain = nnx.Param(jnp.zeros(channels)) if matches else None

    def __call__(
        self,
        slots: Slots,
        tokens: Tokens,
        positions: Float[Array, "rows columns features"] | None = None,
    ) -> tuple[Slots, Float[Array, "batch slots rows columns"]]:
        """Returns the corrected slots and their last attention.

        `tokens` have passed `input_norm`. `positions` are further channels of the tokens, which
        every clip shares.
        """
        (vectors, anchors), channels = slots, tokens.shape[-1]
        for _ in range(self.iterations):
            # Keys and values are linear in the tokens, so their matrices are applied on the side
            # of the slots, which are far fewer.
            queries = self.query(self.slot_norm(vectors)) @ self.key.kernel[...].T
            queries *= self.key.out_features**-0.5
            queries, position_queries = jnp.split(queries, [channels], axis=-1)
            if anchors and self.look_gain is not None:
                queries += 2 * self.look_gain[...] * anchors.look
            logits = jnp.einsum("bkc,bhwc->bkhw", queries, tokens)
            if positions is not None:
                logits += jnp.einsum("bkc,hwc->bkhw", position_queries, positions)
            if anchors:
                logits += anchors.attention_bias(self.anchors, *tokens.shape[1:3])
            attention = nnx.softmax(logits, axis=1)
            area = attention.sum(axis=(2, 3))[..., None]
            weights = attention / (area[..., None] + 1e-8)
            seen = values = jnp.einsum("bkhw,bhwc->bkc", weights, tokens)
            if positions is not None:
                where = jnp.einsum("bkhw,hwc->bkc", weights, positions)
                values = jnp.concatenate([seen, where, jnp.log(area + 0.1) - 1], axis=-1)
            vectors = self.gru(self.value(values), vectors)
            if self.mlp:
                vectors += self.mlp(vectors)
            anchors = anchors and anchors.corrected(weights, seen)
        return Slots(vectors, anchors), attention

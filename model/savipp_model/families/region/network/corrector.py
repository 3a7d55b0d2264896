"""From a view's tokens and the slot's memories to features of each cell."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import nnx

from savipp_model.families.region.config import RegionConfig
from savipp_model.families.region.network import maps, matching
from savipp_model.families.region.network.arrays import Memory, View
from savipp_model.layers.blocks import Builder

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Key

    Features = Float[Array, "n cells cells width"]

_MEMORIES = 2
_LAYOUT_CUES = 9


class AxialBlock(nnx.Module):
    """A convolution, whose result also spreads along its row and its column."""

    def __init__(self, width: int, make: Builder) -> None:
        self.norm, self.conv = make.layer_norm(width), make.conv(width, width, 3)
        self.here, self.down, self.across = (make.dense(width, width) for _ in range(3))

    def __call__(self, x: Features) -> Features:
        hidden = nnx.relu(self.conv(self.norm(x)))
        columns, rows = (hidden.mean(axis, keepdims=True) for axis in (1, 2))
        return x + (self.here(hidden) + self.down(columns) + self.across(rows)) / 3**0.5


class RegionCorrector(nnx.Module):
    def __init__(self, config: RegionConfig, make: Builder) -> None:
        self.cells, self.dropout = config.cells, config.dropout
        self.squeeze = make.dense(config.encoder.width, config.squeezed)
        recalled = matching.RECALLED_CUES + config.colours * matching.COLOUR_CUES
        cues = _MEMORIES * recalled + matching.OWN_CUES + _LAYOUT_CUES
        self.embed = make.dense(config.squeezed + cues, config.width)
        self.blocks = nnx.List(AxialBlock(config.width, make) for _ in range(config.blocks))
        self.norm = make.layer_norm(config.width)

    def __call__(
        self,
        view: View,
        keys: Float[Array, "n tokens channels"],
        colours: Float[Array, "n tokens bins"] | None,
        memories: tuple[Memory, Memory],
        is_first: Bool[Array, ""],
        random: Key[Array, " n"] | None,
    ) -> Features:
        count, tokens, channels = keys.shape
        offsets = maps.offsets(view.prior, self.cells).reshape(count, tokens, 2)
        in_box = maps.coverage(view.prior, self.cells).reshape(count, tokens)
        in_frame = maps.to_cells(view.in_frame).reshape(count, tokens)
        cues = [
            self._dropped(self.squeeze(keys * channels**0.5), random),
            *(matching.recall(keys, offsets, colours, memory) * ~is_first for memory in memories),
            matching.compare_within(keys, offsets, in_box, in_frame),
            offsets,
            jnp.abs(offsets),
            jnp.stack([in_box, in_frame, jnp.broadcast_to(is_first, in_box.shape)], axis=-1),
            maps.to_cells(view.other_boxes).reshape(count, tokens, 2),
        ]
        x = self.embed(jnp.concatenate(cues, axis=-1)).reshape(count, self.cells, self.cells, -1)
        for block in self.blocks:
            x = block(x)
        return self.norm(x)

    def _dropped(
        self, x: Float[Array, "n tokens squeezed"], random: Key[Array, " n"] | None
    ) -> Float[Array, "n tokens squeezed"]:
        """Whole channels are dropped, or a few training objects would be learned by heart."""
        if random is None or not self.dropout:
            return x
        probability = 1 - self.dropout
        kept = jax.vmap(lambda key: jax.random.bernoulli(key, probability, x.shape[-1:]))(random)
        return x * kept[:, None] / probability

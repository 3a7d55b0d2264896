"""From a frame to the tokens that slots attend to."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
from flax import nnx

from savipp_model.families.savi.config import EncoderConfig
from savipp_model.families.savi.positions import position_features, position_width
from savipp_model.layers.backbones import Backbone
from savipp_model.layers.blocks import Builder, Mlp, TransformerLayer

if TYPE_CHECKING:
    from jaxtyping import Array, Float


class Encoder(nnx.Module):
    def __init__(self, config: EncoderConfig, frequencies: int, make: Builder) -> None:
        channels, transformer = config.backbone.widths[-1], config.transformer
        self.width = transformer.qkv if transformer.layers else channels
        self.backbone = Backbone(config.backbone, make)
        self.frequencies = frequencies
        self.pos_proj = make.dense(position_width(frequencies), channels)
        self.mlp = Mlp(channels, config.mlp, channels, make, norm=True)
        self.transformer_in = make.dense(channels, self.width) if transformer.layers else None
        self.transformer = nnx.List(
            [
                TransformerLayer(self.width, transformer, make, pre_norm=True)
                for _ in range(transformer.layers)
            ]
        )

    def __call__(
        self, frames: Float[Array, "frames height width 3"], top: float = 0
    ) -> Float[Array, "frames rows columns channels"]:
        maps = self.backbone(frames)
        count, rows, columns, _ = maps.shape
        positions = position_features(rows, columns, self.frequencies, top)
        x = self.mlp(maps + self.pos_proj(positions))  # no residual
        x = x.reshape(count, rows * columns, -1)
        if self.transformer_in:
            x = nnx.relu(self.transformer_in(x))
        for layer in self.transformer:
            x = layer(x)
        return x.reshape(count, rows, columns, -1).astype(jnp.float32)

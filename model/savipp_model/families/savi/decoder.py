"""From slots to masks and predictions. Each slot is decoded alone, and the masks mix them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import jax.numpy as jnp
from flax import nnx

from savipp_model.families.savi.config import DecoderConfig, SaviConfig
from savipp_model.families.savi.corrector import Slots
from savipp_model.families.savi.positions import position_features, position_width
from savipp_model.interface import CHANNELS, Target
from savipp_model.layers.blocks import Builder, UpConv, interleave

if TYPE_CHECKING:
    from jaxtyping import Array, Float


class Decoded(NamedTuple):
    logits: Float[Array, "*frames slots height width"]
    predictions: dict[Target, Float[Array, "*frames height width channels"]]


class Decoder(nnx.Module):
    def __init__(self, config: DecoderConfig, model: SaviConfig, make: Builder) -> None:
        self.config, self.falloff, slot_width = config, model.anchors.masks, model.slot_width
        self.frequencies = model.frequencies
        self.dtype = make.dtype
        self.pos_proj = make.dense(position_width(model.frequencies), slot_width)
        sizes = zip((slot_width, *config.widths), config.widths, config.strides, strict=False)
        self.layers = nnx.List([self._layer(*size, make) for size in sizes])
        pixels = config.stride**2 if config.kind == "patches" else 1
        self.alpha = make.dense(config.widths[-1], pixels)
        self.heads: Any = nnx.Dict(
            {t: make.dense(config.widths[-1], pixels * CHANNELS[t]) for t in config.targets}
        )
        if "depth" in config.targets:
            self.heads["depth"].bias[...] += math.log1p(config.first_depth)

    def __call__(
        self,
        slots: Slots,
        size: tuple[int, int],
        top: float = 0,
        noise: Float[Array, "frames slots"] | None = None,
    ) -> Decoded:
        frames, count, _ = slots.vectors.shape
        vectors = slots.vectors.reshape(frames * count, -1).astype(self.dtype)
        rows, columns = (side // self.config.stride for side in size)
        grid = self.pos_proj(position_features(rows, columns, self.frequencies, top))
        decode = self._patches if self.config.kind == "patches" else self._convolutions
        logits, *channels = (plane.reshape(frames, count, *size) for plane in decode(vectors, grid))
        if slots.anchors:
            logits += slots.anchors.bias(self.falloff, *size)
        if noise is not None:
            logits += noise[..., None, None]
        masks = nnx.softmax(logits, axis=1)
        mixed = (jnp.sum(masks * channel, axis=1) for channel in channels)
        predictions = {
            target: jnp.stack([next(mixed) for _ in range(CHANNELS[target])], axis=-1)
            for target in self.config.targets
        }
        return Decoded(logits, predictions)

    def _layer(self, inputs: int, width: int, stride: int, make: Builder) -> Any:
        if self.config.kind == "patches":
            return make.dense(inputs, width)
        return UpConv(inputs, width, make) if stride == 2 else make.conv(inputs, width, 5)

    def _convolutions(
        self, vectors: Float[Array, "n channels"], grid: Float[Array, "rows columns channels"]
    ) -> list[Float[Array, "n height width"]]:
        x = vectors[:, None, None] + grid
        *inner, last = self.layers
        for layer in inner:
            x = nnx.relu(layer(x))
        if isinstance(last, UpConv):
            # Apply the heads to each phase, so the widest feature map is never rearranged.
            out = interleave([self._apply_heads(nnx.relu(phase)) for phase in last.phases(x)])
        else:
            out = self._apply_heads(nnx.relu(last(x)))
        return list(jnp.unstack(out, axis=-1))

    def _patches(
        self, vectors: Float[Array, "n channels"], grid: Float[Array, "rows columns channels"]
    ) -> list[Float[Array, "n rows side columns side"]]:
        first, *others = self.layers
        rows, columns, _ = grid.shape
        # The first layer is linear in slot and position, so it is applied to each apart.
        x = first(vectors)[:, None, None] + grid @ first.kernel[...].astype(grid.dtype)
        x = nnx.relu(x).reshape(len(vectors) * rows * columns, -1)
        for layer in others:
            x = nnx.relu(layer(x))
        side = self.config.stride
        out = self._apply_heads(x).reshape(len(vectors), rows, columns, -1, side, side)
        return [plane.swapaxes(2, 3) for plane in jnp.unstack(out, axis=3)]

    def _apply_heads(self, x: Float[Array, "*cells width"]) -> Float[Array, "*cells outputs"]:
        """Returns the mask logits, then each target.

        In float32: bfloat16 is too coarse for depth.
        """
        heads: list[Any] = [self.alpha, *(self.heads[target] for target in self.config.targets)]
        kernel = jnp.concatenate([head.kernel[...] for head in heads], axis=1).astype(x.dtype)
        bias = jnp.concatenate([head.bias[...] for head in heads])
        return jnp.matmul(x, kernel, preferred_element_type=jnp.float32) + bias

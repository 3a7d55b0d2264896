"""From the features of cells to a mask of pixels, whose edges follow the colours."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import nnx

from savipp_model.families.region.config import PIXELS_TO_A_CELL, RegionConfig
from savipp_model.families.region.network import maps
from savipp_model.families.region.network.arrays import View
from savipp_model.layers.blocks import Builder, from_patches, to_patches

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

NEVER = -20.0  # the logit beyond the frame
_PATCH = 2  # the convolutions see squares of this many pixels, which is four times less work
_PIXEL_CUES = 9
_COLOUR_REACH = 1.3  # cells


class MaskDecoder(nnx.Module):
    def __init__(self, config: RegionConfig, make: Builder) -> None:
        width = config.fine_width
        self.coarse = make.dense(config.width, 1)
        self.enlarge = make.dense(config.width, width * (PIXELS_TO_A_CELL // _PATCH) ** 2)
        self.embed = make.dense((_PIXEL_CUES + config.colours) * _PATCH**2, width)
        self.convs = nnx.List(make.conv(width, width, 3) for _ in range(config.fine_blocks))
        self.out = make.dense(width, _PATCH**2)

    def __call__(
        self,
        view: View,
        features: Float[Array, "n cells cells width"],
        odds: Float[Array, "n side side"] | None,
        is_first: Bool[Array, ""],
    ) -> Float[Array, "n side side"]:
        coarse = maps.to_pixels(self.coarse(features))
        probability = jax.lax.stop_gradient(jax.nn.sigmoid(coarse))
        given_box = maps.coverage(view.prior, coarse.shape[1]) * is_first
        layout = jnp.stack(
            [view.in_frame, given_box, *([] if odds is None else [2 * odds])], axis=-1
        )
        cues = jnp.concatenate(
            [_colour_cues(view, probability), 2 * probability - 1, layout], axis=-1
        )
        x = self.embed(to_patches(cues, _PATCH))
        x += from_patches(self.enlarge(features), PIXELS_TO_A_CELL // _PATCH)
        for conv in self.convs:
            x += conv(nnx.relu(x))
        logits = coarse + from_patches(self.out(nnx.relu(x)), _PATCH)
        return jnp.where(view.in_frame, logits[..., 0], NEVER)


def _colour_cues(
    view: View, probability: Float[Array, "n side side 1"]
) -> Float[Array, "n side side 6"]:
    """Returns each pixel's colour, and how far it is from those near, on and off the object."""
    colours = jnp.sqrt(view.pixels / 255)  # the root brings out what is in shadow
    contrast = colours.std(axis=(1, 2), keepdims=True).mean(axis=-1, keepdims=True)
    colours = (colours - colours.mean(axis=(1, 2), keepdims=True)) / (contrast + 0.05)

    def distance(belonging: Float[Array, "n side side 1"]) -> Float[Array, "n side side 1"]:
        weights = belonging**2 * view.in_frame[..., None]
        weighted = maps.to_cells(jnp.concatenate([colours * weights, weights], axis=-1))
        sums = maps.blurred(weighted, _COLOUR_REACH)
        nearby = maps.to_pixels(sums[..., :3] / (sums[..., 3:] + 1e-3))
        return jnp.sqrt(jnp.sum((colours - nearby) ** 2, axis=-1, keepdims=True) + 1e-3)

    on, off = distance(probability), distance(1 - probability)
    return jnp.concatenate([colours, on, off, 3 * (off - on) / (off + on + 0.1)], axis=-1)

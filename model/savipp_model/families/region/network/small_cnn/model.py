from __future__ import annotations

from typing import TYPE_CHECKING

from flax import nnx

from savipp_model.families.region.network.small_cnn.config import SmallCnnConfig
from savipp_model.layers.blocks import Builder, Mlp, to_patches

if TYPE_CHECKING:
    from jaxtyping import Array, Float


class SmallCnn(nnx.Module):
    """An MLP on each patch, and then residual convolutions."""

    def __init__(self, config: SmallCnnConfig, make: Builder) -> None:
        self.patch, width = config.patch, config.width
        self.patches = Mlp(3 * config.patch**2, 2 * width, width, make)
        self.blocks = nnx.List(make.conv(width, width, 3) for _ in range(config.blocks))
        self.norm = make.precise.layer_norm(width)

    def __call__(
        self, images: Float[Array, "n side side 3"]
    ) -> Float[Array, "n cells cells width"]:
        tokens = self.patches(to_patches(4 * images - 2, self.patch))
        for block in self.blocks:
            tokens += block(nnx.relu(tokens))
        return self.norm(tokens)

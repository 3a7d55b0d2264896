"""The vision transformer of Oquab et al. (2023), for square images of one size."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from savipp_model.families.region.network.dinov2.config import Dinov2Config
from savipp_model.layers.blocks import Builder, DenseProduct, to_patches

if TYPE_CHECKING:
    from jaxtyping import Array, Float

_MEAN = np.array([0.485, 0.456, 0.406], np.float32)  # ImageNet's
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


class VitBlock(nnx.Module):
    def __init__(self, config: Dinov2Config, make: Builder) -> None:
        width, self.heads = config.channels, config.heads
        dense = functools.partial(make.dense, dot_general=DenseProduct(_operand_type(config)))
        self.attention_norm, self.mlp_norm = make.layer_norm(width), make.layer_norm(width)
        self.qkv, self.attention_out = dense(width, 3 * width), dense(width, width)
        self.hidden, self.mlp_out = dense(width, 4 * width), dense(4 * width, width)
        self.attention_scale = nnx.Param(jnp.ones(width))
        self.mlp_scale = nnx.Param(jnp.ones(width))

    def __call__(self, x: Float[Array, "n tokens width"]) -> Float[Array, "n tokens width"]:
        heads = self.qkv(self.attention_norm(x)).reshape(*x.shape[:2], 3, self.heads, -1)
        query, key, value = heads.transpose(2, 0, 3, 1, 4)
        weights = jax.nn.softmax(query @ key.swapaxes(-1, -2) * query.shape[-1] ** -0.5)
        attended = (weights @ value).swapaxes(1, 2).reshape(x.shape)
        x += self.attention_scale[...] * self.attention_out(attended)
        hidden = self.hidden(self.mlp_norm(x))
        activated = hidden * (1 + jax.lax.erf(hidden * 0.5**0.5)) / 2  # the exact GELU
        return x + self.mlp_scale[...] * self.mlp_out(activated)


class Dinov2(nnx.Module):
    def __init__(self, config: Dinov2Config, cells: int, make: Builder) -> None:
        self.config, make = config, make.precise
        self.patches = make.dense(3 * config.patch**2, config.channels)
        self.class_token = nnx.Param(jnp.zeros(config.channels))
        self.positions = nnx.Param(jnp.asarray(0.02 * make.normal((1 + cells**2, config.channels))))
        self.blocks = nnx.List(VitBlock(config, make) for _ in range(max(config.taps)))
        self.norm = make.layer_norm(config.channels)

    def __call__(
        self, images: Float[Array, "n side side 3"]
    ) -> Float[Array, "n cells cells width"]:
        states, cells = self.hidden_states(images), images.shape[1] // self.config.patch
        tapped = jnp.concatenate([self.norm(states[tap][:, 1:]) for tap in self.config.taps], -1)
        return tapped.reshape(len(images), cells, cells, -1)

    def hidden_states(
        self, images: Float[Array, "n side side 3"]
    ) -> list[Float[Array, "n tokens channels"]]:
        """Returns the embedding and each block's output, the class token first.

        Colours are in 0..1.
        """
        patches = self.patches(to_patches((images - _MEAN) / _DEVIATION, self.config.patch))
        tokens = patches.reshape(len(images), -1, self.config.channels)
        class_token = jnp.broadcast_to(self.class_token[...], tokens[:, :1].shape)
        states = [jnp.concatenate([class_token, tokens], axis=1) + self.positions[...]]
        for block in self.blocks:
            states.append(block(states[-1]))
        return states


def rounded(weights: Mapping[str, Any], config: Dinov2Config) -> dict[str, Any]:
    """Rounds the blocks' matrices once, which the products would otherwise do at every call."""
    is_matrix, dtype = re.compile(r"encoder/blocks/.*/kernel").fullmatch, _operand_type(config)
    return {name: jnp.asarray(x, dtype if is_matrix(name) else None) for name, x in weights.items()}


def _operand_type(config: Dinov2Config) -> str:
    """bfloat16 is twice as fast as float32 on a CPU that has it, and half as fast on any other."""
    if config.products != "auto":
        return config.products
    return "bfloat16" if jax.default_backend() != "cpu" or _cpu_has_bfloat16() else "float32"


@functools.cache
def _cpu_has_bfloat16() -> bool:
    features = Path("/proc/cpuinfo")
    return features.is_file() and "bf16" in features.read_text()

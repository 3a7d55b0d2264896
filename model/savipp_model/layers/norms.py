"""Group norm and layer norm, which give Flax's results in less time on a CPU."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from flax import nnx

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    Rows = Float[Array, "rows width"]
    PerChannel = Float[Array, " width"]

_EPSILON = 1e-6  # the specification's
_GROUPS = 32


class GroupNorm(nnx.Module):
    """Normalises 32 groups of channels. It sums over pixels first, and then within each group."""

    def __init__(self, width: int, dtype: Any, scale: float = 1) -> None:
        self.dtype = dtype
        self.scale = nnx.Param(jnp.full(width, scale, jnp.float32))
        self.bias = nnx.Param(jnp.zeros(width))

    def __call__(self, x: Float[Array, "n h w channels"]) -> Float[Array, "n h w channels"]:
        def group_mean(values: Array) -> Float[Array, "n 1 1 channels"]:
            groups = values.mean(axis=(1, 2)).reshape(len(x), 1, 1, _GROUPS, -1)
            return groups.mean(axis=-1).repeat(groups.shape[-1], axis=-1)

        x = x.astype(jnp.float32)
        mean = group_mean(x)
        variance = jnp.maximum(group_mean(x * x) - mean * mean, 0)
        factor = jax.lax.rsqrt(variance + _EPSILON) * self.scale[...]
        return ((x - mean) * factor + self.bias[...]).astype(self.dtype)


class LayerNorm(nnx.Module):
    """Normalises the last axis. Written out, its gradient takes fewer passes over the values."""

    def __init__(self, width: int, dtype: Any) -> None:
        self.dtype = dtype
        self.scale = nnx.Param(jnp.ones(width))
        self.bias = nnx.Param(jnp.zeros(width))

    def __call__(self, x: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
        rows = x.reshape(-1, x.shape[-1]).astype(jnp.float32)
        return (
            _layer_norm(rows, self.scale[...], self.bias[...]).reshape(x.shape).astype(self.dtype)
        )


@jax.custom_vjp
def _layer_norm(x: Rows, scale: PerChannel, bias: PerChannel) -> Rows:
    return _layer_norm_forward(x, scale, bias)[0]


def _layer_norm_forward(x: Rows, scale: PerChannel, bias: PerChannel) -> tuple[Rows, tuple]:
    mean, square = (_row_means(each, jnp.ones_like(scale)) for each in (x, x * x))
    factor = jax.lax.rsqrt(jnp.maximum(square - mean * mean, 0) + _EPSILON)
    normal = (x - mean) * factor
    return normal * scale + bias, (normal, factor, scale)


def _layer_norm_gradient(saved: tuple, gradient: Rows) -> tuple[Rows, PerChannel, PerChannel]:
    normal, factor, scale = saved
    along = gradient * normal
    removed = _row_means(gradient, scale) + normal * _row_means(along, scale)
    return factor * (gradient * scale - removed), along.sum(axis=0), gradient.sum(axis=0)


_layer_norm.defvjp(_layer_norm_forward, _layer_norm_gradient)


def _row_means(x: Rows, weights: PerChannel) -> Float[Array, "rows 1"]:
    """Returns each row's mean of `x * weights`.

    On a CPU it is a product, since XLA would fuse a sum with its neighbours into a slow kernel.
    """
    return jax.lax.platform_dependent(
        cpu=lambda: x @ (weights[:, None] / len(weights)),
        default=lambda: jnp.mean(x * weights, axis=1, keepdims=True),
    )

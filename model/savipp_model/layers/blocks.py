"""The building blocks, and the builder that makes layers with their first weights."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from savipp_model.layers.config import TransformerConfig
from savipp_model.layers.convolution import convolve, convolve_halving
from savipp_model.layers.norms import GroupNorm, LayerNorm

if TYPE_CHECKING:
    from jaxtyping import Array, Float

_DEVIATION_WITHIN_TWO = 0.87962566  # of a unit normal cut at two deviations


@dataclass(frozen=True)
class _SameSize:
    """Our convolution, in the form that Flax's layer calls."""

    padding: Any

    def __call__(self, x: Array, kernel: Array, *_: Any, **__: Any) -> Array:
        return convolve(x, kernel, self.padding)


def _halving(x: Array, kernel: Array, *_: Any, **__: Any) -> Array:
    return convolve_halving(x, kernel)


@dataclass(frozen=True)
class DenseProduct:
    """`x @ kernel`, in the form that Flax's layer calls.

    With more axes than two, XLA would transpose the whole gradient to find the kernel's.
    """

    rounded_to: str | None = None  # the operands' type, which then gives a float32 result

    def __call__(
        self,
        x: Float[Array, "*batch inputs"],
        kernel: Float[Array, "inputs outputs"],
        *_: Any,
        **__: Any,
    ) -> Float[Array, "*batch outputs"]:
        rows, result = x.reshape(-1, len(kernel)), None
        if dtype := self.rounded_to:
            rows, kernel, result = rows.astype(dtype), kernel.astype(dtype), jnp.float32
        product = jnp.matmul(rows, kernel, preferred_element_type=result)
        return product.reshape(*x.shape[:-1], kernel.shape[1])


@dataclass(frozen=True)
class _NoKeys:
    """Flax's layers ask for a key for each weight. Ours need none, and real ones are slow."""

    def params(self) -> None:
        pass


@dataclass(frozen=True)
class Builder:
    """Makes layers that share a random stream and compute in one type. Weights stay float32.

    They are drawn with NumPy, which needs no compiling and is the same on all hardware.
    """

    random: np.random.Generator | None  # None where only the shapes matter
    dtype: Any = jnp.float32
    rngs: Any = _NoKeys()

    @property
    def precise(self) -> Builder:
        return replace(self, dtype=jnp.float32)

    def normal(self, shape: Sequence[int], limit: float = np.inf) -> np.ndarray:
        if self.random is None:
            return np.zeros(shape, np.float32)
        values = self.random.standard_normal(shape, np.float32)
        while (outside := np.abs(values) > limit).any():
            values[outside] = self.random.standard_normal(outside.sum(), np.float32)
        return values

    def lecun_normal(
        self, key: Any, shape: Sequence[int], dtype: Any = None, gain: float = 1
    ) -> Array:
        scale = gain * math.prod(shape[:-1]) ** -0.5 / _DEVIATION_WITHIN_TWO
        return jnp.asarray(self.normal(shape, limit=2) * scale)

    def orthogonal(self, key: Any, shape: Sequence[int], dtype: Any = None) -> Array:
        q, r = np.linalg.qr(self.normal(shape).astype(float))
        return jnp.asarray((q * np.sign(np.diagonal(r))).astype(np.float32))

    @property
    def options(self) -> dict[str, Any]:
        return {"kernel_init": self.lecun_normal, "dtype": self.dtype, "rngs": self.rngs}

    def dense(self, inputs: int, outputs: int, gain: float = 1, **options: Any) -> nnx.Linear:
        """Returns a dense layer, whose initial weights are `gain` times the usual ones."""
        usual: dict[str, Any] = {
            "kernel_init": partial(self.lecun_normal, gain=gain),
            "dot_general": DenseProduct(),
        }
        return nnx.Linear(inputs, outputs, **self.options | usual | options)

    def conv(
        self, inputs: int, outputs: int, size: int, stride: int = 1, **options: Any
    ) -> nnx.Conv:
        if stride == 1:
            padding = (((size - 1) // 2, size // 2),) * 2
            options["conv_general_dilated"] = _SameSize(padding)
        elif stride == 2:
            options["conv_general_dilated"] = _halving
        return nnx.Conv(inputs, outputs, (size, size), stride, **self.options | options)

    def layer_norm(self, width: int) -> LayerNorm:
        return LayerNorm(width, self.dtype)

    def group_norm(self, width: int, scale: float = 1) -> GroupNorm:
        return GroupNorm(width, self.dtype, scale)


class Mlp(nnx.Module):
    def __init__(
        self, inputs: int, hidden: int, outputs: int, make: Builder, norm: bool = False
    ) -> None:
        self.norm = make.layer_norm(inputs) if norm else None
        self.hidden = make.dense(inputs, hidden)
        self.out = make.dense(hidden, outputs)

    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        return self.out(nnx.relu(self.hidden(self.norm(x) if self.norm else x)))


class TransformerLayer(nnx.Module):
    def __init__(
        self, width: int, config: TransformerConfig, make: Builder, pre_norm: bool
    ) -> None:
        self.pre_norm = pre_norm
        self.attn_norm = make.layer_norm(width)
        self.attn = nnx.MultiHeadAttention(
            config.heads, width, config.qkv, decode=False, **make.options
        )
        self.mlp_norm = make.layer_norm(width)
        self.mlp = Mlp(width, config.mlp, width, make)

    def __call__(self, x: Float[Array, "batch tokens width"]) -> Float[Array, "batch tokens width"]:
        if self.pre_norm:
            x += self.attn(self.attn_norm(x))
            return x + self.mlp(self.mlp_norm(x))
        x = self.attn_norm(x + self.attn(x))
        return self.mlp_norm(x + self.mlp(x))


class UpConv(nnx.Module):
    """A 5x5 transposed convolution of stride 2, as four plain ones: one for each output phase.

    The stock form multiplies mostly zeros, and XLA's gradient for it is very slow on a CPU.
    """

    def __init__(self, inputs: int, outputs: int, make: Builder) -> None:
        self.kernel = nnx.Param(make.lecun_normal(None, (5, 5, inputs, outputs)))
        self.bias = nnx.Param(jnp.zeros(outputs))

    def __call__(self, x: Float[Array, "n h w inputs"]) -> Float[Array, "n 2*h 2*w outputs"]:
        return interleave(self.phases(x))

    def phases(self, x: Float[Array, "n h w inputs"]) -> list[Float[Array, "n h w outputs"]]:
        """Even outputs see taps 1 and 3, and odd outputs taps 0, 2 and 4."""
        kernel, bias = self.kernel[...].astype(x.dtype), self.bias[...].astype(x.dtype)
        return [
            bias + convolve(x, kernel[1 - row :: 2, 1 - column :: 2], ((1, row), (1, column)))
            for row in (0, 1)
            for column in (0, 1)
        ]


def interleave(phases: list[Float[Array, "n h w c"]]) -> Float[Array, "n 2*h 2*w c"]:
    count, height, width, channels = phases[0].shape
    rows = [jnp.concatenate(pair, axis=-1) for pair in (phases[:2], phases[2:])]
    return jnp.stack(rows, axis=2).reshape(count, 2 * height, 2 * width, channels)


def position_grid(*sides: int) -> Float[Array, "*sides axes"]:
    """Returns each cell's coordinates, from -1 to 1 with the ends included."""
    axes = [np.linspace(-1, 1, side, dtype=np.float32) for side in sides]
    return jnp.asarray(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1))


def cell_centres(side: int) -> Float[np.ndarray, " side"]:
    """Returns the centres as fractions of the frame, like boxes."""
    return (np.arange(side, dtype=np.float32) + 0.5) / side


def grid_centres(rows: int, columns: int) -> Float[np.ndarray, "rows columns 2"]:
    return np.dstack(np.meshgrid(cell_centres(rows), cell_centres(columns), indexing="ij"))


def unit_length(x: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
    return x * jax.lax.rsqrt(jnp.sum(x * x, axis=-1, keepdims=True) + 1e-12)


def over_frames(function: Callable[[Any], Any], clips: Any, rematerialise: bool) -> Any:
    """Applies a function of single frames to arrays shaped (batch, time, ...).

    Rematerialising takes one time step at a time, and computes it again for the gradient instead of
    keeping its activations.
    """
    if rematerialise:
        time_major = jax.tree.map(lambda x: x.swapaxes(0, 1), clips)
        mapped = jax.lax.map(jax.checkpoint(function), time_major)
        return jax.tree.map(lambda x: x.swapaxes(0, 1), mapped)
    batch, time = jax.tree.leaves(clips)[0].shape[:2]
    frames = function(jax.tree.map(lambda x: x.reshape(batch * time, *x.shape[2:]), clips))
    return jax.tree.map(lambda x: x.reshape(batch, time, *x.shape[1:]), frames)


def to_patches(maps: Float[Array, "n h w c"], side: int) -> Float[Array, "n rows columns values"]:
    """Returns each square of pixels as one vector."""
    count, height, width, _ = maps.shape
    squares = maps.reshape(count, height // side, side, width // side, -1).swapaxes(2, 3)
    return squares.reshape(count, height // side, width // side, -1)


def from_patches(
    patches: Float[Array, "n rows columns values"], side: int
) -> Float[Array, "n h w c"]:
    """Returns the inverse of `to_patches`."""
    count, rows, columns, _ = patches.shape
    squares = patches.reshape(count, rows, columns, side, -1).swapaxes(2, 3)
    return squares.reshape(count, rows * side, columns * side, -1)

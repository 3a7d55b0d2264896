"""Convolutions that are quick on a CPU too, with their gradients."""

from __future__ import annotations

import functools
import itertools
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from savipp_model.layers import winograd

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    Maps = Float[Array, "n height width inputs"]
    Convolved = Float[Array, "n rows columns outputs"]
    Kernel = Float[Array, "kh kw inputs outputs"]

Padding = tuple[tuple[int, int], tuple[int, int]]
_PIXELS_A_BAND = 2500  # few enough to stay in the processor's cache
_FEWEST_CHANNELS = 48  # below this, XLA's own gradient measures as quick
_FEWEST_FOR_WINOGRAD = 128  # below this, its transforms cost as much as it saves


def stock_convolve(x: Maps, kernel: Kernel, padding: Padding | str, stride: int = 1) -> Convolved:
    layout, strides = ("NHWC", "HWIO", "NHWC"), (stride, stride)
    return jax.lax.conv_general_dilated(x, kernel, strides, padding, dimension_numbers=layout)


def convolve_halving(x: Maps, kernel: Kernel) -> Convolved:
    """Convolves at stride 2 with SAME padding.

    On a CPU, a sum of plain convolutions of the input's phases.
    """
    stock = functools.partial(stock_convolve, padding="SAME", stride=2)
    if x.shape[-1] < _FEWEST_CHANNELS or x.shape[1] % 2 or x.shape[2] % 2 or len(kernel) > 3:
        return stock(x, kernel)
    return jax.lax.platform_dependent(x, kernel, cpu=_over_phases, default=stock)


def _over_phases(x: Maps, kernel: Kernel) -> Convolved:
    """Up to 3x3 on even sides, all of SAME's padding comes after the maps."""
    parts = []
    for row, column in itertools.product(range(min(len(kernel), 2)), repeat=2):
        taps = kernel[row::2, column::2]
        padding = (0, taps.shape[0] - 1), (0, taps.shape[1] - 1)
        parts.append(convolve(x[:, row::2, column::2], taps, padding))
    return sum(parts[1:], parts[0])


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def convolve(x: Maps, kernel: Kernel, padding: Padding) -> Convolved:
    """Convolves at stride 1. The padding must keep the size of the maps."""
    stock = functools.partial(stock_convolve, padding=padding)
    if not _suits_winograd(x, kernel, padding):
        return stock(x, kernel)
    return jax.lax.platform_dependent(x, kernel, cpu=winograd.convolve, default=stock)


def _suits_winograd(x: Maps, kernel: Kernel, padding: Padding) -> bool:
    return (
        padding == ((1, 1), (1, 1))
        and min(kernel.shape[2:]) >= _FEWEST_FOR_WINOGRAD
        and x.shape[1] % winograd.TILE == x.shape[2] % winograd.TILE == 0
        and x.dtype == jnp.float32  # its transforms magnify rounding errors
    )


def _forward(x: Maps, kernel: Kernel, padding: Padding) -> tuple[Convolved, tuple[Maps, Kernel]]:
    return convolve(x, kernel, padding), (x, kernel)


def _backward(
    padding: Padding, saved: tuple[Maps, Kernel], gradient: Convolved
) -> tuple[Maps, Kernel]:
    x, kernel = saved
    stock = jax.linear_transpose(lambda kernel: stock_convolve(x, kernel, padding), kernel)
    if _suits_winograd(x, kernel, padding):
        for_maps = convolve(gradient, kernel[::-1, ::-1].swapaxes(2, 3), padding)
        on_cpu = functools.partial(winograd.kernel_gradient, x, gradient)
    else:
        transposed = jax.linear_transpose(lambda x: stock_convolve(x, kernel, padding), x)
        (for_maps,) = transposed(gradient)
        on_cpu = functools.partial(_kernel_gradient, x, gradient, padding)
    if x.shape[-1] < _FEWEST_CHANNELS:
        return for_maps, stock(gradient)[0]
    return for_maps, jax.lax.platform_dependent(cpu=on_cpu, default=lambda: stock(gradient)[0])


convolve.defvjp(_forward, _backward)


def _kernel_gradient(x: Maps, gradient: Convolved, padding: Padding) -> Kernel:
    """Returns a product for each band of rows: the input shifted down, by the gradient shifted
    across.

    XLA's own form, on a CPU, runs at a tenth to a third of the rate of a matrix product.
    """
    count, height, width, inputs = x.shape
    tall, wide = (1 + before + after for before, after in padding)
    fitting = [
        r for r in range(1, height + 1) if height % r == 0 and count * r * width <= _PIXELS_A_BAND
    ]
    rows = max(fitting, default=1)
    x = jnp.pad(x, ((0, 0), padding[0], (0, 0), (0, 0)))
    gradient = jnp.pad(gradient, ((0, 0), (0, 0), padding[1][::-1], (0, 0)))

    def add_band(band: Any, total: Array) -> Array:
        down = [jax.lax.dynamic_slice_in_dim(x, band * rows + a, rows, 1) for a in range(tall)]
        part = jax.lax.dynamic_slice_in_dim(gradient, band * rows, rows, 1)
        across = [part[:, :, b : b + width] for b in reversed(range(wide))]
        left, right = (
            jnp.concatenate(m, -1).reshape(-1, len(m) * m[0].shape[-1]) for m in (down, across)
        )
        # The barrier makes XLA transpose first, after which it picks its fastest product.
        return total + jnp.matmul(
            jax.lax.optimization_barrier(left.T), right, preferred_element_type=total.dtype
        )

    total = jnp.zeros((tall * inputs, wide * gradient.shape[-1]), jnp.float32)
    total = jax.lax.fori_loop(0, height // rows, add_band, total)
    return total.reshape(tall, inputs, wide, -1).swapaxes(1, 2).astype(x.dtype)

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from savipp_model.layers.blocks import Builder, UpConv
from savipp_model.layers.convolution import convolve, convolve_halving, stock_convolve


def test_phases_equal_the_stock_transposed_convolution():
    rng = np.random.default_rng(0)
    layer, x = UpConv(3, 4, Builder(rng)), rng.standard_normal((2, 3, 5, 3), np.float32)
    with jax.default_matmul_precision("highest"):
        np.testing.assert_allclose(
            layer(x), jax.lax.conv_transpose(x, layer.kernel[...], (2, 2), "SAME"), atol=1e-5
        )


def test_kernels_start_as_flax_draws_them():
    ours = Builder(np.random.default_rng(0)).lecun_normal(None, (3, 3, 64, 128))
    theirs = jax.nn.initializers.lecun_normal()(jax.random.key(0), ours.shape)
    assert np.allclose([ours.std(), ours.max()], [theirs.std(), theirs.max()], rtol=0.01)
    square = np.asarray(Builder(np.random.default_rng(0)).orthogonal(None, (8, 8)))
    np.testing.assert_allclose(square @ square.T, np.eye(8), atol=1e-6)


@pytest.mark.parametrize("padding", [((1, 1), (1, 1)), ((1, 0), (1, 1)), ((2, 2), (2, 2))])
def test_our_convolution_has_the_stock_gradients(padding):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((3, 40, 30, 48), np.float32)
    kernel = rng.standard_normal((*(1 + sum(sides) for sides in padding), 48, 5), np.float32)
    with jax.default_matmul_precision("highest"):
        ours, stock = (
            jax.grad(lambda x, k, f=f: jnp.sin(f(x, k, padding) / 50).sum(), (0, 1))(x, kernel)
            for f in (convolve, stock_convolve)
        )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), ours, stock)


@pytest.mark.parametrize(
    ("rows", "dtype", "tolerance"),
    [(8, "float32", 1e-5), (6, "float32", 1e-5), (8, "bfloat16", 1e-2)],
)
def test_our_wide_convolution_has_the_stock_values_and_gradients(rows, dtype, tolerance):
    """The first case is Winograd's. The others would not fit its tiles, or would round badly."""
    rng, padding = np.random.default_rng(0), ((1, 1), (1, 1))
    shapes = (2, rows, 12, 128), (3, 3, 128, 160), (2, rows, 12, 160)
    given = [jnp.asarray(rng.standard_normal(shape), dtype) for shape in shapes]

    def both_ways(function, x, kernel, gradient):
        y, backward = jax.vjp(lambda x, kernel: function(x, kernel, padding), x, kernel)
        return [each.astype(jnp.float32) for each in (y, *backward(gradient))]

    with jax.default_matmul_precision("highest"):
        ours, stock = (jax.jit(partial(both_ways, f))(*given) for f in (convolve, stock_convolve))
    for found, expected in zip(ours, stock, strict=True):
        np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize(("size", "rows"), [(1, 8), (2, 8), (3, 8), (3, 7), (5, 8)])
def test_our_strided_convolution_has_the_stock_values_and_gradients(size, rows):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((2, rows, 6, 48), np.float32)
    kernel = rng.standard_normal((size, size, 48, 5), np.float32)
    with jax.default_matmul_precision("highest"):
        ours, stock = (
            jax.jit(jax.value_and_grad(lambda x, k, f=f: jnp.sin(f(x, k) / 50).sum(), (0, 1)))(
                x, kernel
            )
            for f in (convolve_halving, lambda x, k: stock_convolve(x, k, "SAME", 2))
        )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), ours, stock)


def test_our_group_norm_is_flaxs():
    rng = np.random.default_rng(0)
    x = 1 + 3 * rng.standard_normal((2, 5, 7, 96), np.float32)
    ours, theirs = Builder(rng).group_norm(96), nnx.GroupNorm(96, 32, rngs=nnx.Rngs(0))
    for name in ("scale", "bias"):
        getattr(ours, name)[...] = getattr(theirs, name)[...] = rng.random(96, np.float32)
    np.testing.assert_allclose(ours(x), theirs(x), atol=1e-5)


def test_our_layer_norm_has_flaxs_values_and_gradients():
    rng = np.random.default_rng(0)
    x = 1 + 3 * rng.standard_normal((2, 5, 24), np.float32)
    layers = Builder(rng).layer_norm(24), nnx.LayerNorm(24, rngs=nnx.Rngs(0))
    for name in ("scale", "bias"):
        getattr(layers[0], name)[...] = getattr(layers[1], name)[...] = rng.random(24, np.float32)
    both_ways = jax.jit(jax.value_and_grad(lambda layer, x: jnp.sin(layer(x)).mean(), (0, 1)))
    ours, theirs = (jax.tree.leaves(both_ways(layer, x)) for layer in layers)
    assert len(ours) == 4
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-6), ours, theirs)

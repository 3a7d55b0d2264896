import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from savipp_model.layers.blocks import Builder, GroupNorm, UpConv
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
    ours, theirs = GroupNorm(96, Builder(rng)), nnx.GroupNorm(96, 32, rngs=nnx.Rngs(0))
    for name in ("scale", "bias"):
        getattr(ours, name)[...] = getattr(theirs, name)[...] = rng.random(96, np.float32)
    np.testing.assert_allclose(ours(x), theirs(x), atol=1e-5)

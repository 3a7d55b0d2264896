import jax
import jax.numpy as jnp
import numpy as np
import pytest

from savipp_model.nn.anchors import ATTENTION, Anchors
from savipp_model.nn.convolution import convolve, stock_convolve
from savipp_model.nn.layers import Builder, UpConv
from savipp_model.nn.losses import slot_contrast_loss, slots_in_use, sparse_depth_loss


def test_the_sparse_loss_on_paper():
    metres = np.array([[[[np.e - 1, 0, np.e**2 - 1]]]], np.float32)
    assert sparse_depth_loss(jnp.full(metres.shape, 4.0), metres) == pytest.approx([9 + 4])


@pytest.mark.parametrize("missing", [0, -1, np.nan])
def test_no_valid_pixel_gives_a_zero_loss_and_gradient(missing):
    """Field reports 5 and 31."""
    metres = jnp.full((2, 1, 3, 3), missing)
    loss, gradient = jax.value_and_grad(lambda p: sparse_depth_loss(p, metres).mean())(
        jnp.ones(metres.shape)
    )
    assert loss == 0
    assert (gradient == 0).all()


def test_contrast_on_paper():
    steady = jnp.broadcast_to(jnp.eye(4).reshape(2, 1, 2, 4), (2, 3, 2, 4))
    np.testing.assert_allclose(slot_contrast_loss(steady), np.log1p(3 * np.exp(-10)), atol=1e-6)
    np.testing.assert_allclose(slot_contrast_loss(jnp.ones_like(steady)), np.log(4), atol=1e-6)


def test_slots_in_use():
    masks = np.array([[[[0, 2], [2, 1]]], [[[3, 3], [3, 3]]]])
    assert slots_in_use(jax.nn.one_hot(masks, 4, axis=2)).tolist() == [3, 1]


def test_the_anchor_bias_on_paper():
    anchors = Anchors.of_boxes(jnp.array([[[0, 0, 0, 0], [0, 0, 0.25, 0.25]]]), (4, 4))
    background, near = np.asarray(anchors.bias(ATTENTION._make((3, 2, 2)), 4, 4))[0]
    assert not background.any()
    np.testing.assert_allclose(near[0, :2], [3, 3 - 2 * np.log(1 + 2 * 2**2)], rtol=1e-6)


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

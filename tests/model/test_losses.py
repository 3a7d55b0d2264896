import jax
import jax.numpy as jnp
import numpy as np
import pytest

from savipp_model.families.region.network.maps import largest
from savipp_model.layers.losses import slot_contrast_loss, slots_in_use, sparse_depth_loss


def test_the_sparse_loss_on_paper():
    metres = np.array([[[[np.e - 1, 0, np.e**2 - 1]]]], np.float32)
    assert sparse_depth_loss(jnp.full(metres.shape, 4.0), metres) == pytest.approx([9 + 4])


@pytest.mark.parametrize("missing", [0, -1, np.nan])
def test_no_valid_pixel_gives_a_zero_loss_and_gradient(missing):
    """`where` alone would give a finite loss and a NaN gradient."""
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


def test_our_maximum_has_jaxs_gradient_and_a_finite_one_where_no_value_equals_it():
    ours = jax.grad(lambda values: largest(values, 1).sum())
    values = jnp.array([[1.0, 3, 2], [4, 4, 0]])
    np.testing.assert_array_equal(ours(values), [[0, 1, 0], [0.5, 0.5, 0]])
    np.testing.assert_array_equal(ours(jnp.full((1, 3), jnp.nan)), 0)  # NaN equals nothing

"""The training losses. Each gives one value a clip, and the trainer averages over the batch."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from savipp_model.layers.blocks import unit_length

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

_CONTRAST_TEMPERATURE = 0.1


def squared_error(
    predicted: Float[Array, "batch *rest"],
    target: Float[Array, "batch *rest"],
    where: Bool[Array, "batch *rest"] | None = None,
) -> Float[Array, " batch"]:
    return jnp.sum((predicted - target) ** 2, axis=tuple(range(1, target.ndim)), where=where)


def log_depth(
    metres: Float[Array, " *shape"],
) -> tuple[Float[Array, " *shape"], Bool[Array, " *shape"]]:
    """Returns log(1 + depth), and where there is a return."""
    has_return = metres > 0
    # Clean the target first: `where` after the log would still leak NaN gradients.
    return jnp.log1p(jnp.where(has_return, metres, 0)), has_return


def sparse_depth_loss(
    predicted: Float[Array, "batch time height width"],
    metres: Float[Array, "batch time height width"],
) -> Float[Array, " batch"]:
    """Returns squared error of log(1 + depth), summed over the pixels with a LiDAR return."""
    return squared_error(predicted, *log_depth(metres))


def slot_contrast_loss(slots: Float[Array, "batch time slots width"]) -> Float[Array, " batch"]:
    """Each slot must pick its own successor among all the batch's slots in the next frame."""
    batch, time, count, _ = slots.shape
    unit = unit_length(slots).swapaxes(0, 1).reshape(time, batch * count, -1)
    logits = jnp.einsum("tid,tjd->tij", unit[:-1], unit[1:]) / _CONTRAST_TEMPERATURE
    picked = jnp.diagonal(jax.nn.log_softmax(logits), axis1=1, axis2=2)
    return -picked.reshape(time - 1, batch, count).mean(axis=(0, 2))


def slots_in_use(logits: Float[Array, "batch time slots height width"]) -> Float[Array, " batch"]:
    """Returns how many slots win a pixel of the last frame. Near 1, the model has collapsed."""
    winners = jnp.argmax(logits[:, -1], axis=1, keepdims=True)
    won = winners == jnp.arange(logits.shape[2])[:, None, None]
    return won.any(axis=(2, 3)).sum(axis=1).astype(jnp.float32)

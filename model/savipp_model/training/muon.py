"""Muon: momentum, with each weight matrix's update made orthogonal. Small models learn to track
several times sooner with it than with Adam. The paper's rows do not use it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree

if TYPE_CHECKING:
    from jaxtyping import Array, Float

_MOMENTUM = 0.9
_THINNEST = 12  # a matrix with a shorter side is left to Adam, like the vectors
_WIDE = 64
_UPDATE_SIZE = 0.2  # root mean square, about that of Adam's updates


def scale_by_muon() -> optax.GradientTransformation:
    """Unlike Optax's, it orthogonalises matrices in two stacks, which compiles in a moment."""
    adam = optax.flatten(optax.scale_by_adam(b1=_MOMENTUM, b2=0.95))

    def update(gradients: dict[str, Array], state: Any, _: Any = None) -> tuple[dict, Any]:
        updates, state = adam.update(gradients, state)
        flat, unravel = ravel_pytree(gradients)
        blend = unravel(_MOMENTUM * state.mu + (1 - _MOMENTUM) * flat)
        ahead = {name: _as_matrix(name, weight) for name, weight in blend.items()}
        lying = {
            n: m.T if len(m) > m.shape[1] else m
            for n, m in ahead.items()
            if min(m.shape) >= _THINNEST
        }
        for wide in (False, True):
            stack = {name: m for name, m in lying.items() if (m.shape[1] > _WIDE) == wide}
            for name, matrix in _orthogonalise(stack).items():
                upright = matrix if matrix.shape == ahead[name].shape else matrix.T
                updates[name] = (
                    upright.reshape(gradients[name].shape) * _UPDATE_SIZE * matrix.shape[1] ** 0.5
                )
        return updates, state

    return optax.GradientTransformation(adam.init, update)


def _as_matrix(name: str, weight: Array) -> Float[Array, "inputs outputs"]:
    splits_heads = weight.ndim == 3 and "/out/" not in name
    return weight.reshape(len(weight), -1) if splits_heads else weight.reshape(-1, weight.shape[-1])


def _orthogonalise(matrices: dict[str, Array]) -> dict[str, Array]:
    """Five Newton-Schulz steps. Padding with zeros does not change the result."""
    if not matrices:
        return {}
    rows, columns = (max(m.shape[axis] for m in matrices.values()) for axis in (0, 1))
    x = jnp.stack(
        [jnp.pad(m, ((0, rows - len(m)), (0, columns - m.shape[1]))) for m in matrices.values()]
    )

    def step(_: int, x: Array) -> Array:
        gram = x @ x.mT
        return 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x

    x = jax.lax.fori_loop(0, 5, step, x / (jnp.linalg.norm(x, axis=(1, 2), keepdims=True) + 1e-20))
    return {
        name: y[: len(m), : m.shape[1]] for (name, m), y in zip(matrices.items(), x, strict=True)
    }

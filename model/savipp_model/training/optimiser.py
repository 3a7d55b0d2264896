"""The paper's optimiser: clipping by global norm, then Adam with a warm-up and cosine decay.

Small models learn to track several times sooner with Muon in Adam's place.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree

if TYPE_CHECKING:
    from jaxtyping import Array, Float

_THINNEST_MATRIX = 12
_FALLING = 0.6  # of the steps, with linear decay


def global_norm(gradients: dict[str, Array]) -> Float[Array, ""]:
    # The barrier keeps XLA from splitting the sum into a kernel for each weight, to be compiled.
    return jnp.linalg.norm(jax.lax.optimization_barrier(ravel_pytree(gradients)[0]))


def _as_matrix(name: str, weight: Array) -> Array | None:
    """Returns the weight as a matrix, for Muon. Vectors and thin matrices are left to Adam."""
    splits_heads = weight.ndim == 3 and "/out/" not in name
    inputs = math.prod(weight.shape[: 1 if splits_heads else -1])
    matrix = weight.reshape(inputs, -1)
    return matrix if min(matrix.shape) >= _THINNEST_MATRIX else None


def _stack(weights: dict[str, Array]) -> dict[str, Array]:
    """Returns a stack of the matrices of each shape, and the other weights as one vector."""
    stacks, rest = defaultdict(list), []
    for name, weight in sorted(weights.items()):
        if (matrix := _as_matrix(name, weight)) is None:
            rest.append(weight)
        else:
            wide = matrix.T if len(matrix) > matrix.shape[1] else matrix
            stacks["{}x{}".format(*wide.shape)].append(wide)
    matrices = {shape: jnp.stack(each) for shape, each in stacks.items()}
    return matrices | {"rest": ravel_pytree(rest)[0]}


def _on_stacks(inner: optax.GradientTransformation) -> optax.GradientTransformation:
    """Runs an optimiser on stacked weights, which takes fewer and larger products."""

    def update(gradients: Any, state: Any, weights: Any) -> tuple[Any, Any]:
        stacks, unstack = jax.vjp(_stack, gradients)  # a rearrangement's transpose is its inverse
        updates, state = inner.update(stacks, state, _stack(weights))
        return unstack(updates)[0], state

    return optax.GradientTransformation(lambda weights: inner.init(_stack(weights)), update)


def _matrix_axes(stacks: dict[str, Any]) -> dict[str, optax.contrib.MuonDimensionNumbers | None]:
    return dict.fromkeys(stacks, optax.contrib.MuonDimensionNumbers(1, 2)) | {"rest": None}


@dataclass(frozen=True)
class Recipe:
    steps: int
    learning_rate: float
    warmup_steps: int
    max_gradient_norm: float | None
    decay: Literal["cosine", "step", "linear"] = "cosine"
    method: Literal["adam", "muon"] = "adam"
    weight_decay: float = 0

    def schedule(self) -> optax.Schedule:
        if self.decay == "step":  # CRW's: 0.3 of the rate for the last fifth
            return optax.piecewise_constant_schedule(self.learning_rate, {self.steps * 4 // 5: 0.3})
        # A run shorter than the warm-up ends inside it.
        steps = max(self.steps, self.warmup_steps + 1)
        if self.decay == "linear":  # the full rate, and then a straight fall to 0
            falling = _FALLING * steps
            return lambda step: (
                self.learning_rate
                * jnp.minimum(
                    jnp.minimum(step / max(self.warmup_steps, 1), 1), (steps - step) / falling
                )
            )
        return optax.warmup_cosine_decay_schedule(0, self.learning_rate, self.warmup_steps, steps)

    def optimiser(self) -> optax.GradientTransformation:
        if self.method == "muon":
            muon = optax.contrib.muon(
                self.schedule(),
                beta=0.9,
                weight_decay=self.weight_decay,
                adam_b2=0.95,
                muon_weight_dimension_numbers=_matrix_axes,
                consistent_rms=0.2,  # about the size of Adam's updates
            )
            update = _on_stacks(muon)
        elif self.weight_decay:
            update = optax.flatten(optax.adamw(self.schedule(), weight_decay=self.weight_decay))
        else:  # on one flat vector, it is a few kernels to compile rather than a few a weight
            update = optax.flatten(optax.adam(self.schedule()))
        return optax.chain(optax.stateless(self._clip), update)

    def _clip(self, gradients: dict[str, Any], _: Any) -> dict[str, Any]:
        """The readout has a norm of its own, or box labels would scale the model's update."""
        if self.max_gradient_norm is None:
            return gradients
        clipped: dict[str, Any] = {}
        for is_readout in (False, True):
            group = {n: g for n, g in gradients.items() if n.startswith("readout/") == is_readout}
            flat, unravel = ravel_pytree(group)
            factor = jnp.minimum(1, self.max_gradient_norm / (global_norm(group) + 1e-6))
            clipped |= unravel(flat * factor)
        return clipped

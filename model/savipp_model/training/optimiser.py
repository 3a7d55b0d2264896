"""The paper's optimiser: clipping by global norm, then Adam with a warm-up and cosine decay."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree

from savipp_model.training.muon import scale_by_muon

if TYPE_CHECKING:
    from jaxtyping import Array, Float


def global_norm(gradients: dict[str, Array]) -> Float[Array, ""]:
    # The barrier keeps XLA from splitting the sum into a kernel for each weight, to be compiled.
    return jnp.linalg.norm(jax.lax.optimization_barrier(ravel_pytree(gradients)[0]))


@dataclass(frozen=True)
class Recipe:
    steps: int
    learning_rate: float
    warmup_steps: int
    max_gradient_norm: float | None
    decay: Literal["cosine", "step"] = "cosine"
    method: Literal["adam", "muon"] = "adam"

    def schedule(self) -> optax.Schedule:
        if self.decay == "step":  # CRW's: 0.3 of the rate for the last fifth
            return optax.piecewise_constant_schedule(self.learning_rate, {self.steps * 4 // 5: 0.3})
        # A run shorter than the warm-up ends inside it.
        steps = max(self.steps, self.warmup_steps + 1)
        return optax.warmup_cosine_decay_schedule(0, self.learning_rate, self.warmup_steps, steps)

    def optimiser(self) -> optax.GradientTransformation:
        # On one flat vector, Adam is a few kernels to compile rather than a few for each weight.
        direction = (
            scale_by_muon() if self.method == "muon" else optax.flatten(optax.scale_by_adam())
        )
        return optax.chain(
            optax.stateless(self._clip), direction, optax.scale_by_learning_rate(self.schedule())
        )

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

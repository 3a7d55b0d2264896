"""One training step, as a pure function."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from savipp_model.interface import Batch, Keys, Losses, Network
from savipp_model.layers.architecture import Architecture, Weights, true_float32
from savipp_model.training.optimiser import Recipe, global_norm

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Key, UInt32


class State(NamedTuple):
    weights: Weights  # those that are trained
    optimiser: Any
    step: Array
    seed: UInt32[Array, ""]


class Report(NamedTuple):
    losses: Losses
    gradient_norm: Float[Array, ""]


@dataclass(frozen=True)
class Trainer:
    architecture: Architecture
    recipe: Recipe
    accumulate: int = 1  # the batch is taken in this many parts, to save memory

    def initial_state(self, weights: Weights, seed: int | Array) -> State:
        optimiser = self.recipe.optimiser().init(weights)
        return State(weights, optimiser, jnp.int32(0), jnp.uint32(seed))

    @true_float32()
    def step(
        self, state: State, batch: Batch, frozen: Weights | None = None
    ) -> tuple[State, Report]:
        gradients, losses = self._gradients(state.weights, frozen or {}, batch, _keys(state, batch))
        updates, optimiser = self.recipe.optimiser().update(
            gradients, state.optimiser, state.weights
        )
        weights = optax.apply_updates(state.weights, updates)
        report = Report(losses, global_norm(gradients))
        return State(weights, optimiser, state.step + 1, state.seed), report

    @true_float32()
    def losses(self, state: State, batch: Batch, frozen: Weights | None = None) -> Losses:
        keys = _keys(state, batch)

        def of_part(part: tuple[Batch, Key[Array, " part"]]) -> Losses:
            return self._objective(
                state.weights, frozen or {}, part[0], keys._replace(clips=part[1])
            )[1]

        return _join(jax.lax.map(of_part, self._split(batch, keys.clips)))

    def _objective(
        self, weights: Weights, frozen: Weights, batch: Batch, keys: Keys
    ) -> tuple[Float[Array, ""], Losses]:
        model: Network = self.architecture.with_weights(weights | frozen)
        losses = model.losses(batch, keys)
        return jnp.mean(sum(losses.terms.values())), losses

    def _gradients(
        self, weights: Weights, frozen: Weights, batch: Batch, keys: Keys
    ) -> tuple[Weights, Losses]:
        gradient = jax.grad(self._objective, has_aux=True)
        if self.accumulate == 1:
            return gradient(weights, frozen, batch, keys)

        def add(total: Weights, part: tuple[Batch, Key[Array, " part"]]) -> tuple[Weights, Losses]:
            gradients, losses = gradient(weights, frozen, part[0], keys._replace(clips=part[1]))
            return optax.tree.add_scale(total, 1 / self.accumulate, gradients), losses

        parts = self._split(batch, keys.clips)
        total, losses = jax.lax.scan(add, optax.tree.zeros_like(weights), parts)
        return total, _join(losses)

    def _split(
        self, batch: Batch, keys: Key[Array, " batch"]
    ) -> tuple[Batch, Key[Array, "parts part"]]:
        """Parts take every n-th clip, so that each part is spread over all devices."""
        return jax.tree.map(
            lambda x: x.reshape(-1, self.accumulate, *x.shape[1:]).swapaxes(0, 1), (batch, keys)
        )


def _join(losses: Losses) -> Losses:
    return jax.tree.map(lambda x: x.T.reshape(-1), losses)


def _keys(state: State, batch: Batch) -> Keys:
    shared, own = jax.random.split(jax.random.fold_in(jax.random.key(state.seed), state.step))
    return Keys(shared, jax.random.split(own, len(jax.tree.leaves(batch)[0])))


def compiler_options() -> dict[str, Any]:
    """On a CPU, LLVM's costlier passes take a quarter of the compilation, and speed up no step."""
    quick = {"xla_backend_optimization_level": 1, "xla_llvm_disable_expensive_passes": True}
    return quick if jax.default_backend() == "cpu" else {}

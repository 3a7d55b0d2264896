"""From a config to a model, and between a model and its plain named weights."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from savipp_model.layers.blocks import Builder

if TYPE_CHECKING:
    from jaxtyping import Array

Weights = dict[str, "Array"]  # by path, such as "decoder/alpha/kernel"


@contextmanager
def true_float32() -> Iterator[None]:
    """Trace every model under this. Accelerators otherwise round the operands of float32 products
    to 10 bits or fewer. It leaves products in bfloat16 as they are."""
    with jax.default_matmul_precision("highest"):
        yield


@dataclass(frozen=True)
class Architecture:
    """A model without its weights, which can be a static argument of `jax.jit`."""

    config: Any  # a `ModelConfig`
    dtype: str = "float32"
    rematerialise: bool = False

    def initial_weights(self, seed: int) -> Weights:
        return _named(nnx.state(self._build(np.random.default_rng(seed))))

    def weight_shapes(self) -> dict[str, jax.ShapeDtypeStruct]:
        return _named(self._skeleton[1])

    def without_weights(self) -> Any:
        return nnx.merge(*self._skeleton)

    def with_weights(self, weights: Mapping[str, Array]) -> Any:
        return self.with_only({name: weights[name] for name in self.weight_shapes()})

    def with_only(self, weights: Mapping[str, Array]) -> Any:
        """Returns the model for a program that reads only these of its weights."""
        graph, state = self._skeleton
        arrays = {name: jnp.asarray(weight) for name, weight in weights.items()}
        filled = jax.tree.map_with_path(lambda path, shape: arrays.get(_name(path), shape), state)
        return nnx.merge(graph, filled)

    @cached_property
    def _skeleton(self) -> tuple[Any, Any]:
        return nnx.split(nnx.eval_shape(lambda: self._build(None)))

    def _build(self, random: np.random.Generator | None) -> nnx.Module:
        make = Builder(random, jnp.dtype(self.dtype))
        return self.config.build(make, self.rematerialise)


def _named(state: Any) -> dict[str, Any]:
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(state)}


def _name(path: tuple) -> str:
    return jax.tree_util.keystr(path[:-1], simple=True, separator="/")  # the last key is "value"

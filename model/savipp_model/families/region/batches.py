"""Running a region's encoder, and the rest of its network, on many views at a time."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from savipp_model.layers.architecture import Architecture, Weights, true_float32

Given = TypeVar("Given")
Result = TypeVar("Result")

_ON_AN_ACCELERATOR = (16,)  # views; it takes about as long for one


def in_batches(
    program: Callable[[list[Given]], list[Result]], items: Sequence[Given], on_a_cpu: Sequence[int]
) -> list[Result]:
    """Applies a program to batches of a few sizes, since it is compiled for each.

    A batch has the first size that it can fill, or else is padded to the last.
    """
    sizes = on_a_cpu if jax.default_backend() == "cpu" else _ON_AN_ACCELERATOR
    results: list[Result] = []
    while left := len(items) - len(results):
        size = next((size for size in sizes if size <= left), sizes[-1])
        batch = list(items[len(results) : len(results) + size])
        results += program(batch + batch[-1:] * (size - len(batch)))[: len(batch)]
    return results


def is_encoders(weight_name: str) -> bool:
    return weight_name.startswith("encoder/")


class RegionEncoder:
    """An encoder whose weights no longer change.

    A CPU rearranges the weights for every product, and a few images in a batch share that cost.
    """

    def __init__(
        self, architecture: Architecture, weights: Weights, on_a_cpu: Sequence[int]
    ) -> None:
        own = {name: x for name, x in weights.items() if is_encoders(name)}
        ready = jax.device_put(architecture.config.encoder.for_inference(own))
        self._program, self._sizes = functools.partial(_encode, architecture, ready), on_a_cpu

    def __call__(
        self, images: Sequence[UInt8[np.ndarray, "large large 3"]]
    ) -> list[Float[Array, "cells cells channels"]]:
        return in_batches(self._program, images, self._sizes)


@functools.partial(jax.jit, static_argnums=0)
@true_float32()
def _encode(
    architecture: Architecture, weights: Weights, images: Sequence[UInt8[Array, "large large 3"]]
) -> list[Float[Array, "cells cells channels"]]:
    return list(architecture.with_only(weights).encode(jnp.stack(images)))

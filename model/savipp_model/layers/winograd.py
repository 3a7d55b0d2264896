"""A 3x3 convolution by Winograd's F(4x4, 3x3), which needs a quarter of the multiplications.

Each 6x6 tile of the input, and the kernel, are evaluated as polynomials at 6x6 points. There the
convolution is one matrix product for each point (Lavin and Gray, 2016).
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np
from jax.lax import optimization_barrier

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    from savipp_model.layers.convolution import Convolved, Kernel, Maps

TILE = 4  # the side of a tile of outputs
_POINTS = (0, 1, -1, 2, -0.5)  # and infinity; these round less than the usual 2 and -2


def _evaluation(side: int) -> Float[np.ndarray, "36 side*side"]:
    """Returns the matrix that evaluates a square of coefficients at the points."""
    along_one_axis = np.vstack([np.vander(_POINTS, side, increasing=True), np.eye(side)[-1]])
    return np.kron(along_one_axis, along_one_axis)


_OF_KERNEL, _OF_OUTPUTS = np.float32(_evaluation(3)), np.float32(_evaluation(TILE))
_OF_INPUTS = np.float32(np.linalg.inv(_evaluation(6)).T)


def convolve(x: Maps, kernel: Kernel) -> Convolved:
    """Convolves with SAME padding. The sides of the maps must be multiples of `TILE`."""
    count, height, width, inputs = x.shape
    weights = (_OF_KERNEL @ kernel.reshape(9, -1)).reshape(36, inputs, -1)
    # The barriers keep XLA from fusing the three products into a slower kernel.
    products = optimization_barrier(_transformed(x)) @ optimization_barrier(weights)
    tiles = _OF_OUTPUTS.T @ products.reshape(36, -1)
    tiles = tiles.reshape(TILE, TILE, count, height // TILE, width // TILE, -1)
    return tiles.transpose(2, 3, 0, 4, 1, 5).reshape(count, height, width, -1)


def kernel_gradient(x: Maps, gradient: Convolved) -> Kernel:
    """Returns the gradient of `convolve`'s kernel, from that of its result."""
    count, height, width, outputs = gradient.shape
    tiles = gradient.reshape(count, height // TILE, TILE, width // TILE, TILE, outputs)
    tiles = optimization_barrier(tiles.transpose(2, 4, 0, 1, 3, 5).reshape(TILE * TILE, -1))
    products = (_OF_OUTPUTS @ tiles).reshape(36, -1, outputs)
    weights = optimization_barrier(_transformed(x).swapaxes(1, 2)) @ products
    return (_OF_KERNEL.T @ weights.reshape(36, -1)).reshape(3, 3, -1, outputs)


def _transformed(x: Maps) -> Float[Array, "36 tiles inputs"]:
    _, height, width, inputs = x.shape
    padded = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    tiles = [padded[:, a : a + height : TILE, b : b + width : TILE] for a, b in np.ndindex(6, 6)]
    return (_OF_INPUTS @ jnp.stack(tiles).reshape(36, -1)).reshape(36, -1, inputs)

"""From the last map and the network's coarse outputs to each class's probability at a pixel."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from savipp_model.families.forecaster.sampling import bilinear, blur, pool, resize, take_at

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Integer, UInt8

_COARSER = 3


class Warp(NamedTuple):
    """For any array of pixels: where each comes from, and how it mixes its sources."""

    origin: Float[Array, "2 *pixels"]
    mixture: Float[Array, "4 *pixels"]
    unmoved: UInt8[Array, "*pixels"]  # its class in the last map

    @staticmethod
    def of(
        shift: Float[Array, "2 rows columns"],
        logits: Float[Array, "4 rows columns"],
        last: UInt8[Array, "height width"],
    ) -> Warp:
        origin = jnp.indices(last.shape, jnp.float32) - resize(shift, last.shape)
        return Warp(origin, resize(jax.nn.softmax(logits, axis=0), last.shape), last)


@struct.dataclass
class WarpSources:
    """The last map, sharp and at two degrees of blur. Its methods take one clip's."""

    sharp: UInt8[Array, "*batch height width"]
    soft: Float[Array, "*batch classes rows columns"]
    softer: Float[Array, "*batch classes few_rows few_columns"]
    stride: int = struct.field(pytree_node=False)

    @staticmethod
    def of(
        last: UInt8[Array, "*batch height width"],
        shares: Float[Array, "*batch classes rows columns"],
        stride: int,
    ) -> WarpSources:
        return WarpSources(last, blur(shares), blur(pool(shares, _COARSER)), stride)

    def probability(self, warp: Warp, wanted: Integer[Array, "..."]) -> Float[Array, "..."]:
        """Returns that of the `wanted` classes, which are broadcast against the pixels."""
        known = jnp.minimum(wanted, len(self.soft) - 1)

        def blurred(planes: Array, side: int) -> Array:
            cells = (warp.origin + 0.5) / side - 0.5
            return bilinear(lambda *cell: take_at(planes, known, *cell), cells, planes.shape[1:])

        sources = [
            bilinear(
                lambda *pixel: take_at(self.sharp, *pixel) == wanted, warp.origin, self.sharp.shape
            ),
            blurred(self.soft, self.stride),
            blurred(self.softer, _COARSER * self.stride),
            warp.unmoved == wanted,
        ]
        return jnp.asarray(
            sum(share * each for share, each in zip(warp.mixture, sources, strict=True))
        )

    def likeliest(self, warp: Warp) -> UInt8[Array, "height width"]:
        each = jax.lax.map(
            lambda wanted: self.probability(warp, wanted), jnp.arange(len(self.soft))
        )
        return jnp.argmax(each, axis=0).astype(jnp.uint8)

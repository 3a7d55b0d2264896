"""From the last map and the network's coarse outputs to each class's chance at a pixel."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from savipp_model.nn.forecaster.sampling import bilinear, blur, pool, resize, take_at

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Integer, UInt8

_COARSER = 3
_AT_ONCE = 8192  # pixels for which every class is weighed


class Warp(NamedTuple):
    """For any array of pixels: where each comes from, and how it mixes its sources."""

    origin: Float[Array, "2 *pixels"]
    mixture: Float[Array, "4 *pixels"]
    unmoved: UInt8[Array, "*pixels"]  # its class in the last map

    @staticmethod
    def of(
        shift: Float[Array, "*time 2 rows columns"],
        logits: Float[Array, "*time 4 rows columns"],
        last: UInt8[Array, "height width"],
        spacing: int,
    ) -> Warp:
        """At every `spacing`-th pixel."""
        unmoved = last[spacing // 2 :: spacing, spacing // 2 :: spacing]
        pixels = jnp.indices(unmoved.shape, jnp.float32) * spacing + spacing // 2
        origin = pixels - resize(shift, unmoved.shape)
        mixture = resize(jax.nn.softmax(logits, axis=-3), unmoved.shape)
        return Warp(jnp.moveaxis(origin, -3, 0), jnp.moveaxis(mixture, -3, 0), unmoved)


@struct.dataclass
class Sources:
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
    ) -> Sources:
        return Sources(last, blur(shares), blur(pool(shares, _COARSER)), stride)

    def chance(self, warp: Warp, wanted: Integer[Array, "..."]) -> Float[Array, "..."]:
        """Of the `wanted` classes, which are broadcast against the pixels."""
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
        """Chances add up to 1 at most, so a class with over half has won. Few pixels have none."""
        size, classes = self.sharp.shape, jnp.arange(len(self.soft))[:, None]
        warp = jax.tree.map(lambda x: x.reshape(*x.shape[:-2], -1), warp)
        nearest = (
            jnp.clip(jnp.rint(x).astype(int), 0, n - 1)
            for x, n in zip(warp.origin, size, strict=True)
        )
        first = take_at(self.sharp, *nearest)
        is_open = (self.chance(warp, first) <= 0.5) | (first >= len(self.soft))
        # The open pixels come first. Weighing a few others after them changes nothing.
        at_once = min(_AT_ONCE, len(first))
        (order,) = jnp.nonzero(is_open, size=len(first))

        def settle(part: Array, found: Array) -> Array:
            pixels = jax.lax.dynamic_slice_in_dim(order, part * at_once, at_once)
            chances = self.chance(jax.tree.map(lambda x: x[..., pixels], warp), classes)
            return found.at[pixels].set(jnp.argmax(chances, axis=0).astype(found.dtype))

        return jax.lax.fori_loop(0, -(-is_open.sum() // at_once), settle, first).reshape(size)

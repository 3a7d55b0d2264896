"""The forecaster with no layers: predict one motion, warp the last map, and correct it.

No weight belongs to a class. The network sees only sums over classes, and its output mixes
per-class maps with weights that all classes share. Reordering the classes therefore reorders the
output and changes nothing else.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from savipp_model.families.forecaster.config import ForecasterConfig
from savipp_model.families.forecaster.sampling import pool
from savipp_model.families.forecaster.whole_map import motion
from savipp_model.families.forecaster.whole_map.warping import Warp, WarpSources
from savipp_model.layers.blocks import Builder, position_grid

if TYPE_CHECKING:
    from jaxtyping import Array, Float, UInt8

    Maps = UInt8[Array, "batch time height width"]

_GUESSES = motion.SCALES * motion.LAGS
_FEATURES = 2 * _GUESSES + 2 * motion.SCALES + 5
# The mixture starts almost wholly on the warped last map, and the warp at rest: copy-last.
_MIXTURE_START = np.array([3, 0, 0, 0], np.float32)


class _Step(NamedTuple):
    """What the network says of one future frame, on its coarse grid."""

    shift: Float[Array, "batch 2 rows columns"]  # pixels moved since the last map
    mixture: Float[Array, "batch 4 rows columns"]  # logits


class WholeMapForecaster(nnx.Module):
    def __init__(self, config: ForecasterConfig, make: Builder) -> None:
        self.config = config
        width, make = config.width, make.precise
        self.embed = make.dense(_FEATURES, width)
        self.local = make.conv(width, width, 3)
        self.wide = nnx.List([make.conv(width, width, 3) for _ in range(2)])
        self.whole = make.dense(width, width)
        self.recur = make.dense(2 * width + 2, 2 * width)
        self.out = make.dense(width, _GUESSES + 2 + 4, kernel_init=nnx.initializers.zeros)

    def __call__(self, past: Maps, horizon: int) -> UInt8[Array, "batch horizon height width"]:
        shares = self._shares(past)

        def clip(given: tuple[WarpSources, _Step]) -> Array:
            last, steps = given
            return jax.lax.map(
                lambda step: last.likeliest(Warp.of(step.shift, step.mixture, last.sharp)), steps
            )

        sources = WarpSources.of(past[:, -1], shares[:, -1], self.config.stride)
        return jax.lax.map(clip, (sources, self._roll_out(shares, horizon)))

    def _shares(self, maps: Maps) -> Float[Array, "batch time classes rows columns"]:
        def share(number: Array) -> Array:  # one at a time, since a full-size map is large
            return pool(maps == number, self.config.stride)

        return jnp.moveaxis(
            jax.lax.map(share, jnp.arange(self.config.classes, dtype=maps.dtype)), 0, 2
        )

    def _roll_out(self, shares: Float[Array, "batch time classes _ _"], horizon: int) -> _Step:
        velocity, evidence = motion.measure(shares)
        context = self._context(shares[:, -1], velocity, evidence)
        guesses = velocity.transpose(0, 3, 4, 2, 1)

        def step(carried: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], _Step]:
            state, shift = carried
            inputs = jnp.concatenate([state, context, jnp.tanh(shift / 8)], axis=-1)
            gate, candidate = jnp.split(self.recur(inputs), 2, axis=-1)
            state += nnx.sigmoid(gate - 1) * (jnp.tanh(candidate) - state)
            trust, push, mixture = jnp.split(self.out(state), [_GUESSES, _GUESSES + 2], axis=-1)
            shift += jnp.sum(guesses * trust[..., None, :], axis=-1) / 2 + push / 4
            outputs = (shift * self.config.stride, mixture + _MIXTURE_START)
            return (state, shift), _Step(*(jnp.moveaxis(x, -1, 1) for x in outputs))

        start = (jnp.tanh(context), jnp.zeros((*context.shape[:3], 2)))
        _, steps = jax.lax.scan(step, start, length=horizon)
        return jax.tree.map(lambda x: x.swapaxes(0, 1), steps)

    def _context(
        self, last: Float[Array, "batch classes _ _"], velocity: Array, evidence: Array
    ) -> Float[Array, "batch rows columns width"]:
        batch, _, rows, columns = evidence.shape
        grid = jnp.moveaxis(position_grid(rows, columns), -1, 0)
        # What kind of thing is here is told by its class's size and place, never by its number.
        here = pool(last, 2)
        area = here.mean(axis=(2, 3)) + 1e-4
        height = (here * grid[0]).mean(axis=(2, 3)) / area
        spread = (here * jnp.abs(grid[1])).mean(axis=(2, 3)) / area
        traits = jnp.einsum(
            "bchw,tbc->bthw", here, jnp.stack([jnp.log(area) / 2 + 1, 2 * height, spread])
        )
        speeds = jnp.arcsinh(2 * velocity).reshape(batch, -1, rows, columns)
        features = [speeds, evidence, traits, jnp.broadcast_to(grid, (batch, *grid.shape))]
        x = nnx.relu(self.embed(jnp.moveaxis(jnp.concatenate(features, axis=1), 1, -1)))
        x += nnx.relu(self.local(x))
        wide = jnp.moveaxis(pool(jnp.moveaxis(x, -1, 1), 3), 1, -1)
        for conv in self.wide:
            wide += nnx.relu(conv(wide))
        # The camera's own motion shows only in the whole frame.
        wide += self.whole(wide.mean(axis=(1, 2), keepdims=True))
        return x + jax.image.resize(wide, x.shape, "linear") / 2

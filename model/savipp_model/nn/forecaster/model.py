"""Future class maps: predict motion, warp the last map, and correct it.

No weight belongs to a class. The network sees only sums over classes, and its output mixes
per-class maps with weights that all classes share. Reordering the classes therefore reorders the
output and changes nothing else.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from savipp_model.nn.forecaster import motion
from savipp_model.nn.forecaster.config import ForecasterConfig
from savipp_model.nn.interface import Batch, Keys, Losses
from savipp_model.nn.layers import Builder, position_grid

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int, UInt8

    Maps = UInt8[Array, "batch time height width"]

_GUESSES = motion.SCALES * motion.LAGS
_FEATURES = 2 * _GUESSES + 2 * motion.SCALES + 5
# The mixture starts almost wholly on the warped last map, and the warp at rest: copy-last.
_MIXTURE_START = np.array([3, 0, 0, 0], np.float32)


class _Step(NamedTuple):
    """What the network says of one future frame, on its coarse grid."""

    shift: Float[Array, "batch 2 rows columns"]  # pixels moved since the last map
    mixture: Float[Array, "batch 4 rows columns"]  # logits


class Forecaster(nnx.Module):
    def __init__(
        self, config: ForecasterConfig, make: Builder, rematerialise: bool = False
    ) -> None:
        self.config = config
        width, make = config.width, make.precise
        self.embed = make.dense(_FEATURES, width)
        self.local = make.conv(width, width, 3)
        self.wide = nnx.List([make.conv(width, width, 3) for _ in range(2)])
        self.whole = make.dense(width, width)
        self.recur = make.dense(2 * width + 2, 2 * width)
        self.out = make.dense(width, _GUESSES + 2 + 4, kernel_init=nnx.initializers.zeros)

    def losses(self, batch: Batch, keys: Keys) -> Losses:
        """Cross-entropy at one pixel a cell. Rare classes weigh more, as they do in mIoU."""
        assert batch.class_maps is not None
        past, future = jnp.split(batch.class_maps, [self.config.context], axis=1)
        shares, stride = self._shares(past), self.config.stride
        truth = future[..., stride // 2 :: stride, stride // 2 :: stride].astype(jnp.int32)
        steps = self._roll_out(shares, future.shape[1])
        chance = self._chance(past[:, -1], shares[:, -1], steps, truth, stride)
        rarity = (shares[:, -1].mean(axis=(-2, -1)) + 0.002) ** -0.5
        weight = jax.vmap(lambda each, wanted: each.take(wanted, fill_value=0))(rarity, truth)
        surprise = jnp.sum(-weight * jnp.log(chance + 0.01), axis=(1, 2, 3))
        return Losses({"classes": surprise / jnp.maximum(weight.sum(axis=(1, 2, 3)), 1)}, {})

    def scores(
        self, past: Maps, horizon: int
    ) -> Float[Array, "batch horizon classes height width"]:
        """Each class's probability in each of the next `horizon` frames."""
        return self._each_frame(past, horizon, lambda scores: scores)

    def __call__(self, past: Maps, horizon: int) -> UInt8[Array, "batch horizon height width"]:
        return self._each_frame(past, horizon, lambda s: jnp.argmax(s, axis=1).astype(jnp.uint8))

    def _each_frame(self, past: Maps, horizon: int, reduce: Callable[[Array], Array]) -> Array:
        shares = self._shares(past)
        steps = jax.tree.map(lambda x: x.swapaxes(0, 1), self._roll_out(shares, horizon))
        shape = (len(past), self.config.classes, *past.shape[2:])
        every_class = jnp.broadcast_to(jnp.arange(self.config.classes)[:, None, None], shape)

        def frame(step: _Step) -> Array:
            step = jax.tree.map(lambda x: x[:, None], step)
            return reduce(self._chance(past[:, -1], shares[:, -1], step, every_class, 1))

        return jax.lax.map(frame, steps).swapaxes(0, 1)

    def _shares(self, maps: Maps) -> Float[Array, "batch time classes rows columns"]:
        return motion.pool(jax.nn.one_hot(maps, self.config.classes, axis=2), self.config.stride)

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
        here = motion.pool(last, 2)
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
        wide = jnp.moveaxis(motion.pool(jnp.moveaxis(x, -1, 1), 3), 1, -1)
        for conv in self.wide:
            wide += nnx.relu(conv(wide))
        # The camera's own motion shows only in the whole frame.
        wide += self.whole(wide.mean(axis=(1, 2), keepdims=True))
        return x + jax.image.resize(wide, x.shape, "linear") / 2

    def _chance(
        self,
        last: UInt8[Array, "batch height width"],
        shares: Float[Array, "batch classes rows columns"],
        steps: _Step,
        wanted: Int[Array, "batch n h w"],
        spacing: int,
    ) -> Float[Array, "batch n h w"]:
        """The probability of the `wanted` class at every `spacing`-th pixel."""
        stride, size = self.config.stride, wanted.shape[2:]
        pixels = jnp.indices(size, jnp.float32) * spacing + spacing // 2
        moved = pixels - motion.resize(steps.shift, size)
        clip = jnp.arange(len(last))[:, None, None, None]

        def sharp(row: Array, column: Array) -> Array:
            return (last[clip, row, column] == wanted).astype(jnp.float32)

        def soft(planes: Array, side: int) -> Array:
            cells = (moved + 0.5) / side - 0.5
            known = jnp.minimum(wanted, self.config.classes - 1)
            return _bilinear(lambda r, c: planes[clip, known, r, c], cells, planes.shape[2:])

        sources = [
            _bilinear(sharp, moved, last.shape[1:]),
            soft(motion.blur(shares), stride),
            soft(motion.blur(motion.pool(shares, 3)), 3 * stride),
            (last[:, None, spacing // 2 :: spacing, spacing // 2 :: spacing] == wanted),
        ]
        mixture = motion.resize(nnx.softmax(steps.mixture, axis=2), size)
        return jnp.sum(mixture * jnp.stack(sources, axis=2), axis=2)


def _bilinear(
    value_at: Callable[[Array, Array], Array], at: Float[Array, "b #n 2 h w"], size: tuple[int, ...]
) -> Float[Array, "b n h w"]:
    """Interpolate between whole positions. What comes in from outside continues the edge."""
    row, column = (jnp.clip(at[:, :, axis], 0, size[axis] - 1) for axis in (0, 1))
    top, left = row.astype(jnp.int32), column.astype(jnp.int32)
    bottom, right = jnp.minimum(top + 1, size[0] - 1), jnp.minimum(left + 1, size[1] - 1)
    down, across = row - top, column - left
    upper = value_at(top, left) * (1 - across) + value_at(top, right) * across
    lower = value_at(bottom, left) * (1 - across) + value_at(bottom, right) * across
    return upper * (1 - down) + lower * down

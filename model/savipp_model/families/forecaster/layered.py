"""The forecaster: carry each class on along its own motion, and let the classes compete.

One small network serves every layer. It chooses how far to trust each guess at the motion, how
sharp the layer stays, and which is in front. Untrained, it follows the layers' optical flow.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from savipp_model.families.forecaster.config import ForecasterConfig
from savipp_model.families.forecaster.sampling import bilinear, centres, resize, take_at
from savipp_model.families.forecaster.scene import (
    CUES,
    GUESSES,
    OWN_GUESSES,
    LayeredScene,
    Layers,
    scene_of,
)
from savipp_model.interface import Keys, Losses
from savipp_model.layers.blocks import Builder

if TYPE_CHECKING:
    from jaxtyping import Array, Float, UInt8

    from savipp_model.interface import AnyArray

    Shift = Float[Array, "layers 2 rows columns"]
    Scores = Float[Array, "layers height width"]

NO_LAYER, UNKNOWN = 254, 255  # in an example's truth, whose values are layers and not classes

# Where training starts from.
_TRUST = np.array([1 / OWN_GUESSES] * OWN_GUESSES + [0] * (GUESSES - OWN_GUESSES), np.float32)
_LOG_WEIGHTS = {"last": 0, "earlier": -1, "soft": -3, "softer": -2, "unmoved": -5}
_SMALL_IN_FRONT = 0.2  # the power of its area by which a layer's sharp scores are divided
_PITCH_KEPT = 0.7  # from one frame to the next: a car that nods comes back up
_HASTE = 1.5  # how much looming speeds a layer up

_CUES_OF_A_FRAME = 5
_FARTHEST = 15  # frames ahead, beyond which nothing speeds up any more
_SHARPNESS = 5  # the power that turns scores into nearly hard choices, for the loss
_FEW_PIXELS = 0.003  # of the map: a class of this size counts half in the loss


class Example(NamedTuple):
    layers: Layers
    truth: UInt8[AnyArray, "*batch horizon cell_rows cell_columns"]  # the layer at each centre


class Ahead(NamedTuple):
    """How far the forecast has got."""

    frames: Float[AnyArray, ""]
    shift: Float[AnyArray, "layers 2 rows columns"]  # how far what is at each place has come

    @staticmethod
    def start(layers: Layers) -> Ahead:
        count, *grid = layers.edges.shape
        return Ahead(np.zeros((), np.float32), np.zeros((count, 2, *grid), np.float32))


class LayeredForecaster(nnx.Module):
    def __init__(self, config: ForecasterConfig, make: Builder) -> None:
        make, outputs = make.precise, GUESSES + len(_LOG_WEIGHTS) + 1
        self.hidden = make.dense(CUES + _CUES_OF_A_FRAME, config.width)
        self.out = make.dense(config.width, outputs, kernel_init=nnx.initializers.zeros)

    def advance(
        self, scene: LayeredScene, ahead: Ahead, size: tuple[int, ...]
    ) -> tuple[Ahead, Scores]:
        """Returns the next frame: each layer's score at each pixel of a map of this size."""
        origin = centres(ahead.shift.shape[2:]) - jax.lax.stop_gradient(ahead.shift)
        guesses, looming, cues = _nearest((scene.guesses, scene.looming, scene.cues), origin)
        frames = jnp.minimum(ahead.frames + 1, _FARTHEST)
        entering = jnp.tanh(20 * nnx.relu(jnp.abs(origin - 0.5).max(axis=1) - 0.5))
        now = [10 * looming, jnp.tanh(looming * frames), entering, frames / 5 - 1, 2 / frames - 0.5]
        cues = jnp.concatenate([cues, jnp.stack(jnp.broadcast_arrays(*now), axis=-1)], axis=-1)
        said = self.out(jnp.tanh(self.hidden(cues)))
        trust, changes, in_front = said[..., :GUESSES], said[..., GUESSES:-1], said[..., -1]

        velocity = jnp.sum(guesses * (_TRUST + trust / 4)[..., None], axis=-2)
        velocity -= scene.pitch * (1 - _PITCH_KEPT**frames)
        # A flow is a mean over the past, so it is already two frames old.
        velocity *= 1 + _HASTE * looming[..., None] * (frames + 2)
        shift = ahead.shift + jnp.moveaxis(velocity, -1, 1)
        weights = {
            name: jnp.exp(first + changes[..., number] + in_front)
            for number, (name, first) in enumerate(_LOG_WEIGHTS.items())
        }
        return Ahead(ahead.frames + 1, shift), _scores(scene, shift, weights, size)

    def losses(self, batch: Example, keys: Keys) -> Losses:
        return Losses({"classes": jax.vmap(self._loss)(*batch)}, {})

    def _loss(self, layers: Layers, truth: UInt8[Array, "horizon _ _"]) -> Float[Array, ""]:
        """Returns a soft 1 - IoU. Cross-entropy would pay for blurring thin things away."""
        scene, numbers = scene_of(layers), jnp.arange(len(layers.edges))[:, None, None]

        def step(ahead: Ahead, true: UInt8[Array, "_ _"]) -> tuple[Ahead, Float[Array, ""]]:
            ahead, scores = self.advance(scene, ahead, true.shape)
            sharpened = (scores + 1e-4) ** _SHARPNESS
            said, is_true = sharpened / sharpened.sum(axis=0) * (true != UNKNOWN), true == numbers
            shared = jnp.sum(said * is_true, axis=(1, 2))
            union = jnp.sum(said + is_true, axis=(1, 2)) - shared
            missed = (union - shared) / (union + _FEW_PIXELS * true.size)
            # Far frames have the larger errors, and would drown the near ones.
            return ahead, missed.mean() / jnp.sqrt(ahead.frames)

        return jax.lax.scan(step, Ahead.start(layers), truth)[1].mean()


def _scores(
    scene: LayeredScene,
    shift: Shift,
    weights: dict[str, Float[Array, "layers rows columns"]],
    size: tuple[int, ...],
) -> Scores:
    """Each source is moved on the coarsest grid that can hold it."""
    grid, cells = shift.shape[2:], scene.soft.shape[1:]

    def moved(name: str, planes: Array, on: tuple[int, ...]) -> Array:
        layer, sides = jnp.arange(len(planes))[:, None, None], planes.shape[1:]
        origin = (centres(on) - resize(shift, on)) * np.reshape(sides, (2, 1, 1)) - 0.5
        values = bilinear(lambda *at: take_at(planes, layer, *at), origin.swapaxes(0, 1), sides)
        return resize(weights[name], on) * values

    coarse = moved("softer", scene.softer, grid) + weights["unmoved"] * resize(scene.softer, grid)
    blurred = moved("soft", scene.soft, cells) + resize(coarse, cells)
    sharp = moved("last", scene.layers.last, size) + moved("earlier", scene.layers.earlier, size)
    # Blurred copies fill what comes into view, and there the small have no such claim.
    sharp *= (scene.area[:, None, None] + 0.002) ** -_SMALL_IN_FRONT / 255
    return sharp + resize(blurred, size)


def _nearest(fields: tuple[Array, ...], places: Shift) -> list[Array]:
    """Returns each layer's values in the cells that hold these places."""
    row, column = (
        jnp.clip((places[:, axis] * side).astype(int), 0, side - 1)
        for axis, side in enumerate(places.shape[2:])
    )
    return [take_at(x, jnp.arange(len(places))[:, None, None], row, column) for x in fields]

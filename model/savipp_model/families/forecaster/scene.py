"""The past as layers, one a class, and what the network is told of each.

There are three grids: the sharp masks' pixels, cells, and a motion grid half as fine as the cells.
Motion is in fractions of the map a frame, as (row, column).
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
import numpy as np

from savipp_model.families.forecaster.sampling import blur, centres, pool, resize

if TYPE_CHECKING:
    from jaxtyping import Array, Float, UInt8

    from savipp_model.interface import AnyArray

LAGS = 3
OWN_GUESSES = 2 * LAGS  # a layer's own flow at each lag, averaged nearby and far around
# Also the whole map's flow, motion out from the middle, and the camera's pitch and yaw at two lags.
GUESSES = OWN_GUESSES + LAGS + 1 + 4
CUES = 12 + LAGS
_TURN_COUNTS = 3  # times as much as another guess, since it may have to be undone altogether
_LOOMING = (-0.1, 0.15)  # the least and the most, a frame


class Layers(NamedTuple):
    """What is measured of the past maps. A layer may be empty."""

    last: UInt8[AnyArray, "*layers height width"]  # 255 where the class is
    earlier: UInt8[AnyArray, "*layers _ _"]  # its earlier masks, carried on, at the flow's size
    shares: Float[AnyArray, "*layers cell_rows cell_columns"]
    flows: Float[AnyArray, "*layers flows 2 rows columns"]  # its own guesses, then the map's
    misfits: Float[AnyArray, "*layers lags rows columns"]  # what its flows leave unexplained
    edges: Float[AnyArray, "*layers rows columns"]  # the share of pixels on its outline


class LayeredScene(NamedTuple):
    """What follows from the layers, for every future frame alike."""

    layers: Layers
    area: Float[Array, " layers"]
    soft: Float[Array, "layers cell_rows cell_columns"]
    softer: Float[Array, "layers few_rows few_columns"]
    guesses: Float[Array, "layers rows columns guesses 2"]
    looming: Float[Array, "layers rows columns"]  # the inverse of the frames until it is reached
    cues: Float[Array, "layers rows columns cues"]  # each roughly within -1 and 1
    pitch: Float[Array, "2"]  # the motion that the camera's nodding gave to everything


def scene_of(layers: Layers) -> LayeredScene:
    grid = layers.edges.shape[1:]
    outward = centres(grid) - 0.5
    radius = np.linalg.norm(outward, axis=0)
    own = layers.flows[:, :OWN_GUESSES].mean(axis=1)
    of_the_map = layers.flows[:, OWN_GUESSES:].mean(axis=1)
    turns = _turns(layers)
    # A camera that drives on sees things spread from the middle, and ever faster as they near.
    looming = jnp.clip(jnp.sum(own * outward, axis=1) / (radius**2 + 0.01), *_LOOMING)
    change = layers.flows[:, 0] - layers.flows[:, LAGS - 1]
    speeding = jnp.sum(change * own, axis=1) / (jnp.linalg.norm(own, axis=1) + 1e-3)

    # What kind of thing a layer is, is told by its size and its thinness.
    area = layers.shares.mean(axis=(1, 2)) + 1e-4
    thinness = layers.edges.mean(axis=(1, 2)) / area
    softer = blur(blur(pool(layers.shares, 3)))
    speeds = (jnp.linalg.norm(each, axis=1) for each in (own, change, own - of_the_map))
    cues = jnp.broadcast_arrays(
        *(jnp.log1p(100 * speed) for speed in speeds),
        jnp.arcsinh(100 * speeding),
        *jnp.unstack(jnp.tanh(2 * layers.misfits), axis=1),
        jnp.log(area)[:, None, None] / 3 + 1,
        jnp.log(thinness + 0.01)[:, None, None] / 2,
        2 * resize(softer, grid),
        jnp.sqrt(blur(blur(blur(layers.edges)))),
        2 * radius,
        *jnp.log1p(200 * jnp.abs(turns.mean(axis=0))),
        jnp.log1p(200 * jnp.linalg.norm(turns[0] - turns[-1])),
    )
    by_axis = (turns[:: LAGS - 1, None] * np.eye(2)).reshape(4, 2, 1, 1)
    turning = jnp.broadcast_to(_TURN_COUNTS * by_axis, (len(area), 4, 2, *grid))
    guesses = jnp.concatenate([layers.flows, looming[:, None, None] * outward, turning], axis=1)
    guesses = guesses.transpose(0, 3, 4, 1, 2)
    pitch = by_axis[2].ravel()  # the turn at the longest lag, along the rows
    return LayeredScene(
        layers, area, blur(layers.shares), softer, guesses, looming, jnp.stack(cues, -1), pitch
    )


def _turns(layers: Layers) -> Float[Array, "lags 2"]:
    """Returns how the camera's turning shifts the map.

    Driving on moves things along rays from the middle, so this is fitted to the flow across those
    rays.
    """
    down, right = centres(layers.edges.shape[1:]) - 0.5
    across = np.stack([right, -down]) / np.sqrt(down**2 + right**2 + 1e-3)
    weighted = across * layers.edges.sum(axis=0)
    flows = jnp.sum(layers.flows[0, OWN_GUESSES:] * across, axis=1)
    normal = jnp.einsum("ahw,bhw->ab", weighted, across) + 1e-3 * np.eye(2)
    return jnp.linalg.solve(normal, jnp.einsum("ahw,lhw->al", weighted, flows)).T

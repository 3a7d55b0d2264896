"""What boxes, LiDAR and colours can teach of masks. No loss here sees a true mask."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
import optax

from savipp_model.nn.region_slots import maps
from savipp_model.nn.region_slots.regions import Labels, Reading, View

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

    Map = Float[Array, "n side side"]
    PerView = Float[Array, " n"]

_OFF = 0.5  # the weight of a return off the object: glass and dark paint make many of them false
_LIKE_COLOURS = 0.06  # the distance within which neighbours should agree
_LEAST_AREA = 0.15  # of a region; sums are divided by the box's area, or by this


def mask_losses(logits: Map, view: View, labels: Labels) -> dict[str, PerView]:
    side, chance = logits.shape[1], jax.nn.sigmoid(logits)
    in_box = maps.coverage(labels.box, side) * view.in_frame
    area = jnp.maximum(_total(in_box), _LEAST_AREA * side**2)
    if_on, if_off = jax.nn.softplus(-logits), jax.nn.softplus(logits)
    background = ((in_box == 0) | labels.covered) & view.in_frame
    returns = labels.returns * (view.in_frame & ~labels.covered)
    at_returns = if_on * (returns > 0) + _OFF * if_off * (returns < 0)
    # Where no return says otherwise, the middle of a box is likely to be on its object.
    middle = jnp.exp(-4 * jnp.sum(maps.offsets(labels.box, side) ** 2, axis=-1)) * in_box
    middle *= ~(view.rivals[..., 0] | labels.covered)
    unmeasured = labels.present & (_total(returns > 0) == 0)
    return {
        "background": _total(if_off * background) / area,
        "depth": _total(at_returns) / (_total(returns != 0) + 10),
        "middle": 0.3 * unmeasured * _total(middle * if_on) / (_total(middle) + 1),
        "extent": 0.3
        * labels.present
        * _extent(jnp.maximum(chance, labels.covered * in_box), in_box),
        "colour": _disagreement(chance, view) / area,
    }


def readout_losses(
    reading: Reading, view: View, labels: Labels, is_first: Bool[Array, ""]
) -> dict[str, PerView]:
    """In an object's first view, the box is given and the object is there."""
    within_reach = jnp.clip(labels.box, -0.15, 1.15)
    error = jnp.abs(reading.box - within_reach) / maps.edge_units(view.prior)
    # The likelihood of a Laplace distribution, which teaches the error and leaves the box alone.
    surprise = jax.lax.stop_gradient(error) * jnp.exp(-reading.log_error) + reading.log_error
    presence = optax.sigmoid_binary_cross_entropy(reading.presence, labels.present * 1.0)
    located, ranged = labels.present & ~is_first, labels.present & (labels.metres > 0)
    misjudged = jnp.abs(reading.log_metres - jnp.log(jnp.where(ranged, labels.metres, 1)))
    return {
        "boxes": 4 * located * error.mean(axis=1),
        "box_error": 0.05 * located * surprise.mean(axis=1),
        "presence": 0.3 * ~is_first * presence,
        "distance": 0.1 * ranged * misjudged,
    }


def _extent(chance: Map, in_box: Map) -> PerView:
    """The mask should reach each row and column of the box, as in BoxInst. It is a Dice loss."""
    loss = jnp.zeros(len(chance))
    for axis in (1, 2):
        said, true = maps.largest(chance, axis), in_box.max(axis)
        loss += 1 - (2 * jnp.sum(said * true, 1) + 1) / (jnp.sum(said**2 + true**2, 1) + 1)
    return loss


def _disagreement(chance: Map, view: View) -> PerView:
    """The expected number of pairs of nearby pixels that are alike, and that the mask parts."""
    colours, loss = jnp.sqrt(view.pixels / 255), jnp.zeros(len(chance))
    for one, other in ((np.s_[:, 2:], np.s_[:, :-2]), (np.s_[:, :, 2:], np.s_[:, :, :-2])):
        difference = jnp.sum((colours[one] - colours[other]) ** 2, axis=-1)
        alike = jnp.exp(-difference / _LIKE_COLOURS**2) * view.in_frame[one] * view.in_frame[other]
        loss += _total(alike * (chance[one] + chance[other] - 2 * chance[one] * chance[other]))
    return loss


def _total(values: Array) -> Array:
    return values.sum(axis=(1, 2))

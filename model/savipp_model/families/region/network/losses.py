"""What boxes, LiDAR and colours can teach of masks. The only masks here are of what was pasted."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
import optax

from savipp_model.families.region.network import maps
from savipp_model.families.region.network.arrays import CropPrediction, Labels, View
from savipp_model.families.region.settings import LossConfig

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

    Map = Float[Array, "n side side"]
    PerView = Float[Array, " n"]


def mask_losses(logits: Map, view: View, labels: Labels, weights: LossConfig) -> dict[str, PerView]:
    side, probability = logits.shape[1], jax.nn.sigmoid(logits)
    in_box = maps.coverage(labels.box, side) * view.in_frame
    area = jnp.maximum(_total(in_box), weights.least_area * side**2)
    if_on, if_off = jax.nn.softplus(-logits), jax.nn.softplus(logits)
    background = ((in_box == 0) | (labels.covered & (labels.pasted == 0))) & view.in_frame
    returns = labels.returns * (view.in_frame & ~labels.covered)
    at_returns = if_on * (returns > 0) + weights.off_returns * if_off * (returns < 0)
    # Where no return says otherwise, the middle of a box is likely to be on its object.
    middle = jnp.exp(-4 * jnp.sum(maps.offsets(labels.box, side) ** 2, axis=-1)) * in_box
    middle *= ~(view.other_boxes[..., 0] | labels.covered)
    pasted = labels.pasted * (in_box > 0)
    is_real = labels.present & (labels.pasted[:, 0, 0] == 0)
    unmeasured = is_real & (_total(returns > 0) == 0)
    return {
        "background": weights.background * _total(if_off * background) / area,
        "depth": weights.depth * _total(at_returns) / (_total(returns != 0) + 10),
        "pasted": weights.pasted * _total(if_on * (pasted > 0) + if_off * (pasted < 0)) / area,
        "middle": weights.middle * unmeasured * _total(middle * if_on) / (_total(middle) + 1),
        "extent": weights.extent
        * is_real
        * _extent(jnp.maximum(probability, labels.covered * in_box), in_box),
        "colour": weights.colour * _disagreement(probability, view, weights.like_colours) / area,
    }


def readout_losses(
    prediction: CropPrediction,
    view: View,
    labels: Labels,
    is_first: Bool[Array, ""],
    weights: LossConfig,
) -> dict[str, PerView]:
    """In an object's first view, the box is given and the object is there."""
    within_reach = jnp.clip(labels.box, -0.15, 1.15)
    error = jnp.abs(prediction.box - within_reach) / maps.edge_units(view.prior)
    # The likelihood of a Laplace distribution, which teaches the error and leaves the box alone.
    surprise = jax.lax.stop_gradient(error) * jnp.exp(-prediction.log_error) + prediction.log_error
    presence = optax.sigmoid_binary_cross_entropy(prediction.presence, labels.present * 1.0)
    located, ranged = labels.present & ~is_first, labels.present & (labels.metres > 0)
    misjudged = jnp.abs(prediction.log_metres - jnp.log(jnp.where(ranged, labels.metres, 1)))
    return {
        "boxes": weights.boxes * located * error.mean(axis=1),
        "box_error": weights.box_error * located * surprise.mean(axis=1),
        "presence": weights.presence * ~is_first * presence,
        "distance": weights.distance * ranged * misjudged,
    }


def _extent(probability: Map, in_box: Map) -> PerView:
    """The mask should reach each row and column of the box, as in BoxInst. It is a Dice loss."""
    loss = jnp.zeros(len(probability))
    for axis in (1, 2):
        said, true = maps.largest(probability, axis), in_box.max(axis)
        loss += 1 - (2 * jnp.sum(said * true, 1) + 1) / (jnp.sum(said**2 + true**2, 1) + 1)
    return loss


def _disagreement(probability: Map, view: View, like_colours: float) -> PerView:
    """Returns the expected number of pairs of nearby pixels that are alike, and that the mask
    parts."""
    colours, loss = jnp.sqrt(view.pixels / 255), jnp.zeros(len(probability))
    for one, other in ((np.s_[:, 2:], np.s_[:, :-2]), (np.s_[:, :, 2:], np.s_[:, :, :-2])):
        difference = jnp.sum((colours[one] - colours[other]) ** 2, axis=-1)
        alike = jnp.exp(-difference / like_colours**2) * view.in_frame[one] * view.in_frame[other]
        loss += _total(
            alike
            * (probability[one] + probability[other] - 2 * probability[one] * probability[other])
        )
    return loss


def _total(values: Array) -> Array:
    return values.sum(axis=(1, 2))

"""A trained forecaster, applied to maps of any size and any classes."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np
from jaxtyping import UInt8

from savipp_core.errors import SavippError
from savipp_model.forecasting.class_order import renumbering
from savipp_model.nn.forecaster.config import ForecasterConfig
from savipp_model.nn.models import Architecture, Weights, true_float32
from savipp_model.runs.folder import RunRecord


def forecast_maps(
    record: RunRecord,
    weights: Weights,
    past: UInt8[np.ndarray, "time height width"],
    horizon: int,
    classes: tuple[str, ...] | None,
) -> UInt8[np.ndarray, "horizon height width"]:
    config = record.config
    assert isinstance(config, ForecasterConfig)
    if len(past) < config.context:
        raise SavippError(f"This model needs {config.context} maps, and got {len(past)}")
    classes = classes or record.data.parameters.map_classes
    # The grid of cells stays about as fine as it was in training.
    stride = max(round(config.stride * past.shape[1] / record.data.size[0]), 1)
    config = dataclasses.replace(config, classes=len(classes), stride=stride)
    table = renumbering(classes, record.train.class_order)
    future = _forecast(Architecture(config), weights, table[past[None, -config.context :]], horizon)
    return np.argsort(table).astype(np.uint8)[np.asarray(future)[0]]


@functools.partial(jax.jit, static_argnums=(0, 3))
@true_float32()
def _forecast(architecture: Architecture, weights: Weights, past: Any, horizon: int) -> Any:
    return architecture.with_weights(weights)(past, horizon)

"""A trained forecaster, applied to maps of any size and any classes."""

import dataclasses
import functools
from typing import Any

import cv2
import jax
import numpy as np
from jaxtyping import Float32, UInt8

from savipp_core.errors import SavippError
from savipp_model.forecasting.class_order import renumbering
from savipp_model.forecasting.measuring import Maps, classes_by_size, measure_layers
from savipp_model.nn.forecaster.config import ForecasterConfig
from savipp_model.nn.forecaster.layered import Ahead
from savipp_model.nn.forecaster.scene import Scene, scene_of
from savipp_model.nn.models import Architecture, Weights, true_float32
from savipp_model.runs.folder import RunRecord

Future = UInt8[np.ndarray, "horizon height width"]

_LAYERS_AT_A_TIME = 4  # their number is rounded up, so that few programs are compiled


def forecast_maps(
    record: RunRecord, weights: Weights, past: Maps, horizon: int, classes: tuple[str, ...] | None
) -> Future:
    config = record.config
    assert isinstance(config, ForecasterConfig)
    if len(past) < config.context:
        raise SavippError(f"This model needs {config.context} maps, and got {len(past)}")
    classes = classes or record.data.parameters.map_classes
    config = config.for_height(past.shape[1], record.data.size[0])
    architecture = Architecture(dataclasses.replace(config, classes=len(classes)))
    table = renumbering(classes, record.train.class_order)
    forecast = _in_layers if config.layers else _as_a_whole
    future = forecast(architecture, weights, table[past[-config.context :]], horizon)
    return np.argsort(table).astype(np.uint8)[np.asarray(future)]


def _in_layers(architecture: Architecture, weights: Weights, past: Maps, horizon: int) -> Future:
    assert isinstance(architecture.config, ForecasterConfig)
    future, classes = np.repeat(past[-1:], horizon, axis=0), classes_by_size(past[-1])
    if not len(classes):
        return future
    count = len(classes) + -len(classes) % _LAYERS_AT_A_TIME
    layers = measure_layers(past, classes, architecture.config, count)
    scene, ahead = _scene_of(layers), Ahead.start(layers)
    for frame in future:
        ahead, scores = _advance(architecture, weights, scene, ahead)
        frame[:] = classes[_best(np.asarray(scores)[: len(classes)], frame.shape)]
    return future


def _best(
    scores: Float32[np.ndarray, "layers rows columns"], size: tuple[int, ...]
) -> UInt8[np.ndarray, "height width"]:
    """Scores are enlarged before they are compared, so that edges have no steps."""
    best, most = np.zeros(size, np.uint8), np.zeros(size, np.float32)
    for number, score in enumerate(scores):
        large = cv2.resize(score, size[::-1])
        np.copyto(best, number, where=large > most)
        np.maximum(most, large, out=most)
    return best


_scene_of = jax.jit(true_float32()(scene_of))


@functools.partial(jax.jit, static_argnums=0)
@true_float32()
def _advance(architecture: Architecture, weights: Weights, scene: Scene, ahead: Ahead) -> Any:
    return architecture.with_weights(weights).advance(scene, ahead, scene.layers.last.shape[1:])


@functools.partial(jax.jit, static_argnums=(0, 3))
@true_float32()
def _as_a_whole(architecture: Architecture, weights: Weights, past: Any, horizon: int) -> Any:
    return architecture.with_weights(weights)(past[None], horizon)[0]

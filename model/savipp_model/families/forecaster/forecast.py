"""A trained forecaster, applied to maps of any size and any classes."""

import dataclasses
import functools
from typing import Any

import cv2
import jax
import numpy as np
from jaxtyping import UInt8

from savipp_core.errors import SavippError
from savipp_core.images import enlarge_winners
from savipp_core.shard import ClassMaps
from savipp_model.families.forecaster.class_order import renumbering
from savipp_model.families.forecaster.layered import Ahead
from savipp_model.families.forecaster.measuring import classes_by_size, measure_layers
from savipp_model.families.forecaster.scene import LayeredScene, scene_of
from savipp_model.interface import TrainedNetwork
from savipp_model.layers.architecture import Architecture, Weights, true_float32

Future = UInt8[np.ndarray, "horizon height width"]

_LAYERS_AT_A_TIME = 4  # their number is rounded up, so that few programs are compiled


def forecast_maps(
    network: TrainedNetwork, past: ClassMaps, horizon: int, classes: tuple[str, ...]
) -> Future:
    config = network.architecture.config.for_height(past.shape[1], network.size[0])
    if len(past) < config.context:
        raise SavippError(f"This model needs {config.context} maps, and got {len(past)}")
    architecture = Architecture(dataclasses.replace(config, classes=len(classes)))
    table = renumbering(classes, network.train.class_order)
    forecast = _in_layers if config.layers else _as_a_whole
    future = forecast(architecture, network.weights, table[past[-config.context :]], horizon)
    return np.argsort(table).astype(np.uint8)[np.asarray(future)]


def _in_layers(
    architecture: Architecture, weights: Weights, past: ClassMaps, horizon: int
) -> Future:
    future, classes = np.repeat(past[-1:], horizon, axis=0), classes_by_size(past[-1])
    if not len(classes):
        return future
    count = len(classes) + -len(classes) % _LAYERS_AT_A_TIME
    layers = measure_layers(past, classes, architecture.config, count)
    scene, ahead = _scene_of(layers), Ahead.start(layers)
    for frame in future:
        ahead, scores = _advance(architecture, weights, scene, ahead)
        of_classes = dict(enumerate(np.asarray(scores)[: len(classes)]))
        frame[:] = classes[enlarge_winners(of_classes, frame.shape, cv2.INTER_LINEAR)]
    return future


_scene_of = jax.jit(true_float32()(scene_of))


@functools.partial(jax.jit, static_argnums=0)
@true_float32()
def _advance(
    architecture: Architecture, weights: Weights, scene: LayeredScene, ahead: Ahead
) -> Any:
    return architecture.with_weights(weights).advance(scene, ahead, scene.layers.last.shape[1:])


@functools.partial(jax.jit, static_argnums=(0, 3))
@true_float32()
def _as_a_whole(architecture: Architecture, weights: Weights, past: Any, horizon: int) -> Any:
    return architecture.with_weights(weights)(past[None], horizon)[0]

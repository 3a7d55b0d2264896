"""The weights that a run starts from, and which of them it trains."""

import fnmatch
from collections.abc import Collection
from typing import NamedTuple

import jax
import numpy as np

from savipp_core.errors import SavippError, some_of
from savipp_model.layers.architecture import Architecture
from savipp_model.runs import folder as run
from savipp_model.runs.pretrained import pretrained_weights
from savipp_model.runs.settings import TrainParams

Arrays = dict[str, np.ndarray]


class FirstWeights(NamedTuple):
    trained: Arrays
    frozen: Arrays
    own_frozen: Arrays  # those of `frozen` that are not pretrained, so the run stores them


def first_weights(
    architecture: Architecture, params: TrainParams, parent: str | None
) -> FirstWeights:
    pretrained = pretrained_weights(architecture.config)
    if parent is None:
        drawn = jax.device_get(architecture.initial_weights(params.seed))
        own = {name: weight for name, weight in drawn.items() if name not in pretrained}
    else:
        record = run.read_record(parent)
        own = run.read_weights(parent, record)
    weights = pretrained | own
    shapes = {name: weight.shape for name, weight in architecture.weight_shapes().items()}
    if jax.tree.map(np.shape, weights) != shapes:
        raise SavippError(
            f"The weights in {parent} are of another model. Its preset is {record.preset}."
            if parent
            else "The pretrained weights do not have the sizes in model.encoder"
        )
    frozen = {name: weights[name] for name in frozen_names(weights, params.frozen)}
    trained = {name: weight for name, weight in weights.items() if name not in frozen}
    if not trained:
        raise SavippError("train.frozen leaves no weight to train")
    return FirstWeights(trained, frozen, {name: own[name] for name in own.keys() & frozen.keys()})


def frozen_names(names: Collection[str], patterns: tuple[str, ...]) -> list[str]:
    matches = {pattern: fnmatch.filter(names, pattern) for pattern in patterns}
    if idle := [pattern for pattern, matched in matches.items() if not matched]:
        parts = sorted({name.partition("/")[0] for name in names})
        raise SavippError(
            f"train.frozen: no weight matches {some_of(idle)}. Their names are paths, such as "
            f"{max(names)}, that start with one of {', '.join(parts)}."
        )
    return list(dict.fromkeys(name for matched in matches.values() for name in matched))

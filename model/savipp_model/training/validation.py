"""What a run shows of itself on validation data. It picks no checkpoint, and moves no weight."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from savipp_core.images import Image
from savipp_model.data.loader import Examples, training_batches
from savipp_model.layers.architecture import Weights
from savipp_model.training.curves import means
from savipp_model.training.runtime import Devices
from savipp_model.training.step import State, Trainer


class Preview(NamedTuple):
    scores: dict[str, float]
    picture: Image | None = None


def validation_loss(
    trainer: Trainer, examples: Examples, frozen: Weights, devices: Devices, batches: int
) -> Callable[[State], float]:
    """Returns a function that takes the loss on the same clips each time.

    Every host takes the same number of steps.
    """
    fixed = training_batches(examples, devices.host, devices.hosts)
    losses = jax.jit(trainer.losses, out_shardings=devices.replicated)

    def loss(state: State) -> float:
        each = [losses(state, devices.put(fixed[number]), frozen) for number in range(batches)]
        return float(np.mean([means(found)["loss"] for found in jax.device_get(each)]))

    return loss

"""One run, from a dataset to a run folder, resuming if it was interrupted."""

from contextlib import ExitStack
from typing import Any

import jax
import numpy as np

from savipp_core.dataset import Dataset, check_splits
from savipp_core.errors import SavippError
from savipp_core.outputs import exclusive
from savipp_core.registry import Registry
from savipp_model.data.clips import Clips
from savipp_model.data.params import ClipParams
from savipp_model.nn.models import Architecture
from savipp_model.nn.region_slots.config import RegionSlotsConfig
from savipp_model.nn.savi.config import SaviConfig
from savipp_model.regions.chains import ChainPool
from savipp_model.runs import folder as run
from savipp_model.runs.backend import on_accelerator
from savipp_model.runs.job import TrainingJob
from savipp_model.runs.settings import RuntimeParams, Settings
from savipp_model.training.checkpoints import Checkpoints
from savipp_model.training.curves import Curves
from savipp_model.training.first_weights import first_weights
from savipp_model.training.loop import Loop
from savipp_model.training.optimiser import Recipe
from savipp_model.training.runtime import Devices
from savipp_model.training.step import Trainer

_UNAUGMENTED = {"crop_cover": 1, "flip": False, "shuffle_colours": False}
_TRUE_SENSOR = {"noise_cm": 0, "points_percent": 100}
# For the kinds of model that do not train on whole clips.
_EXAMPLES: Registry[type, Any] = {RegionSlotsConfig: ChainPool}


def train(job: TrainingJob, runtime: RuntimeParams, validation: Dataset | None = None) -> None:
    settings, dataset, out = job.settings, job.dataset, job.out
    check_splits([dataset, validation] if validation else [dataset])
    params = settings.train
    trainer = make_trainer(settings, runtime)
    weights = first_weights(trainer.architecture, params, job.start_from)
    examples_of = _EXAMPLES.get(type(settings.model), _clips)
    examples = examples_of(dataset, trainer.architecture, params, weights.frozen)
    plain = params.model_copy(update=_UNAUGMENTED | _TRUE_SENSOR)
    held_out = (
        examples_of(validation, trainer.architecture, plain, weights.frozen) if validation else None
    )
    devices = Devices(params.batch_size, runtime.accumulate)
    record = job.record.model_copy(update={"precision": trainer.architecture.dtype})
    leads = devices.host == 0

    with ExitStack() as stack:
        if leads:
            stack.enter_context(exclusive(out))
            job.claim_outputs()
        checkpoints = Checkpoints(run.checkpoint_folder(out, record.fingerprint))
        stack.callback(checkpoints.close)
        seed, saved = np.uint32(params.seed), None
        shapes = jax.eval_shape(trainer.initial_state, weights.trained, seed)
        if restored := checkpoints.restore(shapes, devices.replicated):
            state, saved = restored
        else:
            start = jax.jit(trainer.initial_state, out_shardings=devices.replicated)
            state = start(weights.trained, seed)
        curves = Curves(job.curves if leads else None, params.steps, saved)
        frozen = devices.replicate(weights.frozen)
        loop = Loop(trainer, frozen, examples, held_out, devices, runtime, checkpoints, curves)
        state = loop.run(state)
        checkpoints.close()  # a failed save must not leave a run that looks finished
        if leads:
            losses = [point["loss"] for point in curves.points]
            summary = {"first_loss": losses[0], "last_loss": losses[-1]} if losses else {}
            stored = weights.own_frozen | jax.device_get(state.weights)
            run.write_run(out, record.model_copy(update=summary), stored)


def make_trainer(settings: Settings, runtime: RuntimeParams) -> Trainer:
    params = settings.train
    if (
        isinstance(settings.model, SaviConfig)
        and settings.model.contrast
        and runtime.accumulate > 1
    ):
        raise SavippError("The contrast loss compares the whole batch, so it cannot be accumulated")
    automatic = "bfloat16" if on_accelerator() else "float32"
    dtype = automatic if params.precision == "auto" else params.precision
    recipe = Recipe(
        params.steps,
        params.learning_rate,
        params.warmup_steps,
        params.max_gradient_norm,
        params.decay,
        params.optimiser,
    )
    return Trainer(
        Architecture(settings.model, dtype, runtime.rematerialise), recipe, runtime.accumulate
    )


def _clips(dataset: Dataset, architecture: Architecture, params: ClipParams, _: Any) -> Clips:
    return Clips(dataset, architecture.config, params)

"""One run, from a dataset to a run folder, resuming if it was interrupted."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import jax
import numpy as np
import safetensors.numpy

from savipp_core import storage
from savipp_core.bucket_lock import one_writer
from savipp_core.dataset import Dataset, check_splits
from savipp_core.errors import SavippError
from savipp_core.progress import say
from savipp_core.registry import Registry
from savipp_model.data.clips import Clips
from savipp_model.data.loader import Examples
from savipp_model.data.params import ClipParams
from savipp_model.data.targets import describe_losses
from savipp_model.forecasting.examples import MapClips
from savipp_model.nn.forecaster.config import ForecasterConfig
from savipp_model.nn.models import Architecture, Weights
from savipp_model.nn.region_slots.config import RegionSlotsConfig
from savipp_model.nn.savi.config import SaviConfig
from savipp_model.regions.chains import ChainPool
from savipp_model.runs import folder as run
from savipp_model.runs.backend import on_accelerator
from savipp_model.runs.job import TrainingJob
from savipp_model.runs.settings import RuntimeParams, Settings
from savipp_model.training.checkpoints import Checkpoints
from savipp_model.training.curves import Curves
from savipp_model.training.first_weights import FirstWeights, first_weights
from savipp_model.training.logs import Logs
from savipp_model.training.loop import Loop
from savipp_model.training.optimiser import Recipe
from savipp_model.training.runtime import Devices, stop_requests, wait_for_hosts
from savipp_model.training.step import State, Trainer
from savipp_model.training.validation import Preview, validation_loss

Watch = Callable[[run.RunRecord, Weights], Preview]  # scores a few clips, with all the weights

_UNAUGMENTED = {"crop_cover": 1, "flip": False, "shuffle_colours": False}
_TRUE_SENSOR = {"noise_cm": 0, "points_percent": 100}
# For the kinds of model that do not train on whole clips.
_EXAMPLES: Registry[type, Any] = {RegionSlotsConfig: ChainPool, ForecasterConfig: MapClips}


def train(
    job: TrainingJob,
    runtime: RuntimeParams,
    validation: Dataset | None = None,
    watch: Watch | None = None,
) -> None:
    settings, params = job.settings, job.settings.train
    if (job.start_from or params.without_targets) and settings.model.losses:
        say(describe_losses(settings.model, params.without_targets))
    check_splits([job.dataset, validation] if validation else [job.dataset])
    trainer = make_trainer(settings, runtime)
    weights = first_weights(trainer.architecture, params, job.start_from)
    examples = _examples(job.dataset, trainer, params, weights)
    held_out = None
    if validation and runtime.validation_batches:
        held_out = _held_out(validation, trainer, params, weights)
    devices = Devices(params.batch_size, runtime.accumulate)
    record = job.record.model_copy(update={"precision": trainer.architecture.dtype})
    leads = devices.host == 0

    with ExitStack() as stack:
        check_folder = stack.enter_context(one_writer(job.out)) if leads else lambda: None
        if leads:
            _begin(job, record, weights)
        wait_for_hosts("ready to train")
        # A second SIGTERM must not cut the last save short, so this outlasts the checkpoints.
        must_stop = stack.enter_context(stop_requests())
        checkpoints = Checkpoints(run.checkpoint_folder(job.out, record.fingerprint))
        stack.callback(checkpoints.close)
        state, curves = _resumed(trainer, weights, params.seed, checkpoints, devices)
        logs = stack.enter_context(Logs(job, curves.points, int(state.step))) if leads else None
        frozen = devices.replicate(weights.frozen)
        batches = runtime.validation_batches
        loss = validation_loss(trainer, held_out, frozen, devices, batches) if held_out else None

        def validate(state: State) -> Preview:
            scores = {"loss": loss(state)} if loss else {}
            if not (watch and leads):
                return Preview(scores)
            seen = watch(record, weights.frozen | jax.device_get(state.weights))
            return Preview(scores | seen.scores, seen.picture)

        state = Loop(
            trainer,
            frozen,
            examples,
            devices,
            runtime,
            checkpoints,
            curves,
            validate=validate,
            log=logs.add if logs else lambda *_: None,
            must_stop=must_stop,
            check_folder=check_folder,
        ).run(state)
        checkpoints.close()  # a failed save must not leave a run that looks finished
        if logs:
            logs.close()
            check_folder()
            losses = [point["loss"] for point in curves.points]
            summary = {"first_loss": losses[0], "last_loss": losses[-1]} if losses else {}
            stored = weights.own_frozen | jax.device_get(state.weights)
            run.write_run(job.out, record.model_copy(update=summary), stored)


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
        params.weight_decay,
    )
    return Trainer(
        Architecture(settings.model, dtype, runtime.rematerialise), recipe, runtime.accumulate
    )


def _begin(job: TrainingJob, record: run.RunRecord, weights: FirstWeights) -> None:
    """Write what a reader of the checkpoints needs besides them."""
    job.claim_outputs()
    if weights.own_frozen:
        path = storage.join(run.checkpoint_folder(job.out, record.fingerprint), run.FROZEN)
        storage.write_bytes(path, safetensors.numpy.save(weights.own_frozen))
    storage.write_bytes(storage.join(job.out, run.UNFINISHED), record.text())


def _resumed(
    trainer: Trainer, weights: FirstWeights, seed: int, checkpoints: Checkpoints, devices: Devices
) -> tuple[State, Curves]:
    given, steps = (weights.trained, np.uint32(seed)), trainer.recipe.steps
    shapes = jax.eval_shape(trainer.initial_state, *given)
    if restored := checkpoints.restore(shapes, devices.replicated):
        return restored[0], Curves(steps, restored[1])
    start = jax.jit(trainer.initial_state, out_shardings=devices.replicated)
    return start(*given), Curves(steps, None)


def _examples(
    dataset: Dataset, trainer: Trainer, params: ClipParams, weights: FirstWeights
) -> Examples:
    if kind := _EXAMPLES.get(type(trainer.architecture.config)):
        return kind(dataset, trainer.architecture, params, weights.frozen)
    return Clips(dataset, trainer.architecture.config, params)


def _held_out(
    dataset: Dataset, trainer: Trainer, params: ClipParams, weights: FirstWeights
) -> Examples | None:
    """Data that can be scored may still give no loss, as when it has no LiDAR."""
    plain = params.model_copy(update=_UNAUGMENTED | _TRUE_SENSOR | {"skip_unusable": True})
    try:
        return _examples(dataset, trainer, plain, weights)
    except SavippError as error:
        say(f"There will be no validation loss: {error}")
        return None

"""One run, from a dataset to a run folder, resuming if it was interrupted."""

from contextlib import ExitStack
from pathlib import Path

import jax
import numpy as np

from savipp_core.dataset import Dataset, check_splits
from savipp_core.errors import SavippError
from savipp_core.outputs import exclusive
from savipp_model.data.clips import Clips
from savipp_model.nn.config import SaviConfig
from savipp_model.nn.models import Architecture
from savipp_model.runs import folder as run
from savipp_model.runs.backend import on_accelerator
from savipp_model.runs.job import TrainingJob
from savipp_model.runs.settings import RuntimeParams, Settings
from savipp_model.training.checkpoints import Checkpoints
from savipp_model.training.curves import Curves
from savipp_model.training.loop import Loop
from savipp_model.training.optimiser import Recipe
from savipp_model.training.runtime import Devices
from savipp_model.training.step import Trainer

_UNAUGMENTED = {"crop_cover": 1, "flip": False, "shuffle_colours": False}
_TRUE_SENSOR = {"noise_cm": 0, "points_percent": 100}


def train(job: TrainingJob, runtime: RuntimeParams, validation: Dataset | None = None) -> None:
    settings, dataset, out = job.settings, job.dataset, job.out
    check_splits([dataset, validation] if validation else [dataset])
    params = settings.train
    clips = Clips(dataset, settings.model, params)
    plain = params.model_copy(update=_UNAUGMENTED | _TRUE_SENSOR)
    validation_clips = Clips(validation, settings.model, plain) if validation else None
    trainer = make_trainer(settings, runtime)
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
        shapes = jax.eval_shape(trainer.initial_state, trainer.architecture.weight_shapes(), seed)
        if restored := checkpoints.restore(shapes, devices.replicated):
            state, saved = restored
        else:
            weights = _first_weights(trainer.architecture, params.seed, job.start_from)
            state = jax.jit(trainer.initial_state, out_shardings=devices.replicated)(weights, seed)
        curves = Curves(job.curves if leads else None, params.steps, saved)
        state = Loop(trainer, clips, validation_clips, devices, runtime, checkpoints, curves).run(
            state
        )
        checkpoints.close()  # a failed save must not leave a run that looks finished
        if leads:
            losses = [point["loss"] for point in curves.points]
            summary = {"first_loss": losses[0], "last_loss": losses[-1]} if losses else {}
            run.write_run(out, record.model_copy(update=summary), jax.device_get(state.weights))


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


def _first_weights(
    architecture: Architecture, seed: int, folder: Path | None
) -> dict[str, np.ndarray]:
    if folder is None:
        return jax.device_get(architecture.initial_weights(seed))
    weights = run.read_weights(folder, run.read_record(folder))
    if jax.tree.map(np.shape, weights) != {
        n: w.shape for n, w in architecture.weight_shapes().items()
    }:
        raise SavippError(f"The weights in {folder} are of another model")
    return weights

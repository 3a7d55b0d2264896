"""One run, from a dataset to a run folder, resuming if it was interrupted."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import jax
import numpy as np
import safetensors.numpy

from savipp_core import storage
from savipp_core.bucket_lock import one_writer
from savipp_core.dataset import Dataset, check_splits
from savipp_core.errors import SavippError
from savipp_core.progress import say
from savipp_model.data.loader import Examples, training_batches
from savipp_model.data.targets import describe_losses
from savipp_model.layers.architecture import Architecture, Weights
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
from savipp_model.training.resuming import behaviour_of, take_over
from savipp_model.training.runtime import Devices, shapes_on, stop_requests, wait_for_hosts
from savipp_model.training.step import State, Trainer, compiler_options
from savipp_model.training.validation import Preview, validation_loss

ValidationCallback = Callable[[run.RunRecord, Weights], Preview]  # scores a few clips

_UNAUGMENTED = {"crop_cover": 1, "flip": False, "shuffle_colours": False}
_TRUE_SENSOR = {"noise_cm": 0, "points_percent": 100}


def train(
    job: TrainingJob,
    runtime: RuntimeParams,
    validation: Dataset | None = None,
    callback: ValidationCallback | None = None,
) -> None:
    with training_loop(job, runtime, validation, callback) as (loop, state, finish):
        finish(loop.run(state))


@contextmanager
def training_loop(
    job: TrainingJob,
    runtime: RuntimeParams,
    validation: Dataset | None,
    callback: ValidationCallback | None,
) -> Iterator[tuple[Loop, State, Callable[[State], None]]]:
    """Yields the loop, the state to go on from, and what writes the finished run."""
    settings, params = job.settings, job.settings.train
    if (job.start_from or params.without_targets) and settings.model.losses:
        say(describe_losses(settings.model, params.without_targets))
    check_splits([job.dataset, validation] if validation else [job.dataset])
    trainer = make_trainer(settings, runtime)
    weights = first_weights(trainer.architecture, params, job.start_from)
    examples = settings.family.examples(job.dataset, trainer.architecture, params, weights.frozen)
    held_out = None
    if validation and runtime.validation_batches:
        held_out = _held_out(validation, settings, trainer, weights)
    devices = Devices(params.batch_size, runtime.accumulate)
    record = job.record.model_copy(update={"precision": trainer.architecture.dtype})
    leads = devices.host == 0
    train_step = jax.jit(
        trainer.step,
        donate_argnums=0,
        out_shardings=devices.replicated,
        compiler_options=compiler_options(),
    )
    given = weights.trained, np.uint32(params.seed)
    shapes = jax.eval_shape(trainer.initial_state, *given)

    with ExitStack() as stack:
        before_saving: list[Callable[[], None]] = []
        if leads:
            before_saving.append(check_folder := stack.enter_context(one_writer(job.out)))
            behaviour = _behaviour(train_step, shapes, weights, examples, devices, params.steps)
            before_saving.append(take_over(job.out, record, behaviour))
            _begin(job, record, weights)
        wait_for_hosts("ready to train")
        # A second SIGTERM must not cut the last save short, so this outlasts the checkpoints.
        must_stop = stack.enter_context(stop_requests())
        checkpoints = Checkpoints(run.checkpoint_folder(job.out, record.fingerprint))
        stack.callback(checkpoints.close)
        start = jax.jit(trainer.initial_state, out_shardings=devices.replicated)
        state, saved = checkpoints.restore(shapes, devices.replicated) or (start(*given), None)
        curves = Curves(params.steps, saved)
        logs = stack.enter_context(Logs(job, curves.points, int(state.step))) if leads else None
        frozen = devices.replicate(weights.frozen)
        batches = runtime.validation_batches
        loss = validation_loss(trainer, held_out, frozen, devices, batches) if held_out else None

        def validate(state: State) -> Preview:
            scores = {"loss": loss(state)} if loss else {}
            if not (callback and leads):
                return Preview(scores)
            seen = callback(record, weights.frozen | jax.device_get(state.weights))
            return Preview(scores | seen.scores, seen.picture)

        def finish(state: State) -> None:
            checkpoints.close()  # a failed save must not leave a run that looks finished
            if logs:
                logs.close()
                check_folder()
                losses = [point["loss"] for point in curves.points]
                summary = {"first_loss": losses[0], "last_loss": losses[-1]} if losses else {}
                stored = weights.own_frozen | jax.device_get(state.weights)
                run.write_run(job.out, record.model_copy(update=summary), stored)

        loop = Loop(
            trainer,
            train_step,
            frozen,
            examples,
            devices,
            runtime,
            checkpoints,
            curves,
            validate=validate,
            log=logs.add if logs else lambda *_: None,
            must_stop=must_stop,
            before_saving=before_saving,
        )
        yield loop, state, finish


def make_trainer(settings: Settings, runtime: RuntimeParams, automatic: str = "") -> Trainer:
    """`automatic` is what `precision: auto` comes to, if not on this machine."""
    params = settings.train
    if settings.model.compares_clips and runtime.accumulate > 1:
        raise SavippError(
            "A loss of this model compares the whole batch, so it cannot be accumulated"
        )
    automatic = automatic or ("bfloat16" if on_accelerator() else "float32")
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
    """Writes what a reader of the checkpoints needs besides them."""
    job.claim_outputs()
    if weights.own_frozen:
        path = storage.join(run.checkpoint_folder(job.out, record.fingerprint), run.FROZEN)
        storage.write_bytes(path, safetensors.numpy.save(weights.own_frozen))
    storage.write_bytes(storage.join(job.out, run.UNFINISHED), record.text())


def _behaviour(
    train_step: Any,
    state: State,
    weights: FirstWeights,
    examples: Examples,
    devices: Devices,
    steps: int,
) -> str:
    """Identifies a run by its first weights, its step, and its first, middle and last batches."""
    if not steps:
        return ""
    batches = [training_batches(examples)[step] for step in (0, steps // 2, steps - 1)]
    placed = (
        (state, devices.replicated),
        (batches[0], devices.split),
        (weights.frozen, devices.replicated),
    )
    program = train_step.lower(*(shapes_on(*each) for each in placed)).as_text()
    return behaviour_of(program, (weights.trained, weights.frozen, batches))


def _held_out(
    dataset: Dataset, settings: Settings, trainer: Trainer, weights: FirstWeights
) -> Examples | None:
    """Data that can be scored may still give no loss, as when it has no LiDAR."""
    plain = settings.train.model_copy(update=_UNAUGMENTED | _TRUE_SENSOR | {"skip_unusable": True})
    try:
        return settings.family.examples(dataset, trainer.architecture, plain, weights.frozen)
    except SavippError as error:
        say(f"There will be no validation loss: {error}")
        return None

"""One run, from a dataset to a run folder, resuming if it was interrupted."""

import dataclasses
from contextlib import closing, nullcontext
from pathlib import Path

import jax
import numpy as np

from savipp_core.dataset import Dataset, check_splits
from savipp_core.errors import SavippError
from savipp_core.hashing import json_digest, source_digests
from savipp_core.locking import exclusive
from savipp_core.progress import say
from savipp_model.data.clips import Clips
from savipp_model.nn.config import ForecasterConfig, SaviConfig
from savipp_model.nn.models import Architecture
from savipp_model.runs import folder as run
from savipp_model.runs.backend import on_accelerator
from savipp_model.runs.settings import Settings
from savipp_model.training.checkpoints import Checkpoints
from savipp_model.training.curves import Curves
from savipp_model.training.loop import Loop
from savipp_model.training.optimiser import Recipe
from savipp_model.training.runtime import Devices, RuntimeParams
from savipp_model.training.step import Trainer

# The code that decides what a step does.
_CODE = (
    *("savipp_model/nn", "savipp_model/data"),
    *(
        "savipp_model/training/step.py",
        "savipp_model/training/optimiser.py",
        "savipp_model/training/muon.py",
    ),
    *("savipp_core/boxes.py", "savipp_core/images.py", "savipp_core/points.py"),
)
_UNAUGMENTED = {"crop_cover": 1, "flip": False, "shuffle_colours": False}
_TRUE_SENSOR = {"noise_cm": 0, "points_percent": 100}


def train(
    settings: Settings,
    dataset: Dataset,
    out: Path,
    runtime: RuntimeParams,
    *,
    validation: Dataset | None = None,
    curves_folder: Path | None = None,
    start_from: Path | None = None,
) -> None:
    check_splits([dataset, validation] if validation else [dataset])
    if isinstance(settings.model, ForecasterConfig):
        classes = max(len(dataset.manifest.parameters.map_classes), 1)
        settings = settings._replace(model=dataclasses.replace(settings.model, classes=classes))
    params = settings.train
    clips = Clips(dataset, settings.model, params)
    plain = params.model_copy(update=_UNAUGMENTED | _TRUE_SENSOR)
    validation_clips = Clips(validation, settings.model, plain) if validation else None
    trainer = make_trainer(settings, runtime)
    devices = Devices(params.batch_size, runtime.accumulate)
    record = _record(settings, dataset, start_from)
    leads = devices.host == 0

    with (
        exclusive(out) if leads else nullcontext(),
        closing(Checkpoints(out / run.CHECKPOINTS, record.fingerprint)) as checkpoints,
    ):
        seed, saved = np.uint32(params.seed), None
        if checkpoints.latest_step is None:
            weights = _first_weights(trainer.architecture, params.seed, start_from)
            state = jax.jit(trainer.initial_state, out_shardings=devices.replicated)(weights, seed)
        else:
            say(f"Resuming from step {checkpoints.latest_step}")
            shapes = jax.eval_shape(
                trainer.initial_state, trainer.architecture.weight_shapes(), seed
            )
            state, saved = checkpoints.restore(shapes, devices.replicated)
        curves = Curves((curves_folder or out / "curves") if leads else None, params.steps, saved)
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


def _record(settings: Settings, dataset: Dataset, start_from: Path | None) -> run.RunRecord:
    manifest, model = dataset.manifest, dataclasses.asdict(settings.model)
    parent = run.read_record(start_from) if start_from else None
    started_from = parent.weights_sha256 if parent else None
    identity = [model, settings.train.model_dump(), manifest.digest, started_from]
    return run.RunRecord(
        name=settings.name,
        row=settings.row,
        preset=settings.preset,
        model=model,
        train=settings.train,
        data=run.TrainingData(
            digest=manifest.digest,
            origin=manifest.origin,
            parameters=manifest.parameters,
            size=dataset.size,
            videos=(*dataset.names, *(parent.data.videos if parent else ())),
        ),
        started_from=started_from,
        fingerprint=json_digest([run.FORMAT_VERSION, identity, source_digests(*_CODE)]),
        first_loss=None,
        last_loss=None,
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

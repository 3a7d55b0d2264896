"""A run's weights: the final ones, or those of its latest checkpoint."""

from typing import NamedTuple

import numpy as np
import safetensors.numpy

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.progress import say
from savipp_model.runs import folder as run


class OpenRun(NamedTuple):
    record: run.RunRecord
    weights: dict[str, np.ndarray]
    checkpoint_step: int | None = None


def open_run(folder: str) -> OpenRun:
    """A finished run comes before one that is to take its place. RUN/checkpoints is the latter."""
    parent, _, name = folder.rstrip("/").rpartition("/")
    if name == run.CHECKPOINTS and run.has(parent or ".", run.UNFINISHED):
        return _latest(parent or ".")
    is_training = run.has(folder, run.UNFINISHED)
    if is_training and not run.has(folder, run.RECORD, run.WEIGHTS):
        return _latest(folder)
    record = run.read_record(folder)
    if is_training:
        say(
            f"Using the finished run in {folder}. For the later, unfinished one, "
            f"name {storage.join(folder, run.CHECKPOINTS)}."
        )
    return OpenRun(record, run.read_weights(folder, record))


def _latest(folder: str) -> OpenRun:
    from savipp_model.runs.checkpoint_files import latest_weights  # Orbax is slow to import

    record = run.record_in(storage.join(folder, run.UNFINISHED))
    checkpoints = run.checkpoint_folder(folder, record.fingerprint)
    if (found := latest_weights(checkpoints)) is None:
        raise SavippError(f"{folder} is not a finished run, and has saved no checkpoint yet")
    step, weights = found
    if run.has(checkpoints, run.FROZEN):
        weights |= safetensors.numpy.load(storage.read_bytes(storage.join(checkpoints, run.FROZEN)))
    say(f"{folder} is unfinished. Using its checkpoint of step {step}, of {record.train.steps}.")
    return OpenRun(run.with_weights(record, weights)[0], weights, step)

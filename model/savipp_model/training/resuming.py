"""Carrying an unfinished run over an edit that changes nothing that it learns."""

import hashlib
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.params import Record, parse_json
from savipp_core.progress import say
from savipp_model.runs import folder as run

_PROGRESS = "progress.json"  # beside the checkpoints
WORTH_KEEPING_S = 600


class Progress(Record, frozen=True):
    behaviour: str
    seconds: float = 0  # of training, up to the latest checkpoint


def behaviour_of(program: str, arrays: Any) -> str:
    """Returns a digest of the traced step's text, and of the weights and batches that it takes."""
    digest = hashlib.sha256(program.encode())
    for array in jax.tree.leaves(arrays):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def take_over(out: str, record: run.RunRecord, behaviour: str) -> Callable[[], None]:
    """Makes the folder's unfinished run this one's, if it would go on in the same way.

    Returns what notes the run's progress, which is to be called at each checkpoint.
    """
    folder = run.checkpoint_folder(out, record.fingerprint)
    if run.has(out, run.UNFINISHED):
        earlier = run.record_in(storage.join(out, run.UNFINISHED))
        old = run.checkpoint_folder(out, earlier.fingerprint)
        if old != folder and storage.folders_in(old):
            _move_or_leave(out, old, folder, behaviour, _same_job(earlier, record))
    before, started = _progress_in(folder), time.monotonic()

    def note() -> None:
        seconds = (before.seconds if before else 0) + time.monotonic() - started
        progress = Progress(behaviour=behaviour, seconds=round(seconds))
        storage.write_bytes(storage.join(folder, _PROGRESS), progress.model_dump_json().encode())

    return note


def _same_job(first: run.RunRecord, second: run.RunRecord) -> bool:
    return (first.train, first.data.digest) == (second.train, second.data.digest)


def _move_or_leave(out: str, old: str, new: str, behaviour: str, is_same_job: bool) -> None:
    progress = _progress_in(old)
    if is_same_job and progress and progress.behaviour == behaviour:
        if not storage.folders_in(new):
            storage.move_folder(old, new)
            say("The code or the model's settings have changed, but not the step or its batches")
    elif progress is None or progress.seconds > WORTH_KEEPING_S:
        length = f"{progress.seconds / 60:.0f} minutes" if progress else "an unknown time"
        raise SavippError(
            f"{out} holds an unfinished run that has trained for {length}, and whose settings, "
            "data or training step differ from this one's. Undo the change to resume it. To start "
            f"again, pass --restart, or in a study remove {out}/{run.UNFINISHED}."
        )


def _progress_in(folder: str) -> Progress | None:
    path = storage.join(folder, _PROGRESS)
    return parse_json(Progress, storage.read_bytes(path), path) if storage.size_of(path) else None

"""Keeping a stage from reusing work that was done with other versions of a user's files.

A run is reused by its fingerprint, and a shard by its receipt's name. Neither covers what a user's
code reads while it runs. So these two are changed, and the command then treats the old work as it
does any other job's: that stays whole until the new work takes its place.
"""

import uuid

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_model.runs import folder as run

_RECEIPTS = "receipts"  # in a dataset's folder


def set_aside(folder: str) -> None:
    """Marks the shards or the run in `folder` as another job's. It deletes no result."""
    receipts = storage.join(folder, _RECEIPTS)
    for path in storage.files_in(receipts):
        # By its receipt, `prepare` knows that an old shard may go once the new ones are whole.
        storage.copy(path, storage.join(receipts, f"stale-{uuid.uuid4().hex}.json"))
        storage.delete(path)
    for name in (run.UNFINISHED, run.RECORD):
        if run.has(folder, name):
            _change_fingerprint(folder, storage.join(folder, name))


def _change_fingerprint(folder: str, path: str) -> None:
    try:
        record = run.record_in(path)
    except SavippError:
        return  # nothing is reused from a damaged record
    fingerprint = uuid.uuid4().hex
    if storage.folders_in(checkpoints := run.checkpoint_folder(folder, record.fingerprint)):
        storage.move_folder(checkpoints, run.checkpoint_folder(folder, fingerprint))
    storage.write_bytes(path, record.model_copy(update={"fingerprint": fingerprint}).text())

"""Reading the weights in a run's Orbax checkpoints, while it may still be writing them."""

import os

import jax
import numpy as np
import orbax.checkpoint as ocp

from savipp_core import storage
from savipp_core.errors import Message, SavippError, gist

_READS = 3  # a live run may delete a checkpoint while it is being read


def latest_weights(folder: str) -> tuple[int, dict[str, np.ndarray]] | None:
    """Returns the step and the trained weights of the latest whole checkpoint."""
    failure = None
    for _ in range(_READS):
        steps = ocp.utils.checkpoint_steps(for_orbax(folder)) if storage.folders_in(folder) else []
        for step in sorted(steps, reverse=True):
            try:
                return step, _weights_in(storage.join(for_orbax(folder), str(step), "state"))
            except Exception as error:  # Orbax and TensorStore raise many kinds for a bad file
                failure = unreadable(folder, step, error)
    if failure:
        raise SavippError(failure)
    return None


def unreadable(folder: str, step: int, error: Exception) -> Message:
    return f"The checkpoint {folder}/{step} cannot be read ({gist(error)})"


def _weights_in(path: str) -> dict[str, np.ndarray]:
    reader = ocp.PyTreeCheckpointer()
    wanted = {"weights": dict.fromkeys(reader.metadata(path).item_metadata.tree["weights"], 0)}
    on_host = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), wanted)
    asked = ocp.args.PyTreeRestore(wanted, restore_args=on_host, partial_restore=True)
    return dict(reader.restore(path, args=asked)["weights"])


def for_orbax(folder: str) -> str:
    """Orbax has clients of its own for buckets, which must agree with ours."""
    os.environ.setdefault("EPATH_USE_TF", "false")
    if emulator := os.environ.get("STORAGE_EMULATOR_HOST"):
        os.environ.setdefault("TENSORSTORE_GCS_HTTP_URL", emulator)
        os.environ.setdefault("TENSORSTORE_GCS_BACKEND", "gcs")
        os.environ.setdefault("GOOGLE_AUTH_TOKEN_FOR_TESTING", "none")  # or it sends real ones
    return storage.absolute(folder)

"""Orbax checkpoints for resuming. Each fingerprint has a folder of its own, so a run with other
settings, data or code neither resumes nor replaces them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import orbax.checkpoint as ocp

from savipp_core import storage
from savipp_core.errors import SavippError, gist
from savipp_core.progress import say
from savipp_model.runs.checkpoint_files import for_orbax, unreadable
from savipp_model.runs.migrations import FORMAT_VERSION
from savipp_model.training.runtime import shapes_on
from savipp_model.training.step import State


class Checkpoints:
    def __init__(self, folder: str) -> None:
        self.folder, (root, _, own) = for_orbax(folder), folder.rpartition("/")
        names = [path.rpartition("/")[2] for path in storage.folders_in(root)]
        if others := [name for name in names if name != own]:
            say(f"{root} keeps checkpoints of other settings, data or code: {', '.join(others)}")
        options = ocp.CheckpointManagerOptions(max_to_keep=2, cleanup_tmp_directories=True)
        # OCDBT commits by conditional writes, which storage emulators lack.
        arrays = ocp.StandardCheckpointHandler(use_ocdbt=not storage.is_emulated(folder))
        handlers = {"state": arrays, "curves": ocp.JsonCheckpointHandler()}
        self._manager = ocp.CheckpointManager(self.folder, options=options, item_handlers=handlers)

    @property
    def latest_step(self) -> int | None:
        return self._manager.latest_step()

    def save(self, step: int, state: State, curves: dict[str, Any]) -> None:
        """Copies the state, and writes it in the background."""
        parts = {"state": ocp.args.StandardSave(state), "curves": ocp.args.JsonSave(curves)}
        with self._saving():
            self._manager.save(
                step,
                args=ocp.args.Composite(**parts),
                force=True,
                custom_metadata={"format_version": FORMAT_VERSION},
            )

    def restore(
        self, shapes: State, sharding: jax.sharding.Sharding
    ) -> tuple[State, dict[str, Any]] | None:
        """Returns the latest whole checkpoint, on our devices rather than those that saved it."""
        target = shapes_on(shapes, sharding)
        parts = {"state": ocp.args.StandardRestore(target), "curves": ocp.args.JsonRestore()}
        steps, failures = sorted(self._manager.all_steps(), reverse=True), []
        for step in steps:
            try:
                restored = self._manager.restore(step, args=ocp.args.Composite(**parts))
            except Exception as error:  # Orbax and TensorStore raise many kinds for a bad file
                failures.append(unreadable(self.folder, step, error))
                continue
            for damaged, failure in zip(steps, failures, strict=False):
                say(f"{failure}, and will be made again")
                self._manager.delete(damaged)
            say(f"Resuming from step {step}")
            return restored["state"], restored["curves"]
        if failures:
            raise SavippError(f"{failures[0]}. To start again, remove {self.folder}.")
        return None

    def close(self) -> None:
        """Waits for saves in the background, and raises the error of any that failed."""
        with self._saving():
            self._manager.close()

    @contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # TensorStore has a ValueError for a full disk
            raise SavippError(f"Cannot save a checkpoint in {self.folder}: {gist(error)}") from None

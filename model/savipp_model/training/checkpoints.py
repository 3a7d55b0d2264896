"""Orbax checkpoints for resuming. Each fingerprint has a folder of its own, so a run with other
settings, data or code neither resumes nor replaces them."""

from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp

from savipp_core.progress import say
from savipp_model.runs.folder import FORMAT_VERSION
from savipp_model.training.step import State


class Checkpoints:
    def __init__(self, root: Path, fingerprint: str) -> None:
        self.folder = root.absolute() / fingerprint[:16]
        if others := [path.name for path in root.glob("*") if path.name != self.folder.name]:
            say(f"{root} keeps checkpoints of other settings, data or code: {', '.join(others)}")
        options = ocp.CheckpointManagerOptions(max_to_keep=2, cleanup_tmp_directories=True)
        self._manager = ocp.CheckpointManager(self.folder, options=options)

    @property
    def latest_step(self) -> int | None:
        return self._manager.latest_step()

    def save(self, step: int, state: State, curves: dict[str, Any]) -> None:
        """Copies the state, and writes it in the background."""
        parts = {"state": ocp.args.StandardSave(state), "curves": ocp.args.JsonSave(curves)}
        self._manager.save(
            step,
            args=ocp.args.Composite(**parts),
            force=True,
            custom_metadata={"format_version": FORMAT_VERSION},
        )

    def restore(
        self, shapes: State, sharding: jax.sharding.Sharding
    ) -> tuple[State, dict[str, Any]]:
        """The latest checkpoint, on our devices rather than those that saved it."""
        target = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), shapes
        )
        parts = {"state": ocp.args.StandardRestore(target), "curves": ocp.args.JsonRestore()}
        restored = self._manager.restore(self.latest_step, args=ocp.args.Composite(**parts))
        return restored["state"], restored["curves"]

    def close(self) -> None:
        """Wait for saves in the background, and raise the error of any that failed."""
        self._manager.close()

"""The training loop. Between logs and checkpoints, the devices never wait for the host."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import grain
import jax
import numpy as np

from savipp_core.errors import Message, SavippError, some_of
from savipp_core.images import Image
from savipp_core.progress import progress, say
from savipp_model.data.loader import Examples, collated_batches, examples_at, iterate
from savipp_model.interface import Batch
from savipp_model.layers.architecture import Weights
from savipp_model.runs.settings import RuntimeParams
from savipp_model.training.checkpoints import Checkpoints
from savipp_model.training.curves import Curves, Point, means
from savipp_model.training.runtime import Devices, loader_workers, prefetched
from savipp_model.training.step import Report, State, Trainer
from savipp_model.training.validation import Preview

_INTERVALS_TO_A_VALIDATION = 10
_STEPS_AHEAD = 2  # that are queued before a step's report is read
_COLLAPSED = 1.5  # slots in use


class Preempted(SavippError):
    """The run saved itself and stopped, as SIGTERM asked."""

    exit_code = 143


@dataclass
class Loop:
    trainer: Trainer
    train_step: Any  # `trainer.step`, jitted
    frozen: Weights
    examples: Examples
    devices: Devices
    runtime: RuntimeParams
    checkpoints: Checkpoints
    curves: Curves
    validate: Callable[[State], Preview]
    log: Callable[[Point, Image | None], None]
    must_stop: Callable[[int], bool]
    before_saving: Sequence[Callable[[], None]]

    @cached_property
    def batches(self) -> grain.MapDataset:
        return collated_batches(self.examples, self.devices.host, self.devices.hosts)

    @property
    def validation_interval(self) -> int:
        return self.curves.interval * _INTERVALS_TO_A_VALIDATION

    def run(self, state: State) -> State:
        remaining = self.batches[int(state.step) : self.trainer.recipe.steps]
        return next(iter(deque(self.steps(state, remaining), maxlen=1)), state)

    def steps(self, state: State, batches: grain.MapDataset) -> Iterator[State]:
        """Yields the state after each of these batches."""
        devices, start, steps = self.devices, int(state.step), self.trainer.recipe.steps
        unread: deque[tuple[int, Report]] = deque()
        with (
            iterate(batches, loader_workers(self.runtime)) as loader,
            prefetched(map(devices.put, map(self.examples.complete, loader))) as on_devices,
            progress("Training", steps, start) as bar,
        ):
            for step, batch in enumerate(self._until_stopped(on_devices), start + 1):
                state, report = self.train_step(state, batch, self.frozen)
                jax.copy_to_host_async(report)
                unread.append((step, report))
                logs = step % self.curves.interval == 0 or step == steps
                stops = self.must_stop(step) and step < steps
                saves = stops or step % self.runtime.checkpoint_every == 0 or step == steps
                while len(unread) > (0 if logs or saves else _STEPS_AHEAD):
                    self._read(*unread.popleft())
                if logs:
                    self._close_interval(state, step)
                if saves:
                    self.save(state)
                if stops:
                    raise Preempted(f"Saved at step {step} and stopped. The same command resumes.")
                latest = self.curves.points[-1:]
                bar.update(step, "".join(f"loss {point['loss']:.4g}" for point in latest))
                yield state

    def save(self, state: State) -> None:
        if (step := int(state.step)) != self.checkpoints.latest_step:
            for call in self.before_saving:
                call()
            self.checkpoints.save(step, state, self.curves.saved())

    def _until_stopped(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """A worker that is still starting cannot outlast SIGTERM. No step has been lost then."""
        try:
            yield from batches
        except RuntimeError:
            if self.devices.hosts == 1 and self.must_stop(0):
                raise Preempted("Stopped while starting. The same command resumes.") from None
            raise

    def _close_interval(self, state: State, step: int) -> None:
        steps, earlier = self.trainer.recipe.steps, self.curves.points[-1:]
        is_due = step % self.validation_interval == 0 or step == steps
        preview = self.validate(state) if is_due else Preview({})
        scores = {f"validation_{name}": value for name, value in preview.scores.items()}
        point = self.curves.close_interval(step, scores)
        self.log(point, preview.picture)

        def has_collapsed(point: Point) -> bool:
            return point["step"] > steps / 5 and point.get("slots_in_use", math.inf) < _COLLAPSED

        if has_collapsed(point) and not any(map(has_collapsed, earlier)):
            say(f"Step {step}: one slot wins every pixel. It may have collapsed.")

    def _read(self, step: int, report: Report) -> None:
        """A bad step ends the run before it can reach a checkpoint."""
        report = jax.device_get(report)
        values = means(report.losses) | {"gradient_norm": float(report.gradient_norm)}
        if all(map(math.isfinite, values.values())):
            self.curves.add(values)
            return
        raise SavippError(self._not_finite(step, report))

    def _not_finite(self, step: int, report: Report) -> Message:
        names = examples_at(self.examples, step - 1)
        finite = np.isfinite(sum(report.losses.terms.values()))
        culprits = [name for name, good in zip(names, finite, strict=True) if not good]
        kept = self.checkpoints.latest_step
        return (
            f"The {'loss' if culprits else 'gradient'} is not finite at step {step}, on "
            f"{some_of(culprits or names, len(names))}. "
        ) + (f"The checkpoint of step {kept} is kept." if kept else "No checkpoint had been saved.")

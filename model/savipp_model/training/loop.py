"""The training loop."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import jax
import numpy as np

from savipp_core.errors import SavippError, some_of
from savipp_core.progress import progress, say
from savipp_model.data.loader import Examples, examples_at, iterate, training_batches
from savipp_model.nn.models import Weights
from savipp_model.runs.settings import RuntimeParams
from savipp_model.training.checkpoints import Checkpoints
from savipp_model.training.curves import Curves, means
from savipp_model.training.runtime import Devices, loader_workers, stop_requests
from savipp_model.training.step import Report, State, Trainer, compiler_options

_INTERVALS_TO_A_VALIDATION = 10
_COLLAPSED = 1.5  # slots in use


class Preempted(SavippError):
    """The run saved itself and stopped, as SIGTERM asked."""

    exit_code = 143


@dataclass
class Loop:
    trainer: Trainer
    frozen: Weights
    examples: Examples
    validation: Examples | None
    devices: Devices
    runtime: RuntimeParams
    checkpoints: Checkpoints
    curves: Curves

    def run(self, state: State) -> State:
        devices, start, steps = self.devices, int(state.step), self.trainer.recipe.steps
        train_step = jax.jit(
            self.trainer.step,
            donate_argnums=0,
            out_shardings=devices.replicated,
            compiler_options=compiler_options(),
        )
        validate = self._validator()
        batches = training_batches(self.examples, devices.host, devices.hosts)[start:]
        workers = loader_workers(self.runtime) if self.examples.allows_workers else 0
        note, warned = "", False
        with (
            iterate(batches, workers) as loader,
            stop_requests() as must_stop,
            progress("Training", steps, start) as bar,
        ):
            batch = devices.put(next(loader))
            for step in range(start + 1, steps + 1):
                state, report = train_step(state, batch, self.frozen)
                batch = devices.put(next(loader))  # while the devices work
                self.curves.add(self._checked(jax.device_get(report), step))
                if step % self.curves.interval == 0 or step == steps:
                    due = step % (self.curves.interval * _INTERVALS_TO_A_VALIDATION) == 0
                    point = self.curves.close_interval(
                        step, validate(state) if due or step == steps else {}
                    )
                    note = f"loss {point['loss']:.4g}"
                    if (
                        not warned
                        and step > steps / 5
                        and point.get("slots_in_use", math.inf) < _COLLAPSED
                    ):
                        say(f"Step {step}: one slot wins every pixel. It may have collapsed.")
                        warned = True
                stopping = must_stop(step) and step < steps
                if stopping or step % self.runtime.checkpoint_every == 0 or step == steps:
                    self.checkpoints.save(step, state, self.curves.saved())
                if stopping:
                    raise Preempted(f"Saved at step {step} and stopped. The same command resumes.")
                bar.update(step, note)
        return state

    def _checked(self, report: Report, step: int) -> dict[str, float]:
        """The step's figures. A bad step ends the run before it can reach a checkpoint."""
        values = means(report.losses) | {"gradient_norm": float(report.gradient_norm)}
        if all(map(math.isfinite, values.values())):
            return values
        names, finite = (
            examples_at(self.examples, step - 1),
            np.isfinite(sum(report.losses.terms.values())),
        )
        culprits = [name for name, good in zip(names, finite, strict=True) if not good]
        kept = self.checkpoints.latest_step
        raise SavippError(
            f"The {'loss' if culprits else 'gradient'} is not finite at step {step}, on "
            f"{some_of(culprits or names, len(names))}. "
            + (
                f"The checkpoint of step {kept} is kept."
                if kept
                else "No checkpoint had been saved."
            )
        )

    def _validator(self) -> Callable[[State], dict[str, float]]:
        """The loss on fixed validation clips. Every host takes the same number of steps."""
        if self.validation is None:
            return lambda _: {}
        batches = training_batches(self.validation, self.devices.host, self.devices.hosts)
        losses = jax.jit(self.trainer.losses, out_shardings=self.devices.replicated)

        def validate(state: State) -> dict[str, float]:
            each = [
                means(
                    jax.device_get(losses(state, self.devices.put(batches[number]), self.frozen))
                )["loss"]
                for number in range(self.runtime.validation_batches)
            ]
            return {"validation_loss": float(np.mean(each))}

        return validate

"""A few steps of a run, timed, from which the time of the whole run follows."""

import dataclasses
import resource
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import grain
import jax
import jax.numpy as jnp

from savipp_core import storage
from savipp_core.dataset import Dataset
from savipp_model.layers.architecture import true_float32
from savipp_model.runs.backend import leads
from savipp_model.runs.job import TrainingJob
from savipp_model.runs.settings import RuntimeParams
from savipp_model.runs.timing import TIMING, Timing
from savipp_model.training.counting import operations
from savipp_model.training.loop import Loop
from savipp_model.training.step import State
from savipp_model.training.train import ValidationCallback, training_loop
from savipp_model.training.validation import Preview

_STEPS_TO_RESUME_FROM = 2
# A round is a multiple of any usual number of loader workers, so each sees its own batches again.
_ROUND, _ROUNDS = 24, 6
_RSS_BYTES = 1 if sys.platform == "darwin" else 1024
_PRODUCT_SIDE = {"cpu": 1024, "gpu": 8192, "tpu": 8192}


def trial(
    job: TrainingJob,
    runtime: RuntimeParams,
    validation: Dataset | None,
    callback: ValidationCallback | None,
) -> None:
    """Starts the run and stops it, resumes it as a new process would, and writes its timing."""
    importing_s = time.process_time()  # nearly all of it is this one thread's
    with training_loop(job, runtime, validation, callback) as (loop, state, _):
        state = _timed(loop, state, range(_STEPS_TO_RESUME_FROM))[0]
        loop.validate(state)
        loop.save(state)
    jax.clear_caches()
    started = time.monotonic() - importing_s
    with training_loop(job, runtime, validation, callback) as (loop, state, _):
        timing = _measure(loop, state, started)
    if leads():
        storage.write_bytes(storage.join(job.out, TIMING), timing.model_dump_json().encode())


def _measure(loop: Loop, state: State, started: float) -> Timing:
    """Takes rounds of steps: two on new batches, and the others on the second's batches again."""
    length = min(max((loop.trainer.recipe.steps - 1 - int(state.step)) // _ROUNDS, 1), _ROUND)
    first, second = range(length), range(length, 2 * length)
    state, clocks = _timed(loop, state, [*first, *[*second] * (_ROUNDS - 1)], length)
    wall, cpu = zip(*clocks, strict=True)
    loaded_s = _mean_step_s(loop, wall, length)

    first_validation_s, validation_s = (_seconds(lambda: loop.validate(state)) for _ in range(2))
    saving_s = _seconds(lambda: loop.save(state))
    closing_s = _seconds(loop.checkpoints.close)
    between_s = validation_s / loop.validation_interval + saving_s / loop.runtime.checkpoint_every

    batch = loop.devices.put(loop.examples.complete(loop.batches[length]))
    traced = loop.train_step.trace(state, batch, loop.frozen)
    memory = traced.lower().compile().memory_analysis()

    def steps_on_one_batch(state: State) -> State:
        for _ in range(length):
            state = loop.train_step(state, batch, loop.frozen)[0]
        return state

    return Timing(
        devices=loop.devices.split.num_devices,
        device_kind=jax.devices()[0].device_kind,
        start_s=wall[0] - started + first_validation_s - validation_s + saving_s + closing_s,
        step_s=loaded_s + between_s,
        loaded_step_s=loaded_s,
        device_step_s=_seconds(lambda: steps_on_one_batch(state)) / length,
        cores=(cpu[-1] - cpu[0]) / (wall[-1] - wall[0]),
        operations=operations(traced.jaxpr.jaxpr),
        product_rate=_product_rate(loop.trainer.architecture.dtype),
        device_bytes=memory.argument_size_in_bytes + memory.temp_size_in_bytes,
        host_bytes=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_BYTES,
    )


def _mean_step_s(loop: Loop, clocks: Sequence[float], length: int) -> float:
    """Returns a whole run's mean, from the clock after the first step and after each round.

    The last rounds give a step's time when the loader keeps what it needs. The first two show what
    each example adds when it is made anew, and the loader says how many of those a run has.
    """
    steps, size = loop.trainer.recipe.steps, loop.examples.params.batch_size
    kept_s = (clocks[-1] - clocks[3]) / ((_ROUNDS - 3) * length)

    def made_in(start: int, stop: int) -> float:
        return loop.examples.first_reads(stop * size) - loop.examples.first_reads(start * size)

    # The first round draws on the queue that filled during the start, so it counts only for a pool,
    # which may be full by the second.
    is_pooled = made_in(length, 2 * length) < length * size
    start, since = (1, clocks[0]) if is_pooled else (length, clocks[1])
    added_s = max(clocks[2] - since - (2 * length - start) * kept_s, 0)
    return kept_s + added_s / max(made_in(start, 2 * length), 1) * made_in(0, steps) / max(steps, 1)


def _timed(
    loop: Loop, state: State, numbers: Sequence[int], every: int = 1
) -> tuple[State, list[tuple[float, float]]]:
    """Trains on these batches, with no validation or checkpoint in between.

    Returns the wall and CPU clocks after the first step, and then after `every` steps each time.
    """
    runtime = loop.runtime.model_copy(update={"checkpoint_every": sys.maxsize})
    alone = dataclasses.replace(loop, validate=lambda _: Preview({}), runtime=runtime)
    batches = grain.MapDataset.source(list(numbers)).map(loop.batches.__getitem__)
    clocks = []
    for count, state in enumerate(alone.steps(state, batches), 1):  # noqa: B020
        for _ in range((count == 1) + (count % every == 0)):
            jax.block_until_ready(state)
            clocks.append((time.monotonic(), time.process_time()))
    return state, clocks


def _seconds(work: Callable[[], Any]) -> float:
    started = time.monotonic()
    jax.block_until_ready(work())
    return time.monotonic() - started


@true_float32()
def _product_rate(dtype: str) -> float:
    side = _PRODUCT_SIDE[jax.default_backend()]
    matrix = jnp.ones((side, side), dtype)
    return 2 * side**3 / min(_seconds(lambda: matrix @ matrix) for _ in range(5))

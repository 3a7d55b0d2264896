"""One training step of the paper's Waymo model, beside its stock formulation and a matrix product.

On a CPU: batch 1, 2 frames, float32, and the temporary memory at 6 frames.
On an accelerator: batch 64 in 4 parts, 6 frames, bfloat16. The stock step is timed in float32 at
JAX's default precision, as the official code runs, and in our type too. Times are medians.

It needs only JAX, Flax, Optax and NumPy, so it runs on a bare accelerator host.
"""

import argparse
import inspect
import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from savipp_core.allocator import keep_freed_memory
from savipp_model.families.registry import PRESETS
from savipp_model.interface import Batch
from savipp_model.layers import backbones
from savipp_model.layers import blocks as layers
from savipp_model.layers.architecture import Architecture
from savipp_model.layers.convolution import stock_convolve
from savipp_model.training.optimiser import Recipe
from savipp_model.training.step import Trainer, compiler_options

FLOP_A_FRAME = 220e9  # forward and backward, counted on the official model
ROUNDS = 3


@dataclass(frozen=True)
class Case:
    clips: int = 1
    frames: int = 2
    dtype: str = "float32"
    accumulate: int = 1
    rematerialise: bool = False


class Step:
    def __init__(self, case: Case, precise: bool = True) -> None:
        rng = np.random.default_rng(0)
        video = rng.random((case.clips, case.frames, 128, 192, 3), np.float32)
        boxes = np.sort(rng.random((case.clips, case.frames, 10, 4), np.float32))
        self.batch = jax.device_put(Batch(video, boxes, 50 * video[..., 0] * (video[..., 1] < 0.4)))
        model = Architecture(PRESETS["savipp"].model, case.dtype, case.rematerialise)
        trainer = Trainer(model, Recipe(500_000, 2e-4, 2500, 0.05), case.accumulate)
        self.state = jax.jit(trainer.initial_state)(model.initial_weights(0), 0)
        # A new function each time, or JAX would reuse our trace for the stock formulation.
        function = Trainer.step if precise else inspect.unwrap(Trainer.step)
        step = jax.jit(lambda *given: function(trainer, *given), donate_argnums=0)
        self.lowered = step.lower(self.state, self.batch)

    def compile(self) -> "Step":
        self.program = self.lowered.compile(compiler_options())
        return self

    def __call__(self) -> Any:
        self.state, report = self.program(self.state, self.batch)
        return report


@contextmanager
def stock_formulation() -> Iterator[None]:
    """JAX's and Flax's own convolutions and group norm, in place of ours."""

    def phases(layer: layers.UpConv, x: jax.Array) -> list[jax.Array]:
        kernel, bias = layer.kernel[...].astype(x.dtype), layer.bias[...].astype(x.dtype)
        whole = jax.lax.conv_transpose(x, kernel, (2, 2), "SAME") + bias
        return [whole[:, row::2, column::2] for row in (0, 1) for column in (0, 1)]

    def group_norm(width: int, make: layers.Builder, scale: float = 1) -> nnx.GroupNorm:
        first = nnx.initializers.constant(scale)
        return nnx.GroupNorm(width, 32, dtype=make.dtype, scale_init=first, rngs=make.rngs)

    halving = partial(stock_convolve, padding="SAME", stride=2)
    with (
        mock.patch.object(layers.UpConv, "phases", phases),
        mock.patch.multiple(layers, convolve=stock_convolve, convolve_halving=halving),
        mock.patch.object(backbones, "GroupNorm", group_norm),
    ):
        yield


def seconds(work: Callable[[], Any]) -> float:
    """CPU seconds on a CPU, and wall seconds on an accelerator."""
    clock = time.process_time if jax.default_backend() == "cpu" else time.perf_counter
    started = clock()
    jax.block_until_ready(work())
    return clock() - started


def figures_of(case: Case, quick: bool) -> Iterator[tuple[str, float]]:
    on_cpu = jax.default_backend() == "cpu"
    side = 3072 if on_cpu else 16384
    matrix = jax.random.normal(jax.random.key(0), (side, side), case.dtype)
    steps = {"step": Step(case)}
    with stock_formulation():
        for dtype in () if quick else sorted({"float32", case.dtype}):
            steps[f"stock_{dtype}"] = Step(replace(case, dtype=dtype), precise=False)
    with ThreadPoolExecutor() as threads:
        list(threads.map(Step.compile, steps.values()))
    works = steps | {"product": partial(jax.jit(jnp.matmul), matrix, matrix)}
    # In turns, so that all see the same machine. The first turn warms up.
    turns = [[seconds(work) for work in works.values()] for _ in range(1 + ROUNDS)]
    times = dict(zip(works, np.median(turns[1:], axis=0), strict=True))
    rate, step_s = 2 * side**3 / times.pop("product"), times.pop("step")
    yield "step_s", step_s
    yield "matmul_gflop_per_s", rate / 1e9
    yield "share_of_matmul_rate", FLOP_A_FRAME * case.clips * case.frames / step_s / rate
    for name, stock_s in times.items():
        yield f"{name}_s", stock_s
        yield f"speedup_over_{name}", stock_s / step_s
    if on_cpu and not quick:
        for name, rematerialise in (("temporary_gb", False), ("temporary_gb_rematerialised", True)):
            program = Step(Case(frames=6, rematerialise=rematerialise)).compile().program
            yield name, program.memory_analysis().temp_size_in_bytes / 1e9


def main() -> None:
    usual = Case() if jax.default_backend() == "cpu" else Case(64, 6, "bfloat16", 4)
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--quick", action="store_true", help="skip the stock step and the memory")
    parser.add_argument("--clips", type=int, default=usual.clips)
    parser.add_argument("--frames", type=int, default=usual.frames)
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default=usual.dtype)
    parser.add_argument("--accumulate", type=int, default=usual.accumulate)
    given = vars(parser.parse_args())
    quick, figures = given.pop("quick"), {}
    keep_freed_memory()
    for name, value in figures_of(Case(**given), quick):
        figures[name] = round(float(value), 3)
        print(f"{name:30}{value:10.3f}", flush=True)
    print(json.dumps(figures | given | {"device": jax.devices()[0].device_kind}))


if __name__ == "__main__":
    main()

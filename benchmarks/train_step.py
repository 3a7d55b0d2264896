"""A training step of `savipp_mini` and of the paper's Waymo model, beside a matrix product.

The paper's step is also timed in its stock formulation, with JAX's and Flax's own layers, and so
are our up-convolution and norms, each alone. Times are medians.

On a CPU, the paper's step has batch 1 and 2 frames, in float32. Run it under `taskset -c 0`.
On an accelerator, it has batch 64 in 4 parts and 6 frames, in bfloat16. The stock step is timed in
that type, and in float32 at JAX's default precision, as the official code runs.

A step's operations are the multiplications and additions of its matrix products and convolutions,
the gradient's and Muon's included. Convolutions count as direct ones, however they are computed.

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
from savipp_model.layers import blocks
from savipp_model.layers.architecture import Architecture, true_float32
from savipp_model.layers.convolution import stock_convolve
from savipp_model.training.counting import operations
from savipp_model.training.optimiser import Recipe
from savipp_model.training.step import Trainer, compiler_options

Figures = Iterator[tuple[str, float]]
Works = dict[str, Callable[[], Any]]

PAPER = PRESETS["savipp"].model
ROUNDS = 5


@dataclass(frozen=True)
class Case:
    clips: int = 1
    frames: int = 2
    dtype: str = "float32"
    accumulate: int = 1
    height: int = 128

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.height * 3 // 2


class Step:
    def __init__(self, trainer: Trainer, case: Case, precise: bool = True) -> None:
        rng, model = np.random.default_rng(0), trainer.architecture
        video = rng.random((case.clips, case.frames, *case.size, 3), np.float32)
        boxes = np.sort(rng.random((*video.shape[:2], model.config.slots - 1, 4), np.float32))
        self.batch = jax.device_put(Batch(video, boxes, 50 * video[..., 0] * (video[..., 1] < 0.4)))
        self.state = jax.jit(trainer.initial_state)(model.initial_weights(0), 0)
        # A new function each time, or JAX would reuse our trace for the stock formulation.
        function = Trainer.step if precise else inspect.unwrap(Trainer.step)
        step = jax.jit(lambda *given: function(trainer, *given), donate_argnums=0)
        traced = step.trace(self.state, self.batch)
        self.operations, self.lowered = operations(traced.jaxpr.jaxpr), traced.lower()

    def compile(self) -> "Step":
        self.program = self.lowered.compile(compiler_options())
        return self

    def __call__(self) -> Any:
        self.state, report = self.program(self.state, self.batch)
        return report


def paper_step(case: Case, precise: bool = True, rematerialise: bool = False) -> Step:
    model = Architecture(PAPER, case.dtype, rematerialise)
    return Step(Trainer(model, Recipe(500_000, 2e-4, 2500, 0.05), case.accumulate), case, precise)


@contextmanager
def stock_formulation() -> Iterator[None]:
    """Puts JAX's and Flax's own convolutions and norms in place of ours."""

    def up_convolve(layer: blocks.UpConv, x: jax.Array) -> jax.Array:
        kernel, bias = layer.kernel[...].astype(x.dtype), layer.bias[...].astype(x.dtype)
        return jax.lax.conv_transpose(x, kernel, (2, 2), "SAME") + bias

    def phases(layer: blocks.UpConv, x: jax.Array) -> list[jax.Array]:
        whole = up_convolve(layer, x)
        return [whole[:, row::2, column::2] for row, column in np.ndindex(2, 2)]

    def group_norm(make: blocks.Builder, width: int, scale: float = 1) -> nnx.GroupNorm:
        first = nnx.initializers.constant(scale)
        return nnx.GroupNorm(width, 32, dtype=make.dtype, scale_init=first, rngs=make.rngs)

    def layer_norm(make: blocks.Builder, width: int) -> nnx.LayerNorm:
        return nnx.LayerNorm(width, dtype=make.dtype, rngs=make.rngs)

    halving = partial(stock_convolve, padding="SAME", stride=2)
    with (
        mock.patch.multiple(blocks.UpConv, __call__=up_convolve, phases=phases),
        mock.patch.multiple(blocks, convolve=stock_convolve, convolve_halving=halving),
        mock.patch.multiple(blocks.Builder, group_norm=group_norm, layer_norm=layer_norm),
    ):
        yield


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def seconds(work: Callable[[], Any]) -> float:
    """Returns CPU seconds on a CPU, and wall seconds on an accelerator."""
    clock = time.process_time if on_cpu() else time.perf_counter
    started = clock()
    jax.block_until_ready(work())
    return clock() - started


def median_seconds(works: Works, rounds: int = ROUNDS) -> dict[str, float]:
    """Times the works in turns, so that all see the same machine. The first turn warms up."""
    turns = [[seconds(work) for work in works.values()] for _ in range(1 + rounds)]
    return dict(zip(works, np.median(turns[1:], axis=0), strict=True))


def beside_a_product(step: Step, dtype: str, stock: dict[str, Step], rounds: int) -> Figures:
    """Compares a step with the fastest of several sizes of square product, and with stock steps."""
    with ThreadPoolExecutor() as threads:
        list(threads.map(Step.compile, [step, *stock.values()]))
    sides = (512, 1024, 2048) if on_cpu() else (8192, 16384)
    works: Works = {"step": step, **stock}
    for side in sides:
        matrix = jax.random.normal(jax.random.key(0), (side, side), dtype)
        works[str(side)] = partial(jax.jit(jnp.matmul), matrix, matrix)
    times = median_seconds(works, rounds)
    rate = max(2 * side**3 / times[str(side)] for side in sides)
    yield "step_s", times["step"]
    yield "gflop", step.operations / 1e9
    yield "matmul_gflop_per_s", rate / 1e9
    yield "share_of_matmul_rate", step.operations / times["step"] / rate
    for name in stock:
        yield f"speedup_over_{name}", times[name] / times["step"]


def mini(case: Case) -> Figures:
    """Times the demo's step, whose LiDAR leaves out the top two fifths of the frame."""
    model = Architecture(replace(PRESETS["savipp_mini"].model, lidar_top=0.4), case.dtype)
    trainer = Trainer(model, Recipe(3000, 0.014, 400, 0.05, "linear", "muon", 0.1))
    step = Step(trainer, Case(clips=12, frames=6, height=32))
    return beside_a_product(step, case.dtype, {}, 10 * ROUNDS)


def paper(case: Case) -> Figures:
    return beside_a_product(paper_step(case), case.dtype, {}, ROUNDS)


def stock(case: Case) -> Figures:
    with stock_formulation():
        steps = {
            dtype: paper_step(replace(case, dtype=dtype), precise=False)
            for dtype in sorted({"float32", case.dtype})
        }
    return beside_a_product(paper_step(case), case.dtype, steps, ROUNDS)


def layers(case: Case) -> Figures:
    """Times a layer and its gradient, at a size that it has in the paper's step."""
    frames, (height, width) = case.clips * case.frames // case.accumulate, case.size
    make = blocks.Builder(np.random.default_rng(0), jnp.dtype(case.dtype))

    def with_gradient(layer: Any, x: jax.Array) -> Callable[[], Any]:
        def both_ways(layer: Any, x: jax.Array) -> Any:
            y, backward = jax.vjp(lambda layer, x: layer(x), layer, x)
            return y, backward(y)

        lowered = jax.jit(both_ways).lower(layer, x)
        return partial(lowered.compile(compiler_options()), layer, x)

    kinds: dict[str, tuple[Callable[[], Any], int, int]] = {
        "up_convolution": (lambda: blocks.UpConv(64, 64, make), frames * PAPER.slots, 4),
        "group_norm": (lambda: make.group_norm(64), frames, 1),
        "layer_norm": (lambda: make.layer_norm(64), frames, 8),
    }
    for name, (build, count, stride) in kinds.items():
        shape = count, height // stride, width // stride, 64
        x = jax.random.normal(jax.random.key(0), shape, case.dtype)
        with true_float32():
            ours = with_gradient(build(), x)
            with stock_formulation():
                theirs = with_gradient(build(), x)
        times = median_seconds({"ours": ours, "stock": theirs})
        yield f"{name}_speedup", times["stock"] / times["ours"]


def memory(case: Case) -> Figures:
    for name, rematerialise in (("temporary_gb", False), ("temporary_gb_rematerialised", True)):
        step = paper_step(replace(case, frames=6), rematerialise=rematerialise).compile()
        yield name, step.program.memory_analysis().temp_size_in_bytes / 1e9


PARTS = {part.__name__: part for part in (mini, paper, stock, layers, memory)}


def main() -> None:
    usual = Case() if on_cpu() else Case(64, 6, "bfloat16", 4)
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parts = ["mini", "paper"] if on_cpu() else ["stock", "layers"]
    parser.add_argument(
        "--parts", nargs="+", choices=PARTS, default=parts, help="default: %(default)s"
    )
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default=usual.dtype)
    for name in ("clips", "frames", "accumulate", "height"):
        parser.add_argument(f"--{name}", type=int, default=getattr(usual, name))
    given = vars(parser.parse_args())
    figures = {}
    keep_freed_memory()
    for part in given.pop("parts"):
        for name, value in PARTS[part](Case(**given)):
            figures[f"{part}.{name}"] = float(f"{value:.4g}")
            print(f"{part:8}{name:30}{value:10.4g}", flush=True)
    print(json.dumps(figures | given | {"device": jax.devices()[0].device_kind}))


if __name__ == "__main__":
    main()

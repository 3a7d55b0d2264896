"""One training step of the paper's Waymo model, beside a large matrix product.

python benchmarks/train_step.py           on a CPU: batch 1, 2 frames, float32, and memory
                                          on an accelerator: batch 64, 6 frames, bfloat16
python benchmarks/train_step.py --stock   also the stock formulation, which on a CPU takes minutes

It needs only JAX, Flax, Optax and NumPy, so it runs on a bare accelerator host.
"""

import argparse
import json
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

from savipp_core.allocator import keep_freed_memory
from savipp_model.nn import layers
from savipp_model.nn.convolution import stock_convolve
from savipp_model.nn.interface import Batch
from savipp_model.nn.models import Architecture
from savipp_model.nn.presets import PRESETS
from savipp_model.training.optimiser import Recipe
from savipp_model.training.step import Trainer

FLOP_A_FRAME = 220e9  # forward and backward, counted on the official model


def seconds(work: Callable[[], Any], repeats: int) -> float:
    """CPU seconds on a CPU, and wall seconds on an accelerator. The best of several runs."""
    clock = time.process_time if jax.default_backend() == "cpu" else time.perf_counter
    times = []
    for _ in range(repeats):
        started = clock()
        jax.block_until_ready(work())
        times.append(clock() - started)
    return min(times)


def matmul_rate(side: int, dtype: str) -> float:
    matrix, product = jnp.ones((side, side), dtype), jax.jit(jnp.matmul)
    return 2 * side**3 / seconds(lambda: product(matrix, matrix), 5)


def stock_phases(layer: layers.UpConv, x: jax.Array) -> list[jax.Array]:
    whole = jax.lax.conv_transpose(x, layer.kernel[...], (2, 2), "SAME") + layer.bias[...]
    return [whole[:, row::2, column::2] for row in (0, 1) for column in (0, 1)]


def compile_step(
    clips: int,
    frames: int,
    dtype: str,
    rematerialise: bool = False,
    accumulate: int = 1,
    stock: bool = False,
) -> tuple[Any, Callable[[], Any]]:
    rng = np.random.default_rng(0)
    video = rng.random((clips, frames, 128, 192, 3), np.float32)
    boxes = np.sort(rng.random((clips, frames, 10, 4), np.float32))
    batch = jax.device_put(Batch(video, boxes, 50 * video[..., 0] * (video[..., 1] < 0.4)))
    architecture = Architecture(PRESETS["savipp"], dtype, rematerialise)
    trainer = Trainer(architecture, Recipe(500_000, 2e-4, 2500, 0.05), accumulate)
    state = jax.jit(trainer.initial_state)(architecture.initial_weights(0), 0)
    with ExitStack() as patches:
        if stock:
            patches.enter_context(mock.patch.object(layers.UpConv, "phases", stock_phases))
            patches.enter_context(mock.patch.object(layers, "convolve", stock_convolve))
        step = (
            jax.jit(lambda *given: trainer.step(*given), donate_argnums=0)
            .lower(state, batch)
            .compile()
        )

    def take_step() -> Any:
        nonlocal state
        state, report = step(state, batch)
        return report

    return step, take_step


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--stock", action="store_true")
    with_stock, on_cpu = parser.parse_args().stock, jax.default_backend() == "cpu"
    keep_freed_memory()
    clips, frames, dtype, side = (1, 2, "float32", 3072) if on_cpu else (64, 6, "bfloat16", 16384)
    # On one card, a batch of 64 is taken in parts of 8.
    parts = 1 if on_cpu else 8
    step_s = seconds(compile_step(clips, frames, dtype, accumulate=parts)[1], 4)
    rate = matmul_rate(side, dtype)
    figures = {
        "step_s": step_s,
        "matmul_gflop_per_s": rate / 1e9,
        "share_of_matmul_rate": FLOP_A_FRAME * clips * frames / step_s / rate,
    }
    if on_cpu:
        for name, rematerialise in (("temporary_gb", False), ("temporary_gb_rematerialised", True)):
            figures[name] = (
                compile_step(1, 6, dtype, rematerialise)[0].memory_analysis().temp_size_in_bytes
                / 1e9
            )
    if with_stock or not on_cpu:
        figures["stock_step_s"] = seconds(
            compile_step(clips, frames, "float32", False, parts, stock=True)[1], 1 if on_cpu else 3
        )
        figures["speedup_over_stock"] = figures["stock_step_s"] / step_s
    print("\n".join(f"{name:30}{value:10.3f}" for name, value in figures.items()))
    print(
        json.dumps(
            {name: round(value, 3) for name, value in figures.items()}
            | {"device": jax.devices()[0].device_kind}
        )
    )


if __name__ == "__main__":
    main()

"""Tracking with a run of ours, beside SAM 2.1 tiny on one core, and on one core beside two.

python benchmarks/tracking.py RUN DATA --sam      in the environment of examples/sam2

Each side reads, tracks and scores the same windows, in a process of its own that has already loaded
and compiled its model. The sides take turns. SAM needs minutes for a window, so it gets only a few.
"""

import argparse
import functools
import multiprocessing
import os
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

from common import Cost, measure, median, report

SAM = {
    "float32": "examples/sam2/sam2_tracker.py:track",
    "bfloat16": "examples/sam2/sam2_tracker.py:track_in_bfloat16",
}
FRAMES, OBJECTS, TURNS = 10, 10, 3


def pin(cores: int) -> None:
    from savipp_core.allocator import keep_freed_memory

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:])
    os.environ["OMP_NUM_THREADS"] = str(cores)
    keep_freed_memory()  # as every command does


def process_with(cores: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), pin, (cores,))


@functools.cache
def tracker_of(subject: str) -> object:
    from savipp_core.params import Params
    from savipp_evaluation.scoring.methods import open_method

    method = open_method(subject, Params())
    return method.tracker() if hasattr(method, "tracker") else method


def score(subject: str, data: str, count: int | None, frames: int) -> tuple[Cost, int, int]:
    """Returns the cost, the frames and the objects of all windows, or of a few.

    Those few are spread evenly by their number of objects, so one alone is the median.
    """
    from savipp import open_dataset
    from savipp_evaluation.scoring.clips import Windows
    from savipp_evaluation.scoring.params import EvaluateParams
    from savipp_evaluation.scoring.tracking import score_tracker

    windows = Windows(open_dataset(data), FRAMES, OBJECTS)
    if count:
        ranked = sorted(windows.starts, key=lambda start: len(windows.clip(*start).track_ids))
        windows.starts = [ranked[int((n + 0.5) * len(ranked) / count)] for n in range(count)]
    windows.length, tracker, scored = frames, tracker_of(subject), []
    cost = measure(
        lambda: scored.extend(score_tracker(tracker, windows, EvaluateParams(), lambda *_: None))
    )
    return cost, len(windows) * frames, len(scored[1])


def multiply() -> Cost:
    """Two virtual cores may be one real core, and then not even this is twice as fast."""
    import jax.numpy as jnp

    matrix = jnp.ones((4096, 4096), jnp.bfloat16)
    return measure(lambda: (matrix @ matrix).block_until_ready(), 5)


def in_turns(
    sides: Mapping[str, tuple[str, int]], data: str, count: int | None
) -> tuple[dict[str, Cost], int, int]:
    """Each side is a tracker and a number of cores."""
    costs: dict[str, list[Cost]] = {name: [] for name in sides}
    with ExitStack() as stack:
        processes = {}
        for name, (subject, cores) in sides.items():
            processes[name] = stack.enter_context(process_with(cores))
            # Ours is compiled for each size of batch, and SAM has only to be loaded.
            warm_up = (1, 2) if subject in SAM.values() else (count, FRAMES)
            processes[name].submit(score, subject, data, *warm_up).result()
        for _ in range(TURNS):
            for name, (subject, _) in sides.items():
                turn = processes[name].submit(score, subject, data, count, FRAMES)
                cost, frames, objects = turn.result()
                costs[name].append(cost)
    return {name: median(each) for name, each in costs.items()}, frames, objects


def beside_sam(run: str, data: str, count: int) -> None:
    sides = {"ours": (run, 1)} | {mode: (subject, 1) for mode, subject in SAM.items()}
    costs, frames, objects = in_turns(sides, data, count)
    ratios = {mode: costs[mode].cpu_s / costs["ours"].cpu_s for mode in SAM}
    rows = {"Ours": f"{costs['ours'].cpu_s / frames:.3f} CPU s a frame, with {objects} objects"}
    for mode, ratio in ratios.items():
        rows[f"SAM in {mode}"] = f"{costs[mode].cpu_s / frames:.1f}: {ratio:.0f} times as long"
    report(rows, **{f"speedup_over_{mode}": ratio for mode, ratio in ratios.items()})


def on_two_cores(run: str, data: str) -> None:
    costs, frames, _ = in_turns({"One core": (run, 1), "Two cores": (run, 2)}, data, None)
    rows = {name: f"{frames / cost.wall_s:.1f} frames a second" for name, cost in costs.items()}
    speedup = costs["One core"].wall_s / costs["Two cores"].wall_s
    with process_with(1) as one, process_with(2) as two:
        limit = one.submit(multiply).result().wall_s / two.submit(multiply).result().wall_s
    rows["Ratio"] = f"{speedup:.2f}, and {limit:.2f} for a large matrix product"
    report(rows, two_core_speedup=speedup, matmul_two_core_speedup=limit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("data")
    parser.add_argument("--sam", action="store_true", help="compare with SAM, and not two cores")
    parser.add_argument("--windows", type=int, default=1, help="on which SAM is compared")
    given = parser.parse_args()
    if given.sam:
        beside_sam(given.run, given.data, given.windows)
    else:
        on_two_cores(given.run, given.data)


if __name__ == "__main__":
    main()

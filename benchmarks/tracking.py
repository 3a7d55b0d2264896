"""Tracking with a run of ours, beside SAM 2.1 tiny on one core, and on one core beside two.

python benchmarks/tracking.py RUN DATA --sam      in the environment of examples/sam2

Each side reads, tracks and scores the same windows, in a process of its own that has already loaded
and compiled its model. The sides take turns. SAM needs minutes for a window, so it gets only a few.
"""

import argparse
import multiprocessing
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from typing import NamedTuple

from common import Cost, measure, median, report

SAM = {
    "float32": "examples/sam2/sam2_tracker.py:track",
    "bfloat16": "examples/sam2/sam2_tracker.py:track_in_bfloat16",
}
FRAMES, OBJECTS, TURNS = 10, 10, 3


class Turn(NamedTuple):
    cost: Cost
    frames: int = 0
    objects: int = 0


class Side(NamedTuple):
    work: Callable[[], Turn]
    cores: int = 1
    warm_up: Callable[[], Turn] | None = None  # by default, the work itself


def pin(cores: int) -> None:
    from savipp_core.allocator import keep_freed_memory

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:])
    os.environ["OMP_NUM_THREADS"] = str(cores)
    keep_freed_memory()  # as every command does


def process_with(cores: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), pin, (cores,))


@cache
def tracker_of(subject: str) -> object:
    from savipp_core.params import Params
    from savipp_evaluation.scoring.methods import open_method
    from savipp_model.runs.trained import TrainedModel

    method = open_method(subject, Params())
    return method.tracker() if isinstance(method, TrainedModel) else method


def score(subject: str, data: str, count: int | None = None, frames: int = FRAMES) -> Turn:
    """Tracks and scores all windows, or a few.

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
    return Turn(cost, len(windows) * frames, len(scored[1]))


def multiply() -> Turn:
    """Two virtual cores may be one real core, and then not even this is twice as fast."""
    import jax.numpy as jnp

    matrix = jnp.ones((4096, 4096), jnp.bfloat16)
    return Turn(measure(lambda: [(matrix @ matrix).block_until_ready() for _ in range(10)]))


def in_turns(sides: Mapping[str, Side]) -> dict[str, Turn]:
    """Returns each side's median."""
    turns: dict[str, list[Turn]] = {name: [] for name in sides}
    with ExitStack() as stack:
        processes = {name: stack.enter_context(process_with(sides[name].cores)) for name in sides}
        for name, side in sides.items():
            processes[name].submit(side.warm_up or side.work).result()
        for _ in range(TURNS):
            for name, side in sides.items():
                turns[name].append(processes[name].submit(side.work).result())
    return {n: each[0]._replace(cost=median([t.cost for t in each])) for n, each in turns.items()}


def beside_sam(run: str, data: str, count: int) -> None:
    # Ours is compiled for each size of batch, and SAM has only to be loaded.
    sides = {"ours": Side(partial(score, run, data, count))}
    for mode, sam in SAM.items():
        sides[mode] = Side(partial(score, sam, data, count), 1, partial(score, sam, data, 1, 2))
    turns = in_turns(sides)
    ours, frames, objects = turns["ours"]
    ratios = {mode: turns[mode].cost.cpu_s / ours.cpu_s for mode in SAM}
    rows = {"Ours": f"{ours.cpu_s / frames:.3f} CPU s a frame, with {objects} objects"}
    for mode, ratio in ratios.items():
        rows[f"SAM in {mode}"] = f"{ratio * ours.cpu_s / frames:.1f}: {ratio:.0f} times as long"
    report(rows, **{f"speedup_over_{mode}": ratio for mode, ratio in ratios.items()})


def on_two_cores(run: str, data: str) -> None:
    works = {"tracking": partial(score, run, data), "matmul": multiply}
    turns = in_turns({f"{n} {c}": Side(work, c) for n, work in works.items() for c in (1, 2)})
    rows, figures = {}, {}
    for name in works:
        one, two = (turns[f"{name} {cores}"].cost for cores in (1, 2))
        figures[f"{name}_two_core_speedup"] = speedup = one.wall_s / two.wall_s
        busy = two.cpu_s / two.wall_s / 2
        rows[name.capitalize()] = (
            f"{one.wall_s:.1f} s on one core, and {speedup:.2f} times as fast on two, which are "
            f"{busy:.0%} busy and take {two.cpu_s / one.cpu_s:.2f} times the CPU time"
        )
    report(rows, **figures)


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

"""CPU seconds of training until savipp_lite meets its margins over box_flow.

The learning rate decays over a run, so each length is a run of its own. The figure is the mean cost
of the shortest length at which every seed passes. Compilation is counted, and the imports are not.
"""

import argparse
import tempfile
from pathlib import Path

import jax
from common import measure, report, run

from savipp import open_dataset
from savipp_core.allocator import keep_freed_memory
from savipp_core.params import read_params
from savipp_evaluation.scoring.evaluate import evaluate
from savipp_model.runs.job import TrainingJob
from savipp_model.runs.settings import RuntimeParams, load_settings
from savipp_model.training.train import train

SPLITS = "training", "validation"


def meets_margins(scores: dict, flow: dict) -> bool:
    masks = scores["mask_iou"] >= max(flow["mask_iou"] + 10, 65)
    return masks and scores["com"] < flow["com"] and scores["box_miou"] >= flow["box_miou"] + 5


def main() -> None:
    keep_freed_memory()  # as the `savipp` command does
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--params", type=Path, default=Path(__file__).parents[1] / "params.yaml")
    parser.add_argument(
        "--shards", type=Path, help="such as out/demo/shards; by default, simulated anew"
    )
    parser.add_argument("--model", default="savipp_lite")
    parser.add_argument("--steps", type=int, nargs="+", default=[200, 300, 600, 1000])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if given.shards is None:
            given.shards, raw, params = (
                Path(folder),
                Path(folder, "raw"),
                f"--params={given.params}",
            )
            run("savipp", "simulate", params, "--out", raw)
            for split in SPLITS:
                run(
                    "savipp", "prepare", "waymo", raw / split, params, "--out", given.shards / split
                )
        search(given)


def search(given: argparse.Namespace) -> None:
    training, validation = (open_dataset(given.shards / split) for split in SPLITS)
    params = read_params(given.params)
    flow, rows = evaluate("box_flow", validation, params).scores.headline, {}

    def trial(steps: int, seed: int) -> tuple[float, bool]:
        jax.clear_caches()  # each run compiles for itself
        settings = load_settings(params, given.model, steps=steps, seed=seed)
        with tempfile.TemporaryDirectory() as out:
            job = TrainingJob(settings, training, out)
            cpu = measure(lambda: train(job, RuntimeParams())).cpu_s
            scores = evaluate(out, validation, params).scores.headline
        passes = meets_margins(scores, flow)
        figures = ", ".join(
            f"{name} {scores[name]:.2f}" for name in ("com", "box_miou", "mask_iou")
        )
        rows[f"{steps} steps, seed {seed}"] = (
            f"{cpu:5.0f} CPU s  {figures}  {'passes' if passes else 'fails'}"
        )
        return cpu, passes

    for steps in given.steps:
        costs, passes = zip(*(trial(steps, seed) for seed in given.seeds), strict=True)
        if all(passes):
            return report(rows, cpu_s=sum(costs) / len(costs), steps=steps)
    return report(rows, cpu_s=None, steps=None)


if __name__ == "__main__":
    main()

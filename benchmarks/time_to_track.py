"""CPU seconds of training until savipp_lite meets the demo's margins over box copy.

It needs the demo's shards (`dvc repro verify`). The learning rate decays over a run, so each
length is a run of its own. Compilation is counted, and the imports are not.

python benchmarks/time_to_track.py [--model ROW --params FILE] [--steps N ...] [--seeds N ...]
"""

import argparse
import tempfile
from pathlib import Path

from common import measure, report

from savipp import open_dataset
from savipp_evaluation.scoring.evaluate import evaluate
from savipp_model.runs.settings import load_settings
from savipp_model.training.runtime import RuntimeParams
from savipp_model.training.train import train


def meets_margins(scores: dict, box_copy: dict) -> bool:
    closer = scores["com"] <= 0.75 * box_copy["com"]
    return closer and scores["box_miou"] >= box_copy["box_miou"] + 5 and scores["box_recall"] >= 90


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--params", type=Path, default=Path("params.yaml"))
    parser.add_argument("--shards", type=Path, default=Path("out/demo/shards"))
    parser.add_argument("--model", default="savipp_lite")
    parser.add_argument("--steps", type=int, nargs="+", default=[0, 400, 600, 900, 1400, 2000])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    given = parser.parse_args()
    training, validation = (
        open_dataset(given.shards / split) for split in ("training", "validation")
    )
    box_copy, rows = evaluate("box_copy", validation, given.params).scores.headline, {}

    def trial(steps: int, seed: int) -> tuple[float, bool]:
        settings = load_settings(given.params, given.model, steps=steps, seed=seed)
        with tempfile.TemporaryDirectory() as run:
            cpu = measure(lambda: train(settings, training, Path(run), RuntimeParams())).cpu_s
            scores = evaluate(run, validation, given.params).scores.headline
        passes = meets_margins(scores, box_copy)
        figures = ", ".join(
            f"{name} {scores[name]:.2f}" for name in ("com", "box_miou", "box_recall")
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

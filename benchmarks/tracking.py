"""Tracking with a run of ours, beside SAM 2.1 tiny and a matrix product, on one core.

python benchmarks/tracking.py RUN DATA      in the environment of examples/sam2

Both sides are the whole `savipp evaluate` command on the same clips, start-up and scoring included.
SAM takes most of an hour, so it runs once, between our turns.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from common import Cost, measure, median, report, run
from floors import multiply

SAM = "examples/sam2/sam2_tracker.py:track"
GFLOP = 60


def evaluate(subject: object, data: Path) -> tuple[Cost, dict[str, Any]]:
    with tempfile.TemporaryDirectory() as out:
        cost = run("savipp", "evaluate", subject, data, "--out", out, cwd=Path(__file__).parents[1])
        return cost, json.loads(Path(out, "scores.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("run", "data"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    given = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    os.environ["OMP_NUM_THREADS"] = "1"
    ours = [evaluate(given.run, given.data)]
    sam_cost, sam_scores = evaluate(SAM, given.data)
    ours += [evaluate(given.run, given.data) for _ in range(2)]
    our_cost, our_scores = median([cost for cost, _ in ours]), ours[0][1]
    rate = GFLOP / measure(lambda: multiply(GFLOP), 3).cpu_s
    frames = our_scores["tracking"]["windows"] * our_scores["protocol"]["frames"]
    rows = {}
    for name, cost, scores in (("Ours", our_cost, our_scores), ("SAM 2.1", sam_cost, sam_scores)):
        rows[name] = f"{cost.cpu_s / frames:.3f} CPU s a frame, {scores['tracking']['overall']}"
    speedup, gflop = sam_cost.cpu_s / our_cost.cpu_s, our_cost.cpu_s / frames * rate
    rows["Ratios"] = f"{speedup:.0f} times as fast; a frame takes as long as {gflop:.0f} GFLOP"
    report(rows, speedup=speedup, gflop_a_frame=gflop, matmul_gflop_per_s=rate)


if __name__ == "__main__":
    main()

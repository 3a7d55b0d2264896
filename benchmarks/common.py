"""What the benchmarks share: clocks, the output format, and full-size test segments."""

import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from savipp_core.cache import cache_folder
from savipp_workflow.provenance import this_hardware

_PARENT = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=2).pid, 0)
print(used.ru_utime + used.ru_stime, time.perf_counter() - started, used.ru_maxrss / 1024)
sys.exit(bool(status))
"""


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_mb: float = 0


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def measure(work: Callable[[], Any], repeats: int = 1) -> Cost:
    """The median, with the CPU time of any process that the work starts."""
    costs = []
    for _ in range(repeats):
        cpu, wall = _cpu_s(), time.perf_counter()
        work()
        costs.append(Cost(_cpu_s() - cpu, time.perf_counter() - wall))
    return median(costs)


def _cpu_s() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def run(*command: object, cwd: Path | None = None) -> Cost:
    """The cost of a whole command of this environment. The peak is that of its largest process."""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    # A small parent of its own, since a process starts with the peak of the one that forks it.
    done = subprocess.run(
        [sys.executable, "-S", "-c", _PARENT, *map(str, command)],
        cwd=cwd,
        env=os.environ | {"PATH": path, "DVC_NO_ANALYTICS": "1"},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return Cost(*map(float, done.stdout.split()))


def full_size_segment(name: str = "benchmark", frames: int = 10) -> Path:
    """A simulated segment with Waymo's sizes and rig, kept in the cache folder.

    Ray-casting a frame takes seconds, so ten frames are repeated with new timestamps.
    """
    from savipp_pipelines.formats import tfrecord, waymo_pb2
    from savipp_pipelines.simulator.run import SimulateParams, simulate

    folder = cache_folder() / "benchmarks"
    path = folder / f"{name}-{frames}.tfrecord"
    if path.exists():
        return path
    params = SimulateParams(sensors="waymo", frames=10, training_scenes=1, validation_scenes=0)
    source = next(folder.glob("training/*.tfrecord"), None) or simulate(params, folder)[0]
    with source.open("rb") as stream:
        records = tfrecord.read_records(stream, 0, source.stat().st_size)
        originals = [waymo_pb2.Frame.FromString(payload) for _, payload in records]
    with path.with_suffix(".partial").open("wb") as stream:
        for tick in range(frames):
            frame = originals[tick % len(originals)]
            frame.context.name, frame.timestamp_micros = (
                f"simulated_{name}",
                10**15 + tick * 100_000,
            )
            tfrecord.write_record(stream, frame.SerializeToString())
    return path.with_suffix(".partial").replace(path)


def report(rows: dict[str, str], **figures: Any) -> None:
    """A table, then one line of JSON."""
    for name, value in rows.items():
        print(f"{name:{max(map(len, rows))}}  {value}")
    rounded = {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in figures.items()}
    print(json.dumps(rounded | {"hardware": this_hardware().model_dump()}))

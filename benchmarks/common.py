"""What the benchmarks share: clocks, the output format, and full-size test segments."""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from savipp_core.cache import cache_folder
from savipp_workflow.provenance import this_hardware


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_mb: float = 0


def measure(work: Callable[[], Any], repeats: int = 1) -> Cost:
    """The cheapest of several runs, since other users of a shared machine only ever add time."""
    costs = []
    for _ in range(repeats):
        cpu, wall = time.process_time(), time.perf_counter()
        work()
        costs.append(Cost(time.process_time() - cpu, time.perf_counter() - wall))
    return min(costs)


def savipp(*arguments: object) -> Cost:
    """The cost of a whole command. The peak is that of its largest process."""
    # A parent of its own, because the peak of children can never be reset.
    started = time.perf_counter()
    command = [sys.executable, __file__, sys.executable, "-m", "savipp", *map(str, arguments)]
    cpu, peak = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return Cost(cpu, time.perf_counter() - started, peak)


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
    width = max(map(len, rows))
    print("\n".join(f"{name:{width}}  {value}" for name, value in rows.items()))
    rounded = {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in figures.items()}
    print(json.dumps(rounded | {"hardware": this_hardware().model_dump()}))


if __name__ == "__main__":
    subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(json.dumps([usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024]))

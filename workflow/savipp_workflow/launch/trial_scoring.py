"""Timing an evaluation on a few videos, and scaling that to its whole dataset."""

import itertools
import time
from collections.abc import Callable, Sequence

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.manifest import read_manifest, write_manifest
from savipp_model.runs.timing import TIMING
from savipp_workflow.launch.measurements import Measurement

_ENOUGH_S = 2.0  # that what an evaluation does once is a small part of it


def time_evaluation(evaluate: Callable[[list[str]], object], arguments: Sequence[str]) -> None:
    """`arguments` are those of `savipp evaluate`. The measurement goes into its --out."""
    importing_s = time.process_time()
    subject, data, *flags = arguments
    out, whole = flags[flags.index("--out") + 1], read_manifest(data)
    sample, shards = storage.join(out, "sample"), whole.location or storage.absolute(data)

    def timed(count: int) -> tuple[float, float, float]:
        """Returns the wall and CPU time for the first videos, and their share of all frames."""
        part = whole.model_copy(update={"videos": whole.videos[:count], "location": shards})
        write_manifest(sample, part)
        wall, cpu = time.monotonic(), time.process_time()
        evaluate([subject, sample, *flags])
        share = part.total("frames") / whole.total("frames")
        return time.monotonic() - wall, time.process_time() - cpu, share

    for count in (4**power for power in itertools.count()):
        try:
            first_s, *_ = timed(count)  # which compiles
            break
        except SavippError:  # these few may have nothing to score
            if count >= len(whole.videos):
                raise
    again_s, cpu_s, first_share = timed(count)
    wall_s, share = again_s, first_share
    while share < 1 and (share == first_share or wall_s < _ENOUGH_S):
        timed(count := count * 4)  # more videos may bring a batch of another shape, to compile
        wall_s, cpu_s, share = timed(count)
    rest_s = (
        (wall_s - again_s) * (1 - first_share) / (share - first_share) if share > first_share else 0
    )
    measured = Measurement(seconds=importing_s + first_s + max(rest_s, 0), cores=cpu_s / wall_s)
    storage.write_bytes(storage.join(out, TIMING), measured.model_dump_json().encode())

"""What this machine grants us."""

import os
import sys
from pathlib import Path


def usable_cores() -> int:
    """A batch scheduler may grant a few cores of many, and a container a share of their time."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    limit = Path("/sys/fs/cgroup/cpu.max")
    quota, period = limit.read_text().split() if limit.is_file() else ("max", "")
    return cores if quota == "max" else max(min(cores, round(int(quota) / int(period))), 1)

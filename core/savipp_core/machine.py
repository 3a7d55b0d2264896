"""What this machine grants us, and for how long."""

import os
import signal
import sys
import threading
import time
from pathlib import Path

ACCELERATOR_VARIABLE = "SAVIPP_ACCELERATOR"  # gpu or tpu, in a job that was given some


def usable_cores() -> int:
    """A batch scheduler may grant a few cores of many, and a container a share of their time."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    limit = Path("/sys/fs/cgroup/cpu.max")
    quota, period = limit.read_text().split() if limit.is_file() else ("max", "")
    return cores if quota == "max" else max(min(cores, round(int(quota) / int(period))), 1)


def end_with_parent() -> None:
    """Has this process stop as if told to, once the process that started it is gone."""

    def wait(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait, args=[os.getppid()], daemon=True).start()

"""Converting on several cores of this machine.

Beam's own worker processes take seconds to start, and talk to servers that listen on every network
interface, with no authentication. These talk over pipes, and take the next unit when they are free.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import suppress
from functools import partial

from savipp_core import storage
from savipp_core.allocator import keep_freed_memory
from savipp_core.machine import usable_cores
from savipp_pipelines.prepare.source import Unit
from savipp_pipelines.prepare.worker import PrepareJob, process

# A process takes about a second to start, which less work than this does not earn back.
_SECONDS_A_PROCESS = 2
_BYTES_A_SECOND = 400e6
_SECONDS_A_UNIT = 0.025


def processes_for(units: Sequence[Unit]) -> int:
    size = sum(f.size or storage.size_of(f.path) or 0 for unit in units for f in unit.files)
    seconds = size / _BYTES_A_SECOND + len(units) * _SECONDS_A_UNIT
    return max(min(usable_cores(), len(units), int(seconds / _SECONDS_A_PROCESS)), 1)


def process_all(units: Sequence[Unit], job: PrepareJob, processes: int) -> None:
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start)
    try:
        # If a worker dies, the launcher finds its reports missing, and says so without a traceback.
        with suppress(BrokenProcessPool):
            list(pool.map(partial(process, job=job), enumerate(units)))
    finally:
        pool.shutdown(cancel_futures=True)


def _start() -> None:
    keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C is the launcher's to report
    threading.Thread(target=_end_with_launcher, daemon=True).start()


def _end_with_launcher() -> None:
    """A killed launcher's lock is gone, so its workers must not go on writing."""
    launcher = multiprocessing.parent_process()
    assert launcher is not None
    launcher.join()
    os._exit(1)

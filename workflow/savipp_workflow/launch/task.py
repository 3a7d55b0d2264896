"""What submitit runs on a node: one stage's command, as DVC would run it."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import submitit

from savipp_core import outputs
from savipp_core.contents import content_digest
from savipp_core.hashing import json_digest
from savipp_core.machine import end_with_parent
from savipp_core.params import Record

_STOPPED = (128 + signal.SIGTERM, -signal.SIGTERM)
_running: list[subprocess.Popen] = []  # not in the task, which is pickled for its next start


class Receipt(Record, frozen=True):
    """A finished job's proof of what it read and wrote, which holds until DVC has recorded it."""

    arguments: tuple[str, ...]
    inputs: str
    outputs: str
    seconds: float
    cores: float = 1  # that it kept busy


@dataclass(frozen=True)
class Task:
    root: Path
    arguments: tuple[str, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    cleared: tuple[str, ...]  # the outputs that DVC removes before a stage runs
    receipt: Path
    environment: Mapping[str, str | None] = field(default_factory=dict)  # None unsets

    def with_environment(self, more: Mapping[str, str]) -> "Task":
        return replace(self, environment={**self.environment, **more})

    def digest(self, paths: tuple[str, ...]) -> str:
        return json_digest([content_digest(str(self.root / path)) for path in paths])

    def __call__(self) -> None:
        place, started = submitit.JobEnvironment(), time.monotonic()
        leads, inputs = place.global_rank == 0, self.digest(self.inputs)
        if place.cluster == "local":
            end_with_parent()  # which is the process that stands for the job
        for path in (self.root / name for name in self.cleared if leads):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        code = self._run(["--distributed"] * (place.num_tasks > 1))
        if code in _STOPPED and leads and _is_still_allocated(place):
            signal.raise_signal(signal.SIGUSR2)  # which has submitit requeue it
        if code:
            sys.exit(code if code > 0 else 128 - code)
        if leads:
            seconds, times = time.monotonic() - started, os.times()
            receipt = Receipt(
                arguments=self.arguments,
                inputs=inputs,
                outputs=self.digest(self.outputs),
                seconds=seconds,
                cores=(times.children_user + times.children_system) / seconds,
            )
            outputs.write_files({self.receipt: receipt.model_dump_json().encode()})

    def checkpoint(self) -> submitit.helpers.DelayedSubmission:
        """Submitit calls this shortly before the time limit, and then requeues the job."""
        for process in _running:
            process.terminate()
            process.wait()
        return submitit.helpers.DelayedSubmission(self)

    def _run(self, more: list[str]) -> int:
        command = [sys.executable, "-m", "savipp", *self.arguments, *more]
        variables = os.environ | self.environment
        environment = {name: value for name, value in variables.items() if value is not None}
        _running.append(process := subprocess.Popen(command, cwd=self.root, env=environment))
        signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        # `wait` holds a lock, and `checkpoint` interrupts it to wait too.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        return process.wait()


def _is_still_allocated(place: submitit.JobEnvironment) -> bool:
    """As in the grace time of a preemption. A job that was cancelled is completing by now."""
    if place.cluster != "slurm":
        return False
    command = ["squeue", "--noheader", "--format=%T", f"--jobs={place.job_id}"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() == "RUNNING"

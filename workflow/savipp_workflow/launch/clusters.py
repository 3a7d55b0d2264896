"""What the launcher needs of a place to run jobs. Its own queue is the only list of them."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from savipp_core.errors import SavippError
from savipp_core.machine import ACCELERATOR_VARIABLE
from savipp_core.progress import say
from savipp_workflow.launch.chips import Allocation
from savipp_workflow.launch.jobs import Job
from savipp_workflow.launch.task import Task


class ClusterEntry(NamedTuple):
    """A job in a queue."""

    id: str
    phase: Literal["queued", "running", "ending"]
    detail: str = ""


class Cluster:
    name: str
    poll_s = 1.0
    keeps_order = False  # whether it takes a job before those that it waits for have ended

    def __init__(self, jobs: Mapping[str, Job], at_once: int | None = None) -> None:
        """`at_once` limits the jobs that run on this machine."""
        self.jobs, self.at_once = jobs, at_once

    def problem(self, job: Job) -> str | None:
        """Says why a training job could not run here, if it could not."""
        return None

    def allocation(self, job: Job) -> Allocation:
        raise NotImplementedError

    def share(self, job: Job, cores: float | None) -> float:
        """Returns how much of the cluster a job takes, given the cores that it keeps busy."""
        return 0

    def queue(self) -> dict[str, ClusterEntry]:
        """Returns the queue by stage.

        If it cannot be read, that is an error, and never an empty queue.
        """
        raise NotImplementedError

    def submit(self, job: Job, after: Sequence[ClusterEntry]) -> ClusterEntry | None:
        """Returns None if there is no room for it yet."""
        raise NotImplementedError

    def cancel(self, entries: Sequence[ClusterEntry]) -> None:
        raise NotImplementedError

    def goes_on(self, job: Job) -> bool:
        """Says whether a job that has ended with no receipt has another part to be submitted."""
        return False

    def settling_s(self, job: Job) -> float:
        """Says how long the files of a job that has ended may take to be seen from here."""
        return 0

    def charges(self, job: Job) -> bool:
        """Says whether a job is known to cost money, so that the user must agree to it."""
        runner = str(job.plan.places.params.section("beam").get("runner"))
        return job.stage.command == "prepare" and "dataflow" in runner.lower()

    def price(self, job: Job) -> float | None:
        """Returns the price of an hour, or None if nobody has said how much."""
        return job.resources.price if self.charges(job) else 0

    def saves_when_cancelled(self, entry: ClusterEntry) -> bool:
        return True

    def log_of(self, job: Job) -> str:
        return os.path.relpath(job.log) if job.log else "none, since it never started"

    def preview(self, jobs: Sequence[Job]) -> str:
        """Returns what a dry run has to say besides the list."""
        return ""


def with_gpus(job: Job, gpus: int) -> Task:
    """Returns the job's task, which fails at once if JAX does not see the GPUs it asked for."""
    if not (gpus and job.resources.gpus and job.uses_jax):
        return job.task
    return job.task.with_environment({ACCELERATOR_VARIABLE: "gpu"})


def ask(*command: str, environment: Mapping[str, str] | None = None) -> str:
    try:
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
            env=os.environ | (environment or {}),
        )
    except FileNotFoundError:
        raise SavippError(f"There is no `{command[0]}` on the PATH") from None
    if done.returncode:
        said = (done.stderr.strip() or done.stdout.strip()).splitlines()[-3:]
        raise SavippError(f"`{' '.join(command[:4])}` failed: {' '.join(said)}")
    return done.stdout


def tell(message: str) -> None:
    with suppress(OSError):  # the terminal may be gone
        say(message)

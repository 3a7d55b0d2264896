"""What the launcher needs of a place to run jobs. Its own queue is the only list of them."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from savipp_core.errors import SavippError
from savipp_workflow.launch.jobs import Job


class ClusterEntry(NamedTuple):
    """A job in a queue."""

    id: str
    phase: Literal["queued", "running", "ending"]
    detail: str = ""


class Cluster:
    poll_s = 1.0
    keeps_order = False  # whether it takes a job before those that it waits for have ended

    def __init__(self, jobs: Mapping[str, Job], at_once: int | None = None) -> None:
        """`at_once` limits the jobs that run on this machine."""
        self.jobs, self.at_once = jobs, at_once

    def check(self, jobs: Sequence[Job]) -> None:
        """Refuses jobs that could not run here, before any is started."""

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

    def price(self, job: Job) -> float | None:
        """Returns the price of an hour. None if it costs money, and nobody has said how much."""
        beam = job.plan.places.params.section("beam")
        on_dataflow = (
            job.stage.command == "prepare" and "dataflow" in str(beam.get("runner")).lower()
        )
        return (job.resources.price or None) if on_dataflow else 0

    def log_of(self, job: Job) -> str:
        return os.path.relpath(job.log) if job.log else "none, since it never started"

    def preview(self, jobs: Sequence[Job]) -> str:
        """Returns what a dry run has to say besides the list."""
        return ""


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

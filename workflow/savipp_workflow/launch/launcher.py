"""Submitting what is missing, watching it, and recording what has finished.

Nothing is kept but the jobs' receipts. So a launcher can die at any moment, and several can watch
one study.
"""

import signal
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from savipp_core import outputs
from savipp_core.errors import SavippError
from savipp_workflow import pipeline_file
from savipp_workflow.launch import ledger
from savipp_workflow.launch.checks import check
from savipp_workflow.launch.clusters import Cluster, ClusterEntry, tell
from savipp_workflow.launch.jobs import Job, jobs_folder, jobs_of
from savipp_workflow.launch.local import Local
from savipp_workflow.launch.slurm import Slurm
from savipp_workflow.launch.tpu import Tpus
from savipp_workflow.plan.study import Plan

State = Literal["waiting", "submitted", "done", "failed", "blocked"]
CLUSTERS: dict[str, type[Cluster]] = {kind.name: kind for kind in (Local, Slurm, Tpus)}
_PATIENCE_S = 1800  # with a queue that cannot be read


class Launcher:
    """It works from the workspace's root."""

    def __init__(
        self,
        plan: Plan,
        on: str | None,
        at_once: int | None = None,
        jobs: Mapping[str, Job] | None = None,
        folder: Path | None = None,
    ) -> None:
        """By default, the `jobs` are all of the study's, and the `folder` is theirs."""
        pipeline_file.check_in_step(plan)
        self.plan, self.jobs, self.folder = plan, jobs or jobs_of(plan), folder or jobs_folder(plan)
        self._earlier = self._note("cluster")
        self.on, self._at_once = on or self._earlier or "local", at_once
        self.cluster = self._cluster(self.on)
        self.states: dict[str, State] = {}  # of the stale stages
        self.queue: dict[str, ClusterEntry] = {}
        self._left_at: dict[str, float] = {}  # when a job was first missed from the queue

    def look(self) -> None:
        """Finds what is stale, and how far each such stage has come.

        It starts and stops nothing.
        """
        self.queue, self.states = self.cluster.queue() if self._may_have_jobs else {}, {}
        with self._alone():
            stale = self._stale()
        for job in (self.jobs[name] for name in stale):
            if job.name in self.queue:
                self.states[job.name] = "submitted"
            else:
                is_ready = not self._unfinished(job.reads_from)
                is_done = is_ready and not job.stage.always and job.is_done()
                self.states[job.name] = "done" if is_done else "waiting"

    def named(self, *states: State) -> list[Job]:
        return [self.jobs[name] for name, state in self.states.items() if state in states]

    def prepare(self) -> None:
        """Look, once the jobs that are ending or can never start have left the queue."""
        if self._earlier not in ("", self.on) and self._cluster(self._earlier).queue():
            raise SavippError(f"The study has jobs --on {self._earlier}. Wait, or --cancel.")
        self._write_note("cluster", self.on)
        with self._alone():
            self._begin()
        self.look()
        while doomed := self._doomed():
            self._end(doomed, lambda entry: entry.phase == "ending")
            self.look()
        check(self.cluster, self.named("waiting"))

    def run(self) -> None:
        """Runs until every job has ended.

        What has finished is recorded, whatever else has failed.
        """
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # logging out ends neither it nor its jobs
        cancelled, read_at = self._note("cancelled"), time.monotonic()
        while self.named("waiting", "submitted"):
            with self._alone():
                if self._note("cancelled") != cancelled:
                    break
                try:
                    self.queue, read_at = self.cluster.queue(), time.monotonic()
                except SavippError:
                    if time.monotonic() - read_at > _PATIENCE_S:
                        raise
                else:
                    for job in self.named("waiting", "submitted"):
                        self._advance(job)
            if self.named("waiting", "submitted"):
                time.sleep(self.cluster.poll_s)
        with self._alone():
            self._record()

    def cancel(self) -> list[ClusterEntry]:
        """Returns the jobs that it has ended. A launcher that is watching stops too."""
        with self._alone():
            self._write_note("cancelled", uuid.uuid4().hex)
            self.queue = self.cluster.queue()
        self._end(list(self.queue), lambda _: True)
        return list(self.queue.values())

    def _stale(self) -> list[str]:
        return ledger.stale_stages(self.plan, self.jobs)

    def _begin(self) -> None:
        ledger.run_plan_stage(self.plan)

    def _record(self) -> None:
        ledger.record(self.plan, [job.name for job in self.named("done") if job.is_done()])

    def _advance(self, job: Job) -> None:
        entry = self.queue.get(job.name)
        if any(self.states.get(name) in ("failed", "blocked") for name in job.after):
            self.states[job.name] = "blocked"
            if entry:
                self.cluster.cancel([entry])
        elif entry:
            self.states[job.name] = "submitted"
        elif self.states[job.name] == "submitted":
            self._judge(job)
        if self.states[job.name] == "waiting":
            self._submit(job)

    def _judge(self, job: Job) -> None:
        """A job has left the queue."""
        left_at = self._left_at.setdefault(job.name, time.monotonic())
        if job.is_done():
            self.states[job.name] = "done"
        elif self.cluster.goes_on(job):
            self.states[job.name] = "waiting"
            return
        elif time.monotonic() - left_at < self.cluster.settling_s(job):
            with suppress(OSError):  # a change to a folder has NFS look at it afresh
                job.folder.chmod(job.folder.stat().st_mode)
            return
        else:
            self.states[job.name] = "failed"
        tell(f"{self.states[job.name]}: {job.name}")

    def _submit(self, job: Job) -> None:
        before = self._unfinished(job.after)
        if before and not (self.cluster.keeps_order and all(name in self.queue for name in before)):
            return
        if not self._unfinished(job.reads_from) and not job.stage.always and job.is_done():
            self.states[job.name] = (
                "done"  # by another launcher, or on inputs that came out the same
            )
            return
        job.task.receipt.unlink(missing_ok=True)
        job.folder.mkdir(parents=True, exist_ok=True)
        with _uninterrupted():
            entry = self.cluster.submit(job, [self.queue[name] for name in before])
        if entry:
            self.queue[job.name], self.states[job.name] = entry, "submitted"
            tell(f"submitted: {job.name} ({entry.id})")

    def _unfinished(self, names: frozenset[str]) -> list[str]:
        return [name for name, state in self.states.items() if name in names and state != "done"]

    def _doomed(self) -> list[str]:
        def waits_in_vain(name: str) -> bool:
            return not all(each in self.queue for each in self._unfinished(self.jobs[name].after))

        return [
            name
            for name, entry in self.queue.items()
            if entry.phase == "ending"
            or (
                self.cluster.keeps_order
                and entry.phase == "queued"
                and name in self.jobs
                and waits_in_vain(name)
            )
        ]

    def _end(self, names: Sequence[str], is_going: Callable[[ClusterEntry], bool]) -> None:
        """Cancels those that are not ending already, and waits while they are going."""
        if alive := [self.queue[name] for name in names if self.queue[name].phase != "ending"]:
            self.cluster.cancel(alive)
        while any(is_going(e) for name, e in self.cluster.queue().items() if name in names):
            time.sleep(self.cluster.poll_s)

    @property
    def _may_have_jobs(self) -> bool:
        return self._note("cluster") == self.on

    def _cluster(self, name: str) -> Cluster:
        if name not in CLUSTERS:
            raise SavippError(f"--on must be one of {', '.join(CLUSTERS)}. Got '{name}'.")
        return CLUSTERS[name](self.jobs, self._at_once)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Among the launchers of all studies here, since DVC too has one lock for a workspace."""
        (path := self.plan.workspace.root / "out/.launching").parent.mkdir(exist_ok=True)
        with outputs.held(path, wait=True):
            yield

    def _note(self, name: str) -> str:
        return (self.folder / name).read_text() if (self.folder / name).is_file() else ""

    def _write_note(self, name: str, text: str) -> None:
        outputs.write_files({self.folder / name: text.encode()})


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """A job is never half submitted, and local ones inherit this, so Ctrl-C leaves them running."""
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)

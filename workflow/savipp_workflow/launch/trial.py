"""`launch --trial`: a few steps of each kind of run, through the study's own path and cluster."""

from pathlib import Path

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.hashing import json_digest
from savipp_core.params import parse_json
from savipp_model.runs.timing import TIMING, Timing
from savipp_workflow.launch.jobs import buckets_of
from savipp_workflow.launch.launcher import Launcher
from savipp_workflow.launch.measurements import Measurement, keep_measurement, kind_of
from savipp_workflow.launch.trial_jobs import TrialJob, trial_folder, trial_jobs, work_folder
from savipp_workflow.plan.study import Plan


class Trial(Launcher):
    """It keeps its measurements and its logs, and tells DVC nothing."""

    def __init__(self, plan: Plan, on: str | None, at_once: int | None = None) -> None:
        self.study = Launcher(plan, on or last_tried_on(plan), at_once)
        self.study.look()
        self._lacking = [job.name for job in self.study.named("waiting", "submitted")]
        self._trials = trial_jobs(self.study.jobs, self._lacking)
        # One job at a time on this machine, so that none slows another's measurement.
        super().__init__(plan, self.study.on, 1, self._trials, trial_folder(plan))

    def _stale(self) -> list[str]:
        return [name for name, job in self.jobs.items() if job.run or name in self._lacking]

    def _begin(self) -> None:
        """An interrupted trial goes on, unless the study has changed since."""
        jobs = self.jobs.values()
        asked = [(self.plan.identity(j.stage).digest, kind_of(j), j.task.arguments) for j in jobs]
        if self._note("asked") != (digest := json_digest([self.on, asked])):
            if self._earlier == self.on and self.cluster.queue():
                raise SavippError(
                    "A trial of other settings or code is running. Wait, or --cancel."
                )
            self._clear()
            self._write_note("asked", digest)

    def _record(self) -> None:
        for job in self.named("done"):
            if job.is_done():  # or another launcher has recorded and cleared it
                keep_measurement(self.cluster, job, _measured(self._trials[job.name]))
        if len(self.named("done")) == len(self.states):
            self._clear()
            (self.folder / "cluster").unlink(missing_ok=True)

    def _clear(self) -> None:
        work, buckets = work_folder(self.plan), buckets_of(self.jobs.values())
        for folder in (work, *(storage.place_in(bucket, work) for bucket in buckets)):
            storage.delete_folder(folder)
        for job in self.jobs.values():
            job.task.receipt.unlink(missing_ok=True)


def last_tried_on(plan: Plan) -> str | None:
    """Returns the cluster of a trial that has not finished."""
    note = trial_folder(plan) / "cluster"
    return note.read_text() if note.is_file() else None


def _measured(job: TrialJob) -> Measurement:
    if job.run:
        path = storage.join(job.out, TIMING)
        if not job.trains:
            return parse_json(Measurement, Path(path).read_bytes(), path)
        timing = parse_json(Timing, storage.read_bytes(path), path)
        return Measurement(seconds=timing.start_s, cores=timing.cores, timing=timing)
    assert job.receipt
    return Measurement(seconds=job.receipt.seconds, cores=job.receipt.cores)

"""Cloud TPUs, through SkyPilot's managed jobs, which make a spot slice anew after a preemption.

Only training goes there. Its stage then runs here, finds the run finished in the bucket, and copies
it. All other stages run here too.
"""

import functools
import json
import time
from collections.abc import Mapping, Sequence

from savipp_core.dataset import Dataset
from savipp_core.errors import SavippError
from savipp_model.runs import folder as run_folder
from savipp_model.runs.job import TrainingJob
from savipp_workflow.launch import tpu_spec
from savipp_workflow.launch.chips import Allocation, tpu_slice
from savipp_workflow.launch.clusters import ClusterEntry, ask
from savipp_workflow.launch.jobs import Job
from savipp_workflow.launch.local import Local

POLL_S = 60.0
_SKY = "sky:"  # before the id of a managed job
_NO_CONTROLLER = "No in-progress managed jobs"  # how SkyPilot says that it has never run one
_EXAMPLE_BUCKET = "gs://BUCKET"
_sky = functools.partial(ask, "sky", "jobs", environment={"SKYPILOT_DISABLE_USAGE_COLLECTION": "1"})


class Tpus(Local):
    name, poll_s = "tpu", 1.0

    def __init__(self, jobs: Mapping[str, Job], at_once: int | None = None) -> None:
        super().__init__(jobs, at_once)
        self._plan = next(iter(jobs.values())).plan
        given = [
            self._plan.places.params.section(name).get("bucket") for name in ("prepare", "runtime")
        ]
        self._has_buckets = all(given)
        self._buckets = tpu_spec.Buckets(*(bucket or _EXAMPLE_BUCKET for bucket in given))
        self._managed: dict[str, ClusterEntry] = {}
        self._last_ids: dict[str, str] = {}
        self._asked_at = -float("inf")
        self._write_workdir = functools.cache(lambda: tpu_spec.write_workdir(self._plan))

    def problem(self, job: Job) -> str | None:
        if self._has_buckets:
            return None
        return (
            "TPUs read shards from a bucket and keep their runs in one. Set prepare.bucket and "
            f"runtime.bucket in {self._plan.places.params_file}, and run `savipp sync`."
        )

    def allocation(self, job: Job) -> Allocation:
        return tpu_slice(job.resources.tpu.accelerator).allocation

    def share(self, job: Job, cores: float | None) -> float:
        return 0 if job.trains else super().share(job, cores)

    def queue(self) -> dict[str, ClusterEntry]:
        if self._has_buckets and time.monotonic() - self._asked_at > POLL_S:
            self._managed, self._asked_at = self._managed_jobs(), time.monotonic()
        return super().queue() | self._managed

    def submit(self, job: Job, after: Sequence[ClusterEntry]) -> ClusterEntry | None:
        if not job.trains or self._is_trained(job):
            self._last_ids.pop(job.name, None)
            return super().submit(job, after)
        self._write_workdir()
        spec = tpu_spec.write_spec(job, self._buckets)
        number = _sky("launch", str(spec), *tpu_spec.launch_flags(job)).strip()
        self._managed[job.name], self._last_ids[job.name] = (
            ClusterEntry(_SKY + number, "queued"),
            number,
        )
        return self._managed[job.name]

    def cancel(self, entries: Sequence[ClusterEntry]) -> None:
        managed = [each.id.removeprefix(_SKY) for each in entries if each.id.startswith(_SKY)]
        if managed:
            _sky("cancel", "--yes", *managed)
            self._asked_at = -float("inf")
        super().cancel([each for each in entries if not each.id.startswith(_SKY)])

    def goes_on(self, job: Job) -> bool:
        return job.name in self._last_ids and self._is_trained(job)

    def saves_when_cancelled(self, entry: ClusterEntry) -> bool:
        return not entry.id.startswith(_SKY)  # SkyPilot deletes the slice, and waits for nothing

    def charges(self, job: Job) -> bool:
        return job.trains or super().charges(job)

    def price(self, job: Job) -> float | None:
        if not job.trains:
            return super().price(job)
        tpu = job.resources.tpu
        if tpu.price is None and tpu.price_per_chip is not None:
            return tpu.price_per_chip * tpu_slice(tpu.accelerator).chips
        return tpu.price

    def log_of(self, job: Job) -> str:
        number = self._last_ids.get(job.name)
        return f"`sky jobs logs {number}`" if number else super().log_of(job)

    def preview(self, jobs: Sequence[Job]) -> str:
        if not (trainings := [job for job in jobs if job.trains]):
            return ""
        self._write_workdir()
        *_, last = (tpu_spec.write_spec(job, self._buckets) for job in trainings)
        where = last.parent.parent.relative_to(self._plan.workspace.root)
        return f"SkyPilot's specs are in {where}/train@*/{last.name}."

    def _managed_jobs(self) -> dict[str, ClusterEntry]:
        try:
            listing = _sky("queue", "--skip-finished", "--all", "--output", "json")
        except SavippError as error:
            if _NO_CONTROLLER in str(error):
                return {}
            raise
        trainings = [job for job in self.jobs.values() if job.trains]
        stages = {tpu_spec.job_name(job, self._buckets): job.name for job in trainings}
        # Notices about its server may come first.
        listed = json.loads(listing[listing.rfind("\n[") + 1 :])
        ours = {stages[each["job_name"]]: each for each in listed if each["job_name"] in stages}
        self._last_ids |= {name: str(each["job_id"]) for name, each in ours.items()}
        return {name: _entry(each["job_id"], each["status"]) for name, each in ours.items()}

    def _is_trained(self, job: Job) -> bool:
        assert job.run
        if job.is_trial or not self._has_buckets:
            return False
        folder = tpu_spec.run_folder(job, self._buckets)
        try:
            dataset = Dataset(self._plan.data_of(job.run).split(0))
            found = run_folder.read_record(folder)
        except SavippError:
            return False
        return found.fingerprint == TrainingJob(job.training, dataset, folder).record.fingerprint


def _entry(number: int, status: str) -> ClusterEntry:
    if status in ("RUNNING", "WINDING_DOWN"):
        return ClusterEntry(f"{_SKY}{number}", "running")
    return ClusterEntry(
        f"{_SKY}{number}", "ending" if status == "CANCELLING" else "queued", status.lower()
    )

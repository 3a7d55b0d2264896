"""Slurm, through submitit. As many jobs are queued as it allows, and it keeps their order."""

import functools
import math
import os
import re
import time
from collections.abc import Mapping, Sequence

import submitit

from savipp_core.errors import SavippError, gist
from savipp_core.hashing import json_digest
from savipp_workflow.launch.chips import Allocation, gpu_named
from savipp_workflow.launch.clusters import Cluster, ClusterEntry, ask, tell, with_gpus
from savipp_workflow.launch.jobs import Job
from savipp_workflow.launch.resources import seconds

_RESUMING = ("train", "prepare")  # the others start again, so a limit that is too short stays so
_MANY_REQUEUES, _FEW_REQUEUES = 1000, 2
_WARNING_S = 180  # before the time limit, to save a checkpoint in
SETTLING_S = 90.0  # by default, NFS remembers for up to a minute that a file was not there
FULL_S = 60.0  # between tries, once the user has as many jobs queued as is allowed
_FULL = re.compile(r"MaxSubmitJob|GrpSubmitJobsLimit")
_FAILED = {"BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY"}
_FAILED |= {"PREEMPTED", "REVOKED", "TIMEOUT"}


class Slurm(Cluster):
    name, keeps_order = "slurm", True

    def __init__(self, jobs: Mapping[str, Job], at_once: int | None = None) -> None:
        super().__init__(jobs, at_once)
        self.poll_s, self._full_until = 0.5, 0.0
        self._last_states: dict[str, str] = {}
        if "SLURM_JOB_ID" in os.environ:  # the launcher's own allocation must not shape its jobs
            for name in [n for n in os.environ if n.startswith("SLURM_") and n != "SLURM_CONF"]:
                del os.environ[name]

    def allocation(self, job: Job) -> Allocation:
        wanted = job.resources
        chip = gpu_named(wanted.gpu_model) if wanted.gpus and wanted.gpu_model else None
        return Allocation(wanted.nodes * (wanted.gpus or 1), wanted.nodes, chip)

    def share(self, job: Job, cores: float | None) -> float:
        if cores is None:  # with no trial, this machine may not be one of the cluster's
            return 0
        return min(job.resources.nodes * max(job.resources.cpus, cores) / self._cores, 1)

    @functools.cached_property
    def _cores(self) -> int:
        return int(ask("sinfo", "--noheader", "--format=%C").rpartition("/")[2])

    def charges(self, job: Job) -> bool:
        return bool(job.resources.price) or super().charges(job)

    def price(self, job: Job) -> float | None:
        return job.resources.price

    def settling_s(self, job: Job) -> float:
        return 0 if self._last_states.get(job.name) in _FAILED else SETTLING_S

    def queue(self) -> dict[str, ClusterEntry]:
        """Asks squeue, since many clusters keep no accounts for sacct."""
        self.poll_s = min(self.poll_s * 1.01, 30)  # a long study must not load the controller
        suffix, found = _suffix(next(iter(self.jobs.values()))), {}
        listing = ask("squeue", "--me", "--all", "--states=all", "--sort=i", "-h", "-o%i|%T|%r|%j")
        for line in listing.splitlines():
            number, state, reason, name = line.split("|", 3)
            if name.endswith(suffix):
                self._last_states[stage := name.removesuffix(suffix)] = state
                if state not in {*_FAILED, "COMPLETED"}:
                    found[stage] = _entry(number, state, reason)
        return found

    def submit(self, job: Job, after: Sequence[ClusterEntry]) -> ClusterEntry | None:
        if time.monotonic() < self._full_until:
            return None
        wanted, limit_s = job.resources, seconds(job.resources.limit)
        requeues = _MANY_REQUEUES if job.stage.command in _RESUMING else _FEW_REQUEUES
        options = {"requeue": True, "kill-on-invalid-dep": "yes", "chdir": str(job.task.root)}
        options |= {name: value for name, value in wanted.slurm.items() if value is not False}
        executor = submitit.SlurmExecutor(job.folder, max_num_timeout=requeues)
        executor.update_parameters(
            job_name=job.name + _suffix(job),
            time=math.ceil(limit_s / 60),
            signal_delay_s=min(_WARNING_S, int(limit_s / 2)),
            nodes=wanted.nodes,
            ntasks_per_node=1,
            cpus_per_task=wanted.cpus,
            gpus_per_node=wanted.gpus or None,
            mem=f"{round(wanted.memory_gb * 1024)}M" if wanted.memory_gb else None,
            dependency=":".join(["afterok", *(each.id for each in after)]) if after else None,
            # From Slurm 22.05 to 23.02, a step does not inherit its job's cores.
            srun_args=[f"--cpus-per-task={wanted.cpus}"],
            stderr_to_stdout=True,
            wckey=None,
            additional_parameters=options,
        )
        try:
            return ClusterEntry(executor.submit(with_gpus(job, wanted.gpus or 0)).job_id, "queued")
        except submitit.core.utils.FailedJobError as error:
            if not _FULL.search(str(error)):
                raise SavippError(f"Slurm refused {job.name}: {gist(error)}") from None
        self._full_until = time.monotonic() + FULL_S
        tell(f"waiting: {job.name}, since Slurm allows no more jobs in the queue")
        return None

    def cancel(self, entries: Sequence[ClusterEntry]) -> None:
        ask("scancel", *(each.id for each in entries))


def _suffix(job: Job) -> str:
    """It tells this study's jobs from those of its trial, and of another workspace."""
    workspace = json_digest(str(job.task.root.resolve()))[:8]
    return f":{job.plan.name}:{workspace}{':trial' * job.is_trial}"


def _entry(number: str, state: str, reason: str) -> ClusterEntry:
    if state == "COMPLETING":
        return ClusterEntry(number, "ending")
    if state in ("RUNNING", "SUSPENDED", "STOPPED", "SIGNALING"):
        return ClusterEntry(number, "running")
    return ClusterEntry(number, "queued", "" if reason == "None" else reason)

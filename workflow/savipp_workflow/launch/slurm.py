"""Slurm, through submitit. Every job is queued at once, and Slurm keeps their order."""

import math
import os
from collections.abc import Mapping, Sequence

import submitit

from savipp_core.errors import SavippError, gist
from savipp_core.hashing import json_digest
from savipp_workflow.launch.clusters import Cluster, ClusterEntry, ask
from savipp_workflow.launch.jobs import Job
from savipp_workflow.launch.resources import seconds

_RESUMING = ("train", "prepare")  # the others start again, so a limit that is too short stays so
_MANY_REQUEUES, _FEW_REQUEUES = 1000, 2
_WARNING_S = 180  # before the time limit, to save a checkpoint in


class Slurm(Cluster):
    keeps_order = True

    def __init__(self, jobs: Mapping[str, Job], at_once: int | None = None) -> None:
        super().__init__(jobs, at_once)
        self.poll_s = 0.5
        if "SLURM_JOB_ID" in os.environ:  # the launcher's own allocation must not shape its jobs
            for name in [n for n in os.environ if n.startswith("SLURM_") and n != "SLURM_CONF"]:
                del os.environ[name]

    def price(self, job: Job) -> float | None:
        return job.resources.price or super().price(job)

    def queue(self) -> dict[str, ClusterEntry]:
        """Asks squeue, since many clusters keep no accounts for sacct."""
        self.poll_s = min(self.poll_s * 1.01, 30)  # a long study must not load the controller
        suffix, found = _suffix(next(iter(self.jobs.values()))), {}
        for line in ask(
            "squeue", "--me", "--all", "--noheader", "--format=%i|%T|%r|%j"
        ).splitlines():
            number, state, reason, name = line.split("|", 3)
            if name.endswith(suffix):
                found[name.removesuffix(suffix)] = _entry(number, state, reason)
        return found

    def submit(self, job: Job, after: Sequence[ClusterEntry]) -> ClusterEntry:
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
            return ClusterEntry(executor.submit(job.task).job_id, "queued")
        except submitit.core.utils.FailedJobError as error:
            raise SavippError(f"Slurm refused {job.name}: {gist(error)}") from None

    def cancel(self, entries: Sequence[ClusterEntry]) -> None:
        ask("scancel", *(each.id for each in entries))


def _suffix(job: Job) -> str:
    """It tells this study's jobs from those of another workspace."""
    return f":{job.plan.name}:{json_digest(str(job.task.root.resolve()))[:8]}"


def _entry(number: str, state: str, reason: str) -> ClusterEntry:
    if state == "COMPLETING":
        return ClusterEntry(number, "ending")
    if state in ("RUNNING", "SUSPENDED", "STOPPED", "SIGNALING"):
        return ClusterEntry(number, "running")
    return ClusterEntry(number, "queued", "" if reason == "None" else reason)

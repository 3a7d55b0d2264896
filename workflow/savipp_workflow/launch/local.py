"""Processes of this machine, through submitit, as many at a time as it has room for."""

import functools
import os
import shlex
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

import psutil
import submitit

from savipp_core.errors import SavippError
from savipp_core.machine import usable_cores
from savipp_workflow.launch.chips import Allocation, Chip, gpu_reported
from savipp_workflow.launch.clusters import Cluster, ClusterEntry, ask, with_gpus
from savipp_workflow.launch.jobs import Job

_CONTROLLER = "submitit.local._local"
_RUN_A_MODEL = ("train", "evaluate", "report")
_USUAL_MEMORY_GB = 3
_A_YEAR_MIN = 365 * 24 * 60
_GPUS = "CUDA_VISIBLE_DEVICES"


class Local(Cluster):
    name, poll_s = "local", 0.2

    def __init__(self, jobs: Mapping[str, Job], at_once: int | None = None) -> None:
        super().__init__(jobs, at_once)
        self._gpus = _gpus_here()
        self._submitted: list[submitit.Job] = []
        self._cores, self._memory = usable_cores(), psutil.virtual_memory().total
        # Every waiting job asks for room at every poll, and listing the processes is slow.
        self._running: dict[str, ClusterEntry] = {}

    def problem(self, job: Job) -> str | None:
        if job.resources.gpus and not self._gpus:
            return (
                "training asks for GPUs, and this machine has none. Launch --on slurm or tpu, or "
                "set launch.train.gpus to 0 to train on the CPU."
            )
        return None

    def allocation(self, job: Job) -> Allocation:
        if gpus := job.resources.gpus and self._gpus_wanted(job):
            return Allocation(gpus, 1, _card(self._gpus[0]))
        return Allocation(1, 1)

    def share(self, job: Job, cores: float | None) -> float:
        asked = 1 / self.at_once if self.at_once else job.resources.cpus / self._cores
        of_gpus = self._gpus_wanted(job) / max(len(self._gpus), 1)
        return min(max(asked, of_gpus, (cores or 0) / self._cores), 1)

    def queue(self) -> dict[str, ClusterEntry]:
        self._list_processes()
        return dict(self._running)

    def _list_processes(self) -> None:
        self._submitted = [each for each in self._submitted if not each.done()]  # which reaps them
        folders = {str(job.folder): name for name, job in self.jobs.items()}
        self._running = {}
        for process in psutil.process_iter(["cmdline"]):
            match process.info["cmdline"]:
                case [_, "-m", module, folder] if module == _CONTROLLER and folder in folders:
                    self._running[folders[folder]] = ClusterEntry(str(process.pid), "running")

    def submit(self, job: Job, after: Sequence[ClusterEntry]) -> ClusterEntry | None:
        if self._running and not self._has_room([job.name, *self._running]):
            return None
        taken = {gpu for entry in self._running.values() for gpu in _gpus_of(entry)}
        free, wanted = [gpu for gpu in self._gpus if gpu not in taken], self._gpus_wanted(job)
        if wanted > len(free):
            return None
        gpus = ",".join(free[:wanted])
        # With no GPU of its own, JAX's CUDA plugin would fail rather than take the CPU.
        environment = {"JAX_PLATFORMS": "cpu"} if self._gpus and not gpus else {}
        task = with_gpus(job, wanted).with_environment(environment)
        executor = submitit.LocalExecutor(job.folder)
        executor.update_parameters(
            timeout_min=_A_YEAR_MIN,
            stderr_to_stdout=True,
            setup=["exec </dev/null >/dev/null 2>&1", f"export {_GPUS}={shlex.quote(gpus)}"],
        )
        self._submitted.append(submitted := executor.submit(task))
        while job.name not in self._running and not submitted.done():
            time.sleep(0.01)  # the shell has yet to start it
            self._list_processes()
        return self._running.get(job.name, ClusterEntry(submitted.job_id, "ending"))

    def cancel(self, entries: Sequence[ClusterEntry]) -> None:
        for entry in entries:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(int(entry.id)).terminate()

    def _gpus_wanted(self, job: Job) -> int:
        usual = int(job.stage.command in _RUN_A_MODEL)
        return min(usual if job.resources.gpus is None else job.resources.gpus, len(self._gpus))

    def _has_room(self, names: Sequence[str]) -> bool:
        if self.at_once:
            return len(names) <= self.at_once
        wanted = [self.jobs[name].resources for name in names]
        memory_gb = sum(each.memory_gb or _USUAL_MEMORY_GB for each in wanted)
        cores = sum(each.cpus for each in wanted)
        return memory_gb * 2**30 <= self._memory and cores <= self._cores


def _gpus_here() -> list[str]:
    if _GPUS in os.environ:
        return [gpu for gpu in os.environ[_GPUS].split(",") if gpu and gpu != "-1"]
    if not shutil.which("nvidia-smi"):
        return []
    with suppress(SavippError):  # it is installed on machines that have no card, too
        return ask("nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader").split()
    return []


@functools.cache
def _card(gpu: str) -> Chip | None:
    query = "--query-gpu=name,memory.total", "--format=csv,noheader,nounits"
    with suppress(SavippError, ValueError):  # a part of a card, or a card with no memory of its own
        name, _, memory_mib = ask("nvidia-smi", f"--id={gpu}", *query).rpartition(",")
        return gpu_reported(name, float(memory_mib))
    return None


def _gpus_of(entry: ClusterEntry) -> list[str]:
    with suppress(psutil.Error):
        return psutil.Process(int(entry.id)).environ().get(_GPUS, "").split(",")
    return []

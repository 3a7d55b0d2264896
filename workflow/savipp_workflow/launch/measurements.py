"""What trials have measured. A measurement holds for every job of its kind on the same hardware."""

from pathlib import Path

from savipp_core import outputs
from savipp_core.hashing import json_digest
from savipp_core.params import Record, parse_json
from savipp_model.runs.timing import Timing
from savipp_workflow.launch.clusters import Cluster
from savipp_workflow.launch.jobs import Job, jobs_folder


class Measurement(Record, frozen=True):
    seconds: float  # of the whole job, apart from its training steps
    cores: float  # that it keeps busy
    timing: Timing | None = None


def kind_of(job: Job) -> str:
    """Returns a digest of all that decides the job's speed, but for its number of steps."""
    asked = job.resources.model_dump(include={"cpus", "gpus", "gpu_model", "nodes", "slurm"})
    hardware = job.stage.command, asked, job.resources.tpu.accelerator
    if not job.run:
        return json_digest([hardware, job.name, job.stage.settings])
    data = job.plan.data_of(job.run) if job.trains else job.plan.scored_on(job.run)
    made = [stage.settings for stage in data.stages()]
    own = job.runtime.model_dump() if job.trains else job.stage.settings
    return json_digest([hardware, data.shards, made, job.step_settings, own])


def measurement(cluster: Cluster, job: Job) -> Measurement | None:
    path = _path(cluster, job)
    return parse_json(Measurement, path.read_bytes(), str(path)) if path.is_file() else None


def keep_measurement(cluster: Cluster, job: Job, measured: Measurement) -> None:
    outputs.write_files({_path(cluster, job): measured.model_dump_json(indent=1).encode()})


def _path(cluster: Cluster, job: Job) -> Path:
    return jobs_folder(job.plan) / "measured" / f"{cluster.name}-{kind_of(job)[:16]}.json"

"""How long a job will take, and how that is known."""

from typing import Literal, NamedTuple

from savipp_workflow.launch.clusters import Cluster
from savipp_workflow.launch.footprints import footprint
from savipp_workflow.launch.jobs import Job
from savipp_workflow.launch.measurements import measurement
from savipp_workflow.launch.resources import seconds

EFFICIENCY = 0.1  # of a chip's peak rate: the paper's two days for a MOVi run on 8 TPU v4 chips
_FLOAT32_PASSES = 6  # a TPU makes a true float32 product from six in bfloat16
_LOADER_BYTES_PER_S = 1.7e9  # on a host: 8 workers, each at 550 frames of 128x192 a second


class Estimate(NamedTuple):
    seconds: float
    basis: Literal["trial", "operations", "expect", "last time"]
    cores: float | None = None  # that it keeps busy, if a trial has measured them


def estimate_of(cluster: Cluster, job: Job) -> Estimate | None:
    steps = job.training.train.steps if job.trains else 0
    if not job.is_trial:
        if measured := measurement(cluster, job):
            step_s = measured.timing.step_s if measured.timing else 0
            return Estimate(measured.seconds + steps * step_s, "trial", measured.cores)
        if job.trains and (counted_s := _counted_step_s(cluster, job)):
            return Estimate(steps * counted_s, "operations")
    if job.resources.expect:
        return Estimate(seconds(job.resources.expect), "expect")
    # A run's last job may have resumed it, or have had other steps to take.
    return Estimate(job.receipt.seconds, "last time") if job.receipt and not job.trains else None


def _counted_step_s(cluster: Cluster, job: Job) -> float | None:
    devices, hosts, chip = cluster.allocation(job)
    train = job.training.train
    clips = max(train.batch_size // devices // job.runtime.accumulate, 1)
    if not (chip and chip.rate and (step := footprint(job, clips))):
        return None
    parts = train.batch_size / clips  # over all devices
    rate = chip.rate * EFFICIENCY / (_FLOAT32_PASSES if train.precision == "float32" else 1)
    return parts * max(
        step.operations / (devices * rate), step.batch_bytes / (hosts * _LOADER_BYTES_PER_S)
    )

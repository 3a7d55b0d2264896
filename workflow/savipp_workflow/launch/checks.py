"""What would make a job fail, found before anything is spent on it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from savipp_core import storage
from savipp_core.errors import SavippError, gist, some_of
from savipp_core.progress import say
from savipp_workflow.launch.chips import GIB, Chip
from savipp_workflow.launch.clusters import Cluster
from savipp_workflow.launch.footprints import footprint
from savipp_workflow.launch.jobs import Job, buckets_of
from savipp_workflow.launch.measurements import measurement

# Compiled for a CPU in float32, steps take 1.9 to 2.5 times the arrays that are counted.
_COMPILED_OVER_COUNTED = 2


def check(cluster: Cluster, jobs: Sequence[Job], may_be_offline: bool = False) -> None:
    """Refuses jobs that cannot run, with every cause, and each cause once."""
    causes = defaultdict(list)
    for job in filter(lambda job: job.trains, jobs):
        for cause in filter(None, [cluster.problem(job), _step_problem(cluster, job)]):
            causes[cause].append(job.name)
    lines = [f"{some_of(names, 2)}: {cause}" for cause, names in causes.items()]
    if lines := [*lines, *_bucket_problems(jobs, may_be_offline)]:
        raise SavippError("\n".join([*lines, "Nothing was started."]))


def _step_problem(cluster: Cluster, job: Job) -> str | None:
    devices, _, chip = cluster.allocation(job)
    batch, parts = job.training.train.batch_size, job.runtime.accumulate
    if batch % devices:
        return (
            f"a batch of {batch} does not divide among {devices} devices. "
            f"Make train.batch_size a multiple of {devices}."
        )
    clips, is_whole = batch // devices, job.training.model.compares_clips
    choices = [1] if is_whole else [n for n in range(1, clips + 1) if clips % n == 0]
    if parts not in choices:
        return (
            f"a batch of {batch} on {devices} devices cannot be taken in {parts} parts. "
            f"For this model, runtime.accumulate is one of {some_of(map(str, choices), 8)}."
        )
    if chip is None or measurement(cluster, job):  # a trial has shown that it fits
        return None
    return _memory_problem(job, chip, clips, [n for n in choices if n >= parts])


def _memory_problem(job: Job, chip: Chip, clips: int, choices: Sequence[int]) -> str | None:
    """The first of the `choices` for `accumulate` is the job's own."""

    def needed(parts: int) -> float:
        if not (step := footprint(job, clips // parts)):
            return 0
        temporary = _COMPILED_OVER_COUNTED * step.temporary_bytes
        return step.state_bytes + step.batch_bytes * parts + temporary

    if (wanted := needed(choices[0])) <= chip.usable_bytes:
        return None
    # Twice the parts save at most half, which rules the first few out without counting them.
    hopeful = (n for n in choices if wanted * choices[0] / n <= chip.usable_bytes)
    fitting = next((n for n in hopeful if needed(n) <= chip.usable_bytes), None)
    others = ["a smaller batch", *["runtime.rematerialise"] * (not job.runtime.rematerialise)]
    return (
        f"a batch of {job.training.train.batch_size} needs about {wanted / GIB:,.1f} GiB of memory "
        f"on each {chip.name}, which has {chip.usable_bytes / GIB:.1f} to use. "
    ) + (
        f"It fits with runtime.accumulate: {fitting}."
        if fitting
        else f"No runtime.accumulate makes it fit. Try larger devices, or {' or '.join(others)}."
    )


def _bucket_problems(jobs: Sequence[Job], may_be_offline: bool) -> Iterator[str]:
    for bucket in buckets_of(jobs):
        try:
            if not storage.bucket_exists(bucket):
                yield f"The bucket of {bucket} does not exist. Create it, or name another."
        except OSError as error:
            if not may_be_offline:
                raise
            say(f"The bucket was not checked. {gist(error)}")

"""A trial's jobs: one training and one evaluation of each kind, and any data that they lack.

They are the study's own commands, with their outputs moved into the trial's folder.
"""

import dataclasses
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

from savipp_core import storage
from savipp_model.runs.timing import TIMING, TRIAL
from savipp_workflow import frozen
from savipp_workflow.launch.jobs import Job, jobs_folder
from savipp_workflow.launch.measurements import kind_of
from savipp_workflow.plan.study import Plan

_OUTPUT_FLAGS = ("--out", "--summary", "--curves")
_SHORT = {"expect": "15m", "limit": "1h"}  # to start, to compile, and to take the steps


class TrialJob(Job):
    is_trial = True

    @property
    def out(self) -> str:
        """Returns the folder that it writes, wherever that is."""
        arguments = self.task.arguments
        out = arguments[arguments.index("--out") + 1]
        if not self.trains:
            return out
        bucket = self.runtime.bucket
        return storage.join(storage.place_in(bucket, out) if bucket else out, TRIAL)

    def is_done(self) -> bool:
        if self.trains:  # on a TPU it leaves no receipt
            return storage.size_of(storage.join(self.out, TIMING)) is not None
        return self.receipt is not None


def trial_folder(plan: Plan) -> Path:
    return jobs_folder(plan) / "trial"


def work_folder(plan: Plan) -> str:
    return (trial_folder(plan) / "work").relative_to(plan.workspace.root).as_posix()


def trial_jobs(jobs: Mapping[str, Job], stale: Collection[str]) -> dict[str, TrialJob]:
    """Data that is not `stale` is read where it lies."""
    plan, first_of_kind = next(iter(jobs.values())).plan, dict[str, str]()
    stand_ins = {n: first_of_kind.setdefault(kind_of(job), n) for n, job in jobs.items()}
    chosen = {stand_ins[name] for name, job in jobs.items() if job.run}
    data = {name for each in chosen for name in jobs[each].after if not jobs[name].run}
    remade = [path for name in data if name in stale for path in jobs[name].task.outputs]
    code = {"PYTHONPATH": frozen.environment(plan.workspace.packages())["PYTHONPATH"]}
    trials: dict[str, TrialJob] = {}
    for job in (job for name, job in jobs.items() if name in chosen | data):
        words = job.task.arguments[job.task.arguments.index(job.stage.command) :]
        arguments = [
            storage.join(work_folder(plan), word)
            if flag in _OUTPUT_FLAGS or any(map(PurePosixPath(word).is_relative_to, remade))
            else word
            for flag, word in zip(("", *words), words, strict=False)
        ]
        if job.trains:
            arguments.insert(arguments.index("--out"), "--trial")
        elif job.run:
            if job.run.training:
                arguments[1] = trials[stand_ins[f"train@{job.run.training_name}"]].out
            arguments = ["time-evaluate", "--", *arguments[1:], "--replace"]
        receipt = trial_folder(plan) / job.name / job.task.receipt.name
        task = dataclasses.replace(
            job.task, arguments=tuple(arguments), receipt=receipt, environment=code
        )
        trials[job.name] = TrialJob(
            plan,
            job.stage,
            job.run,
            job.resources.model_copy(update=_SHORT if job.run else {}),
            dataclasses.replace(task, inputs=(), outputs=(), cleared=()),
            after=frozenset(stand_ins[name] for name in job.after),
            reads_from=frozenset(),
        )
    return trials

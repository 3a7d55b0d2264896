"""A study's stages as jobs, each with the jobs that must come before it."""

import os
import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.params import parse_json
from savipp_model.runs.settings import RuntimeParams, Settings
from savipp_workflow import pipeline_file
from savipp_workflow.launch.resources import Resources, resources_for
from savipp_workflow.launch.task import Receipt, Task
from savipp_workflow.plan.stage import Stage
from savipp_workflow.plan.study import Plan
from savipp_workflow.plan.sweeps import PlannedRun

# These change what a run learns, and not how long a step takes.
_SAME_SPEED = {"steps", "seed", "learning_rate", "warmup_steps", "decay"}
_SAME_SPEED |= {"noise_cm", "points_percent", "class_order"}
_GATE = "stage"  # following this key only orders two stages: its value never changes


@dataclass(frozen=True, eq=False)
class Job:
    plan: Plan
    stage: Stage
    run: PlannedRun | None
    resources: Resources
    task: Task
    after: frozenset[str]  # every stage that comes before it, however far
    reads_from: frozenset[str]  # those whose outputs it reads
    is_trial: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return self.stage.name

    @property
    def trains(self) -> bool:
        return self.stage.command == "train"

    @property
    def uses_jax(self) -> bool:
        return bool(self.run.training) if self.run else self.stage.command == "report"

    @property
    def training(self) -> Settings:
        assert self.run and self.run.training
        return self.run.training

    @property
    def runtime(self) -> RuntimeParams:
        assert self.run
        return self.run.params.load(RuntimeParams, "runtime")

    @property
    def step_settings(self) -> dict[str, Any]:
        """Returns the settings of its model and its training that decide a step's work."""
        assert self.run
        settings = self.run.training_settings().items()
        return {k: v for k, v in settings if k.removeprefix("train.") not in _SAME_SPEED}

    @property
    def folder(self) -> Path:
        return self.task.receipt.parent

    @property
    def log(self) -> Path | None:
        return max(self.folder.glob("*_0_log.out"), key=os.path.getmtime, default=None)

    @property
    def receipt(self) -> Receipt | None:
        try:
            return parse_json(Receipt, self.task.receipt.read_bytes(), str(self.task.receipt))
        except (FileNotFoundError, SavippError):
            return None

    def is_done(self) -> bool:
        """Says whether it has made what is there now, from the inputs, code and settings of now."""
        task, receipt = self.task, self.receipt
        return (
            receipt is not None
            and (receipt.arguments, receipt.inputs) == (task.arguments, task.digest(task.inputs))
            and receipt.outputs == task.digest(task.outputs)
            and (ran := self.plan.provenance(self.stage)) is not None
            and ran.identity == self.plan.identity(self.stage).digest
        )


def buckets_of(jobs: Collection[Job]) -> list[str]:
    """Returns the prefixes in which these jobs keep their shards and their runs."""
    return sorted(filter(storage.is_remote, {job.stage.bucket or "" for job in jobs}))


def jobs_folder(plan: Plan) -> Path:
    return plan.workspace.root / plan.places.out / "jobs"


def jobs_of(plan: Plan) -> dict[str, Job]:
    """Returns the jobs by name, in an order in which they can run."""
    runs = {("train", run.training_name): run for run in plan.runs}
    runs |= {("evaluate", run.name): run for run in plan.runs}
    makers: dict[PurePosixPath, set[str]] = {}  # of each output, and of the folders above it
    jobs: dict[str, Job] = {}
    for stage in plan.stages:
        inputs = [stage.fill(path) for path in stage.inputs]
        gates: list[str] = []
        if stage.follows:
            path, key = stage.follows
            (gates if key == _GATE else inputs).append(stage.fill(path))
        made = tuple(path for path in inputs if PurePosixPath(path) in makers)
        reads_from = _makers_of(made, makers)
        before = reads_from | _makers_of(gates, makers)
        run = runs.get((stage.command, stage.key))
        jobs[stage.name] = job = Job(
            plan,
            stage,
            run,
            resources_for(plan.places.params, stage.command, run.row if run else None),
            _task(plan, stage, tuple(inputs)),
            after=before.union(*(jobs[name].after for name in before)),
            reads_from=reads_from,
        )
        for output in map(PurePosixPath, job.task.outputs):
            # The user's data may lie anywhere, so the folders at the top are no stage's.
            for place in (output, *output.parents[:-3]):
                makers.setdefault(place, set()).add(stage.name)
    return jobs


def _makers_of(paths: Iterable[str], makers: dict[PurePosixPath, set[str]]) -> frozenset[str]:
    return frozenset(name for path in paths for name in makers[PurePosixPath(path)])


def _task(plan: Plan, stage: Stage, inputs: tuple[str, ...]) -> Task:
    _, *arguments = shlex.split(stage.fill(" ".join(pipeline_file.command_of(plan, stage))))
    outputs = {stage.fill(each.path): each for each in pipeline_file.outputs_of(stage)}
    return Task(
        root=plan.workspace.root,
        arguments=tuple(arguments),
        inputs=inputs,
        outputs=tuple(outputs),
        cleared=tuple(path for path, output in outputs.items() if not output.kept),
        receipt=jobs_folder(plan) / stage.name / "receipt.json",
    )

"""What DVC knows of a study's stages, and telling it of those that have run."""

import json
import os
import sys
from collections.abc import Collection, Mapping

from savipp_workflow import pipeline_file
from savipp_workflow.audit.lock import read_lock
from savipp_workflow.launch.clusters import ask
from savipp_workflow.launch.jobs import Job
from savipp_workflow.plan.study import Plan


def run_plan_stage(plan: Plan) -> None:
    _dvc("repro", _address(plan, pipeline_file.PLAN_STAGE))


def stale_stages(plan: Plan, jobs: Mapping[str, Job]) -> list[str]:
    """Returns those that DVC would run, and those that read what these write, in order."""
    pipeline_file.write_identities(plan)
    # DVC would hash a new stage's inputs, only to say that it has never run.
    locked = [name for name in read_lock(plan.params_file.with_name("dvc.lock")) if name in jobs]
    # It also takes a quarter of a second for each name, and none for a whole file.
    targets = [_file(plan)] if len(locked) == len(jobs) else [_address(plan, n) for n in locked]
    changed = json.loads(_dvc("status", "--json", *targets)) if locked else {}
    stale = (jobs.keys() - locked) | {address.rpartition(":")[2] for address in changed}
    for name, job in jobs.items():
        if job.reads_from & stale:
            stale.add(name)
    return [name for name in jobs if name in stale]


def record(plan: Plan, names: Collection[str]) -> None:
    if names:
        pipeline_file.write_identities(plan)  # another command may have written later ones
        _dvc("commit", "--force", *(_address(plan, name) for name in names))


def _file(plan: Plan) -> str:
    return str(pipeline_file.pipeline_path(plan).relative_to(plan.workspace.root))


def _address(plan: Plan, stage: str) -> str:
    return f"{_file(plan)}:{stage}"


def _dvc(*arguments: str) -> str:
    # The plan stage calls `savipp`, which must be this one even if no environment is active.
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")])
    return ask(sys.executable, "-m", "dvc", *arguments, environment={"PATH": path})

"""What happens around a command that runs as a stage."""

import os
import sys
from pathlib import Path

from savipp_core.code_identity import Code, Sources
from savipp_workflow import pipeline_file
from savipp_workflow.plan.code import ENTRIES
from savipp_workflow.plan.study import Plan
from savipp_workflow.provenance import Recorder
from savipp_workflow.workspace import Workspace


def begin_stage(address: str) -> Recorder | None:
    """`address` is STUDY:STAGE."""
    workspace, (study, _, name) = Workspace.around_here(), address.partition(":")
    if environment := workspace.environment():
        os.execve(sys.executable, [sys.executable, "-m", "savipp", *sys.argv[1:]], environment)
    if name == pipeline_file.PLAN_STAGE:
        return None
    plan = Plan(workspace, study)
    pipeline_file.check_in_step(plan)
    stage = plan.stage(name)
    # The params or the code may have changed since the plan stage, and DVC must record what runs.
    pipeline_file.write_identities(plan, [stage])
    path = plan.file(stage, stage.provenance)
    return Recorder(path, lambda: stage.digests(Sources()), stage.name, stage.settings)


def begin_by_hand(command: str, provenance: Path) -> Recorder:
    """With no plan to say which model or source is used, all of them are recorded."""
    code = Code((ENTRIES[command],) if command in ENTRIES else ())
    return Recorder(provenance, lambda: Sources().digests(code))

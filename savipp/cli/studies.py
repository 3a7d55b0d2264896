"""The subcommands that work on a whole study."""

from pathlib import Path
from typing import Annotated

import typer

from savipp.cli.options import Study, argument, option

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, argument("A new or empty folder, or a workspace to update.", "DIR")],
    study: Annotated[
        str | None, option("Start from this study alone, which `dvc repro` then runs.", "NAME")
    ] = None,
    links: Annotated[
        bool, option("Only link a workspace to the installed code.", None, "--links")
    ] = False,
) -> None:
    """Make a git and DVC workspace from the shipped studies."""
    from savipp_workflow.init import link_code, make_workspace

    if links:
        link_code(folder)
    else:
        print(make_workspace(folder, study))


@app.command()
def sync(
    study: Annotated[str | None, argument("A study's name. Default: all.", "[STUDY]")] = None,
    check: Annotated[
        bool, option("Fail if dvc.yaml is out of date, and leave it.", None, "--check")
    ] = False,
) -> None:
    """Write a study's dvc.yaml from its params file."""
    from savipp_workflow import pipeline_file
    from savipp_workflow.plan.study import Plan
    from savipp_workflow.workspace import Workspace

    workspace = Workspace.around_here()
    for name in [study] if study else workspace.studies():
        plan = Plan(workspace, name)
        if check:
            pipeline_file.check_in_step(plan)
        verb = "Wrote" if pipeline_file.sync(plan) else "Up to date:"
        path = pipeline_file.pipeline_path(plan).relative_to(workspace.root)
        print(f"{verb} {path}, with {len(plan.runs)} runs")


@app.command()
def audit(
    study: Study = None,
    trace: Annotated[
        str | None,
        option(
            "Follow a cell to its sources, as in tracking:box_copy,0:com.", "TABLE:LINE[:COLUMN]"
        ),
    ] = None,
    rerun: Annotated[
        str | None, option("Run a stage again in a scratch folder, and compare.", "STAGE")
    ] = None,
    as_json: Annotated[bool, option("Print JSON.", None, "--json")] = False,
) -> None:
    """Check a study's whole chain, from source files to table cells."""
    from savipp_workflow.audit.chain import Audit, audit_study
    from savipp_workflow.audit.lock import Pipeline
    from savipp_workflow.audit.rerun import Rerun, rerun_stage
    from savipp_workflow.audit.trace import Trace, trace_cell
    from savipp_workflow.plan.study import Plan
    from savipp_workflow.workspace import Workspace

    pipeline = Pipeline(Plan(Workspace.around_here(), study, remember=False))
    answer: Audit | Rerun | Trace
    if trace:
        answer = trace_cell(pipeline, trace)
    elif rerun:
        answer = rerun_stage(pipeline, rerun)
    else:
        answer = audit_study(pipeline)
    print(answer.model_dump_json(indent=1) if as_json else answer.describe())
    if not answer.passed:
        raise typer.Exit(1)

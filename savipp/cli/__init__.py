"""The `savipp` command. Each subcommand imports what it needs when it runs."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from savipp.cli import data, launch, models, report, results, studies
from savipp.cli.failures import reporting_failures
from savipp.cli.options import option
from savipp_core.allocator import collect_less_often, keep_freed_memory
from savipp_workflow.work import Work

if TYPE_CHECKING:
    from savipp_workflow.provenance import Recorder

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for commands in (data.app, models.app, results.app, report.app, studies.app, launch.app):
    app.add_typer(commands)


_recorders: list["Recorder"] = []


def _finish(work: Work | None, **_: Any) -> None:
    while _recorders:
        _recorders.pop().finish(work or Work())


@app.callback(result_callback=_finish)
def _start(
    context: typer.Context,
    provenance: Annotated[
        Path | None, option("Record the commit, packages, seeds and hardware here.", "FILE")
    ] = None,
    stage: Annotated[
        str | None, option("Run as this stage of a study, as dvc.yaml does.", "STUDY:STAGE")
    ] = None,
) -> None:
    """SAVi++ on driving video: prepare data, train, evaluate, and audit the results."""
    keep_freed_memory()
    _recorders.clear()
    if stage:  # before the heavy imports, which the new process would have to repeat
        from savipp_workflow.workspace import Workspace

        Workspace.around_here().freeze()
    if stage or provenance:
        from savipp_workflow import running

        if stage:
            _recorders.extend(filter(None, [running.begin_stage(stage)]))
        if provenance:
            _recorders.append(running.begin_by_hand(str(context.invoked_subcommand), provenance))


def main() -> None:
    for name, value in (
        ("TF_CPP_MIN_LOG_LEVEL", "3"),
        ("GRPC_VERBOSITY", "NONE"),
        ("OPENBLAS_THREAD_TIMEOUT", "4"),  # or its idle threads spin after every product
        ("EPATH_USE_TF", "false"),
        ("TF_ENABLE_ONEDNN_OPTS", "0"),
    ):
        os.environ.setdefault(name, value)
    collect_less_often()
    with reporting_failures():
        app()

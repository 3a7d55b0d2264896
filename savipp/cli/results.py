"""The subcommands that work on a whole study."""

from pathlib import Path
from typing import Annotated

import typer

from savipp import load_model, open_dataset
from savipp.cli.options import Params, Results, argument, option

app = typer.Typer()


@app.command()
def tables(
    results: Results,
    params: Params = None,
    always: Annotated[
        list[str] | None, option("Write this table even if it is empty.", "TABLE")
    ] = None,
    compare: Annotated[
        str | None,
        option("Write nothing; list the cells that changed between git revisions.", "REV[..REV]"),
    ] = None,
) -> None:
    """Aggregate a study's scores into CSV, Markdown and LaTeX tables."""
    from savipp_evaluation.tables import build, render, study, write
    from savipp_evaluation.tables.compare import compare_revisions

    if compare:
        first, _, second = compare.partition("..")
        print("\n".join(compare_revisions(results, first, second or None)) or "No cell differs")
        return
    built = build.build_tables(study.load_study(results, params).runs)
    write.write_tables(built, results, always or ())
    print("\n".join(render.markdown(table) for table in built if "/" not in table.name))


@app.command()
def report(
    results: Results,
    run: Annotated[Path, option("The evaluated run whose clips are shown.", "RUN")],
    data: Annotated[str, option("The dataset that it was evaluated on.", "DATA")],
    params: Params = None,
    picture: Annotated[
        Path | None, option("Also draw clips: a GIF of masks, or a PNG of forecasts.", "FILE")
    ] = None,
) -> None:
    """Write a study's report, as one HTML page that needs no network."""
    from savipp_evaluation.report.page import write_report
    from savipp_model.runs.backend import keep_compiled_programs

    keep_compiled_programs()
    print(
        f"Wrote {write_report(results, params, run, load_model(run), open_dataset(data), picture)}"
    )


@app.command()
def audit(
    study: Annotated[str, argument("A study's name. Default demo.", "[STUDY]")] = "demo",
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
    from savipp_evaluation.audit.chain import audit_study
    from savipp_evaluation.audit.pipeline import Pipeline
    from savipp_evaluation.audit.rerun import rerun_stage
    from savipp_evaluation.audit.trace import trace_cell

    pipeline = Pipeline(study)
    answer = (
        trace_cell(pipeline, trace)
        if trace
        else rerun_stage(pipeline, rerun)
        if rerun
        else audit_study(pipeline)
    )
    print(answer.model_dump_json(indent=1) if as_json else answer.describe())
    if not answer.passed:
        raise typer.Exit(1)


@app.command()
def init(
    folder: Annotated[Path, argument("A new or empty folder, or a clone of a workspace.", "DIR")],
) -> None:
    """Make a git and DVC workspace with every study, from the installed package."""
    from savipp_evaluation.workspace import make_workspace

    print(make_workspace(folder))

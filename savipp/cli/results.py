"""The subcommands that turn a study's scores into tables."""

from pathlib import Path
from typing import Annotated

import typer

from savipp.cli.options import Params, Replace, Results, Study, argument, option

app = typer.Typer()


@app.command()
def tables(
    folder: Results,
    params: Params = None,
    always: Annotated[
        list[str] | None, option("Write this table even if it is empty.", "TABLE")
    ] = None,
    compare: Annotated[
        str | None,
        option("Write nothing; say what changed between git revisions, and why.", "REV[..REV]"),
    ] = None,
    replace: Replace = False,
) -> None:
    """Aggregate a study's scores into CSV, Markdown and LaTeX tables."""
    from savipp_evaluation.tables import build, render, write
    from savipp_evaluation.tables.compare import compare_revisions
    from savipp_workflow.results import open_results

    if compare:
        first, _, second = compare.partition("..")
        print("\n".join(compare_revisions(folder, first, second or None)))
        return
    results = open_results(folder, params)
    built = build.build_tables(results.study)
    write.write_tables(
        built, folder, always=always or (), beside=results.summaries(), replace=replace
    )
    print("\n".join(render.markdown(table) for table in built if "/" not in table.name))


@app.command("import")
def import_(
    folder: Annotated[Path, argument("The --out of an evaluation, with its provenance.", "DIR")],
    row: Annotated[str, argument("A row whose model is {imported: true}.", "ROW")],
    study: Study = None,
    replace: Replace = False,
) -> None:
    """Make scores from elsewhere a row of a study."""
    from savipp_workflow.importing import import_scores
    from savipp_workflow.plan.study import Plan
    from savipp_workflow.workspace import Workspace

    plan = Plan(Workspace.around_here(), study)
    target = import_scores(plan.results, row, folder, replace).relative_to(plan.workspace.root)
    print(f"Wrote {target}. Commit it. `dvc repro` adds it to the tables.")

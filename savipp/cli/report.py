"""The subcommand that turns a study's results into one page."""

from pathlib import Path
from typing import Annotated

import typer

from savipp import load_model, open_dataset
from savipp.cli.options import Params, Replace, Results, option

app = typer.Typer()


@app.command()
def report(
    folder: Results,
    run: Annotated[Path, option("The evaluated run whose clips are shown.", "RUN")],
    data: Annotated[str, option("The dataset that it was evaluated on.", "DATA")],
    params: Params = None,
    scored_in: Annotated[
        Path | None, option("The --out of that evaluation, if it was not RUN.", "DIR")
    ] = None,
    picture: Annotated[
        Path | None, option("Also draw clips: a GIF or a PNG, by its name.", "FILE")
    ] = None,
    figures: Annotated[
        Path | None, option("Also draw the paper's Figures 5 and 6 here.", "DIR")
    ] = None,
    long_videos: Annotated[
        str | None, option("Take Figure 6's long clip from this dataset, and not --data.", "DATA")
    ] = None,
    replace: Replace = False,
) -> None:
    """Write a study's report, as one HTML page that needs no network."""
    from savipp_evaluation.report.page import write_report
    from savipp_evaluation.report.run_files import Featured
    from savipp_model.runs.backend import keep_compiled_programs
    from savipp_workflow.results import open_results

    keep_compiled_programs()
    results = open_results(folder, params)
    page = write_report(
        results.study,
        folder,
        featured=Featured(load_model(run), run, scored_in or run),
        dataset=open_dataset(data),
        params=results.params,
        stages={name.split(".provenance")[0]: each for name, each in results.stages().items()},
        picture=picture,
        figures_in=figures,
        compared=results.compared(),
        long_videos=open_dataset(long_videos) if long_videos else None,
        replace=replace,
    )
    print(f"Wrote {page}")

"""The stage that makes a study's report, and the runs that it shows."""

from collections.abc import Sequence

from savipp_core.errors import SavippError, some_of
from savipp_core.params import dotted
from savipp_model.runs.identity import code_using
from savipp_workflow.plan.code import ENTRIES
from savipp_workflow.plan.data_stages import DataStages
from savipp_workflow.plan.places import RUNS, Places
from savipp_workflow.plan.stage import Output, Stage
from savipp_workflow.plan.sweeps import PlannedRun
from savipp_workflow.workspace import StudyParams

_FIGURES = ("comparison.png", "comparison.pdf", "long_clip.png", "long_clip.pdf")
_COMPARED = 4  # rows of Figure 5 besides the featured one, unless the study names them


def report_stage(
    run: PlannedRun, runs: Sequence[PlannedRun], data: DataStages, places: Places, tables: Stage
) -> Stage:
    """Returns the stage that draws the featured `run`, which is scored on `data`."""
    results = places.results
    private = places.is_private(data.data)
    # Only simulated frames may go into git.
    pictures = [f"{results}/{'strips.png' if run.forecasts else 'masks.gif'}"]
    pictures *= data.data.simulated
    figures = [f"{results}/figures"] * (not run.forecasts)
    long_videos = data.split(-1 if run.evaluation.size else 1)
    # The player may run any trained model, for its depth or its forecasts.
    drawn = [*compared_runs(runs, places.study), *(e for e in runs if e.training or e.forecasts)]
    return Stage(
        "report",
        "",
        arguments=(
            f"report {results} {places.params_flag}",
            f"--run {places.out}/{RUNS}/{run.training_name} --data {data.split(-1)}",
            f"--scored-in {places.out}/{RUNS}/{run.name}" * (run.name != run.training_name),
            *(f"--picture {picture}" for picture in pictures),
            *(f"--figures {folder} --long-videos {long_videos}" for folder in figures),
        ),
        inputs=(f"{results}/{RUNS}", data.shards),
        outputs=(
            Output(f"{results}/report.html", private=private),
            *(Output(picture, in_git=True) for picture in pictures),
            *(
                Output(f"{folder}/{name}", in_git=data.data.simulated, private=private)
                for folder in figures
                for name in _FIGURES
            ),
        ),
        provenance=f"{results}/report.provenance.json",
        code=code_using(
            ENTRIES["report"],
            [each.training for each in drawn if each.training],
            *(each.baseline for each in drawn if each.baseline),
        ),
        settings=dotted({"study": places.study.model_dump(include={"title", "compared"})}),
        follows=(tables.provenance, "stage"),
        redone_with=(tables,),
    )


def featured_run(runs: Sequence[PlannedRun], name: str | None) -> PlannedRun | None:
    """Returns the trained run that the report shows, if there is any."""
    trained = {
        run.name: run for run in runs if run.training and run.evaluation.protocol == "windows"
    }
    if name and trained and name not in trained:
        raise SavippError(f"study.featured must be one of {some_of(trained)}, and is '{name}'")
    return trained.get(name or next(iter(trained), ""))


def compared_runs(runs: Sequence[PlannedRun], study: StudyParams) -> list[PlannedRun]:
    """Returns those that the study names, or else the first run of its first few other rows."""
    if (featured := featured_run(runs, study.featured)) is None:
        return []
    alike = {
        run.name: run
        for run in runs
        if (run.data, run.in_windows, run.name) == (featured.data, True, run.training_name)
    }
    if study.compared is None:
        rows = {run.row: run for run in reversed(alike.values()) if run.row != featured.row}
        return sorted(rows.values(), key=runs.index)[:_COMPARED]
    if unknown := [name for name in study.compared if name not in alike]:
        raise SavippError(f"study.compared must be among {some_of(alike)}, and has '{unknown[0]}'")
    return [alike[name] for name in study.compared]

"""Putting the page together."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from savipp_core import outputs, pictures
from savipp_core.dataset import Dataset
from savipp_core.errors import SavippError
from savipp_core.params import Params
from savipp_evaluation.report import stills
from savipp_evaluation.report.films import data_url, player_clip
from savipp_evaluation.report.forecast_clips import forecast_clips
from savipp_evaluation.report.paper import PUBLISHED
from savipp_evaluation.report.paper_figures import is_our_figure, paper_figures
from savipp_evaluation.report.rows import rows_of
from savipp_evaluation.report.tracking_clips import tracking_clips
from savipp_evaluation.scoring.clips import Windows
from savipp_evaluation.scoring.forecasting import FORECASTERS
from savipp_evaluation.scoring.methods import open_method
from savipp_evaluation.scoring.params import evaluate_params
from savipp_evaluation.scoring.scores import Protocol, Scores
from savipp_evaluation.tables import figures, render
from savipp_evaluation.tables.build import build_tables
from savipp_evaluation.tables.study import Run, Study
from savipp_evaluation.tables.table import Table
from savipp_model.interface import Tracker
from savipp_model.runs.trained import TrainedModel

_METRICS = "curves/plots/metrics"


def write_report(
    study: Study,
    results: Path,
    *,
    run: Path,
    model: TrainedModel,
    dataset: Dataset,
    params: Params,
    stages: Mapping[str, Any],
    picture: Path | None = None,
    figures_in: Path | None = None,
    compared: Sequence[str] = (),
    long_videos: Dataset | None = None,
    replace: bool = False,
) -> Path:
    """Writes the page, and on request the paper's figures, whose rows are `compared` with `run`.

    `stages` has each one's provenance. The clips are those of `run`.
    """
    path, simulated = results / "report.html", dataset.manifest.origin == "simulated"
    # The study's own page is its stage's to write. The audit would find it altered.
    if (results / "report.provenance.json").exists() and not replace:
        path = results / f"report-{run.name}.html"
        outputs.keep_out_of_git(path)
    if picture and picture.suffix.lower() not in (".gif", ".png", ""):
        raise SavippError(f"--picture writes a GIF or a PNG, and {picture} is named as neither")
    if not replace:
        outputs.check_replaceable([path], lambda old: b"<code>savipp audit" in old.read_bytes())
        outputs.check_replaceable([picture] if picture else [], pictures.is_ours)
    tables, featured = build_tables(study), _run_of(study, run, model, dataset)
    scores, (first, *others) = featured.scores, rows_of(study, featured, run)
    protocol = scores.protocol or _unrecorded_protocol(model, params)
    if scores.forecast:
        rows = [first, *(row for row in others if row.scores.variant.row in FORECASTERS)]
    else:
        rows = [first, *(row for row in others if row.folder)]
    shown, clips, choose = [], [], forecast_clips if scores.forecast else tracking_clips
    for clip in () if scores.videos else choose(model, rows, dataset, protocol):
        clips.append(player_clip(clip))
        shown += [clip._replace(rows=clip.rows[:1])] if clip.rank else []
    files = {}
    if picture and not shown:
        raise SavippError(f"{run} has no scored clip to draw in {picture}")
    if picture and protocol.horizons and scores.forecast:
        files[picture] = stills.encoded(
            [stills.strips(shown, protocol.horizons)], picture, model.fps
        )
    elif picture:
        files[picture] = stills.encoded(stills.animation(shown), picture, model.fps)
    if figures_in and shown and protocol.frames and protocol.objects:
        windows, median = (
            Windows(dataset, protocol.frames, protocol.objects),
            next((c for c in shown if c.rank == "Median"), shown[0]),
        )
        usual = windows.clip(dataset.names.index(median.video), median.start)
        trackers = {first.name: model.tracker()} | {
            n: _tracker(study, n, run, params) for n in compared
        }
        drawn = paper_figures(trackers, usual, long_videos or dataset)
        outputs.check_replaceable([] if replace else [figures_in / n for n in drawn], is_our_figure)
        files |= {figures_in / name: data for name, data in drawn.items()}

    with_curves = [each for each in study.runs if (each.folder / _METRICS).is_dir()]
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    page = templates.get_template("page.html").render(
        study=study,
        origin=dataset.manifest.origin,
        tables=[_table(table) for table in tables],
        figures={name: data_url(png) for name, png in figures.draw_figures(tables).items()},
        curves=data_url(_curves(with_curves)) if with_curves else None,
        featured=first.name,
        player={
            "fps": protocol.fps,
            "colours": pictures.PALETTE[1:32].tolist(),
            "rows": [row.name for row in rows],
            "rival": _strongest_other([row.scores for row in rows]),
            "clips": clips,
        },
        runs=study.runs,
        stages=stages,
    )
    files[path] = page.encode()
    for each in () if simulated else files:
        outputs.keep_out_of_git(each)
    outputs.write_files(files)
    return path


def _tracker(study: Study, name: str, featured: Path, params: Params) -> Tracker:
    """Opens a run of the study. Trained ones lie beside the featured run."""
    scores = next((run.scores for run in study.runs if run.folder.name == name), None)
    if not (scores and scores.tracking):
        raise SavippError(f"study.compared names {name}, which is no tracker's run in the tables")
    method = open_method(
        str(featured.with_name(name)) if scores.learning else scores.variant.row, params
    )
    return method.tracker() if isinstance(method, TrainedModel) else cast(Tracker, method)


def _strongest_other(rows: Sequence[Scores]) -> int:
    """Returns the best other row, of those that learn nothing if there are any.

    The player starts with it on the right.
    """

    def merit(number: int) -> tuple[bool, float]:
        headline = rows[number].headline
        scores = (headline[name] for name in headline if "iou" in name)
        return rows[number].learning is None, sum(score or 0 for score in scores)

    return max(range(1, len(rows)), key=merit, default=0)


def _run_of(study: Study, run: Path, model: TrainedModel, dataset: Dataset) -> Run:
    """Returns the one in the tables that is of these weights on this data."""
    wanted = model.record.weights_sha256, dataset.manifest.digest
    for each in sorted(study.runs, key=lambda each: each.folder.name != run.name):
        learning = each.scores.learning
        if learning and (learning.weights_sha256, each.scores.data_digest) == wanted:
            return each
    raise SavippError(
        f"No scores in the tables are of the weights in {run} on {dataset.folder}. "
        "Evaluate the run again."
    )


def _unrecorded_protocol(model: TrainedModel, params: Params) -> Protocol:
    """Serves scores of format 1, whose objects were by default as many as fit the slots."""
    settings = evaluate_params(params, model.record.row)
    recorded = settings.model_dump(include={"frames", "context", "horizons"})
    objects = settings.objects or model.config.slots - 1
    return Protocol(size=model.size, fps=model.fps, objects=objects, **recorded)


def _table(table: Table) -> dict[str, Any]:
    origins = {run.scores.origin for run in table.runs}
    published = PUBLISHED.get((table.name, origins.pop())) if len(origins) == 1 else None
    return {
        "name": table.name,
        "caption": render.caption(table),
        "rows": render.cells(table),
        "published": published,
    }


def _curves(learned: Sequence[Run]) -> bytes:
    """Returns a panel for each row of the study, with a line for each of its runs."""
    rows = list(dict.fromkeys(run.scores.variant.row for run in learned))
    columns = min(len(rows), 4)
    lines = -(-len(rows) // columns)
    figure = Figure((max(3 * columns, 6), max(2.4 * lines, 3.2)), layout="constrained")
    for number, row in enumerate(rows, 1):
        axes = figure.add_subplot(
            lines, columns, number, title=figures.plain(row), xlabel="Step", yscale="log"
        )
        for run in (run for run in learned if run.scores.variant.row == row):
            for name, style in (("loss", "-"), ("validation_loss", ":")):
                if (path := run.folder / _METRICS / f"{name}.tsv").is_file():
                    curve = pd.read_csv(path, sep="\t")
                    label = figures.plain(run.folder.name) if name == "loss" else None
                    axes.plot(curve["step"], curve[name], style, linewidth=1, label=label)
        if len(rows) == 1 and axes.lines:
            axes.legend(fontsize="small")
    return figures.as_png(figure, "Training loss")

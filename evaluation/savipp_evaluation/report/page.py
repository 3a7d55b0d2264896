"""Putting the page together."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import PIL.Image
from matplotlib.figure import Figure

from savipp_core import storage
from savipp_core.dataset import Dataset
from savipp_evaluation import pictures
from savipp_evaluation.records.provenance import read_provenance
from savipp_evaluation.report import clips, stills
from savipp_evaluation.report.paper import PUBLISHED
from savipp_evaluation.scoring.params import evaluate_params
from savipp_evaluation.tables import figures, render
from savipp_evaluation.tables.build import Table, build_tables
from savipp_evaluation.tables.study import Run, load_study
from savipp_model.nn.config import ForecasterConfig
from savipp_model.runs.trained import TrainedModel


def write_report(
    results: Path,
    params: Path | None,
    run: Path,
    model: TrainedModel,
    dataset: Dataset,
    picture: Path | None,
) -> Path:
    study, settings = load_study(results, params), evaluate_params(params, model.record.row)
    tables = build_tables(study.runs)
    forecasts = isinstance(model.config, ForecasterConfig)
    shown = list(
        clips.forecast_clips(model, dataset, settings)
        if forecasts
        else clips.tracking_clips(model, run, dataset, settings)
    )
    if picture and forecasts:
        stills.save_strips(shown, picture, settings.horizons)
    elif picture and shown:
        stills.save_animation(shown, picture, model.fps)

    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    page = templates.get_template("page.html").render(
        study=study.params,
        simulated=dataset.manifest.origin == "simulated",
        licensed=dataset.manifest.origin == "waymo",
        tables=[_table(table) for table in tables],
        figures={name: _data_url(png) for name, png in figures.draw_figures(tables).items()},
        curves=_data_url(_curves(study.runs)),
        featured=run.name,
        player={
            "fps": model.fps,
            "colours": pictures.PALETTE[1:32].tolist(),
            "clips": [_clip(clip) for clip in shown],
        },
        runs=study.runs,
        stages={
            path.relative_to(results).as_posix().removesuffix(".provenance.json"): read_provenance(
                path
            )
            for folder in (results / "data", *(each.folder for each in study.runs))
            for path in sorted(folder.glob("*.provenance.json"))
        },
    )
    storage.write_bytes(results / "report.html", page.encode())
    return results / "report.html"


def _table(table: Table) -> dict[str, Any]:
    origins = {run.scores.origin for run in table.runs}
    published = PUBLISHED.get((table.name, origins.pop())) if len(origins) == 1 else None
    return {
        "name": table.name,
        "caption": render.caption(table),
        "rows": render.cells(table.frame),
        "published": published,
    }


def _clip(clip: clips.Showcase) -> dict[str, Any]:
    return {
        "title": f"{clip.rank}: {clip.video}, from frame {clip.start} ({clip.score})",
        "length": len(clip.frames),
        "frames": _film(clip.frames),
        "layers": [[name, _film(layer)] for name, layer in clip.layers.items()],
        "boxes": [
            [name, boxes.astype(float).round(4).tolist()] for name, boxes in clip.boxes.items()
        ],
    }


def _film(frames: np.ndarray) -> str:
    """All frames in one picture, top to bottom."""
    PIL.Image.fromarray(np.concatenate(frames)).save(buffer := io.BytesIO(), "PNG")
    return _data_url(buffer.getvalue())


def _curves(runs: Sequence[Run]) -> bytes:
    """A panel for each row of the study, with a line for each of its runs."""
    learned = [run for run in runs if run.scores.learning]
    rows = list(dict.fromkeys(run.scores.variant.row for run in learned))
    columns = min(max(len(rows), 1), 4)
    lines = max(-(-len(rows) // columns), 1)
    figure = Figure((max(3 * columns, 6), max(2.4 * lines, 3.2)), layout="constrained")
    for number, row in enumerate(rows, 1):
        axes = figure.add_subplot(
            lines, columns, number, title=figures.plain(row), xlabel="Step", yscale="log"
        )
        for run in (run for run in learned if run.scores.variant.row == row):
            for name, style in (("loss", "-"), ("validation_loss", ":")):
                if (path := run.folder / "curves/plots/metrics" / f"{name}.tsv").is_file():
                    curve = pd.read_csv(path, sep="\t")
                    label = figures.plain(run.folder.name) if name == "loss" else None
                    axes.plot(curve["step"], curve[name], style, linewidth=1, label=label)
        if len(rows) == 1 and axes.lines:
            axes.legend(fontsize="small")
    return figures.as_png(figure, "Training loss")


def _data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()

"""Putting the page together."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import PIL.Image
from matplotlib.figure import Figure

from savipp_core import outputs, pictures
from savipp_core.dataset import Dataset
from savipp_core.errors import SavippError
from savipp_core.params import Params
from savipp_evaluation.report import clips, stills
from savipp_evaluation.report.paper import PUBLISHED
from savipp_evaluation.scoring.params import evaluate_params
from savipp_evaluation.scoring.scores import Protocol, Scores
from savipp_evaluation.tables import figures, render
from savipp_evaluation.tables.build import build_tables
from savipp_evaluation.tables.study import Run, Study
from savipp_evaluation.tables.table import Table
from savipp_model.runs.trained import TrainedModel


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
    replace: bool = False,
) -> Path:
    """`stages` has each one's provenance. The clips are those of `run`."""
    path, simulated = results / "report.html", dataset.manifest.origin == "simulated"
    if not replace:
        outputs.check_replaceable([path], lambda old: b"<code>savipp audit" in old.read_bytes())
        outputs.check_replaceable([picture] if picture else [], pictures.is_ours)
    tables, scores = build_tables(study), _scores_of(study, run, model, dataset)
    protocol = scores.protocol or _unrecorded_protocol(model, params)
    if protocol.horizons and scores.forecast:
        shown = list(clips.forecast_clips(model, dataset, protocol))
    else:
        shown = list(clips.tracking_clips(model, run, dataset, scores, protocol))
    files = {}
    if picture and not shown:
        raise SavippError(f"{run} has no scored clip to draw in {picture}")
    if picture and protocol.horizons and scores.forecast:
        files[picture] = stills.strips(shown, protocol.horizons)
    elif picture:
        files[picture] = stills.animation(shown, model.fps)

    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    page = templates.get_template("page.html").render(
        study=study,
        origin=dataset.manifest.origin,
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
        stages=stages,
    )
    files[path] = page.encode()
    for each in () if simulated else files:
        outputs.keep_out_of_git(each)
    outputs.write_files(files)
    return path


def _scores_of(study: Study, run: Path, model: TrainedModel, dataset: Dataset) -> Scores:
    """Those in the tables that are of these weights on this data."""
    wanted = model.record.weights_sha256, dataset.manifest.digest
    for each in sorted(study.runs, key=lambda each: each.folder.name != run.name):
        learning = each.scores.learning
        if learning and (learning.weights_sha256, each.scores.data_digest) == wanted:
            return each.scores
    raise SavippError(
        f"No scores in the tables are of the weights in {run} on {dataset.folder}. "
        "Evaluate the run again."
    )


def _unrecorded_protocol(model: TrainedModel, params: Params) -> Protocol:
    """For scores of format 1, whose objects were by default as many as the model had slots for."""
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

"""Putting the page together."""

import base64
import gzip
import io
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import PIL.Image
from plotly.offline import get_plotlyjs

from savipp_core import outputs, pictures
from savipp_core.dataset import Dataset
from savipp_core.errors import SavippError
from savipp_core.params import Params
from savipp_evaluation.report import films, glossary, run_cards, stills, summary
from savipp_evaluation.report.curves import training_curves
from savipp_evaluation.report.paper import PUBLISHED
from savipp_evaluation.report.paper_figures import is_our_figure, paper_figures
from savipp_evaluation.report.player import Player, player_of
from savipp_evaluation.report.run_files import Featured, RunFiles
from savipp_evaluation.report.showcase import median_of
from savipp_evaluation.report.table_views import view_of
from savipp_evaluation.scoring.clips import Windows
from savipp_evaluation.scoring.params import evaluate_params
from savipp_evaluation.scoring.scores import Protocol
from savipp_evaluation.tables.build import build_tables
from savipp_evaluation.tables.figures import draw_figures
from savipp_evaluation.tables.study import Study
from savipp_evaluation.tables.table import HEADLINES, Table
from savipp_model.interface import Tracker
from savipp_model.runs.trained import TrainedModel


def write_report(
    study: Study,
    results: Path,
    *,
    featured: Featured,
    dataset: Dataset,
    params: Params,
    stages: Mapping[str, Any],
    picture: Path | None = None,
    figures_in: Path | None = None,
    compared: Sequence[str] = (),
    long_videos: Dataset | None = None,
    replace: bool = False,
) -> Path:
    """Writes the page, and on request the paper's figures, whose other rows are `compared`.

    `stages` has each one's provenance.
    """
    path = results / "report.html"
    # The study's own page is its stage's to write. The audit would find it altered.
    if (results / "report.provenance.json").exists() and not replace:
        path = results / f"report-{featured.scored_in.name}.html"
        outputs.keep_out_of_git(path)
    if picture and picture.suffix.lower() not in (".gif", ".png", ""):
        raise SavippError(f"--picture writes a GIF or a PNG, and {picture} is named as neither")
    if not replace:
        outputs.check_replaceable([path], lambda old: b"<code>savipp audit" in old.read_bytes())
        outputs.check_replaceable([picture] if picture else [], pictures.is_ours)
    tables = build_tables(study)
    files = RunFiles(study, featured, dataset.manifest.digest, params)
    protocol = files.featured.scores.protocol or _unrecorded_protocol(featured.model, params)
    player = player_of(files, dataset, protocol, compared)
    written, figures = {}, {}
    if picture:
        if not player:
            raise SavippError(f"{featured.scored_in} has no scored clip to draw in {picture}")
        shown, horizons = player.ranked, files.featured.scores.forecast and protocol.horizons
        frames = [stills.strips(shown, horizons)] if horizons else stills.animation(shown)
        written[picture] = stills.encoded(frames, picture, featured.model.fps)
    if figures_in and player and files.featured.scores.tracking:
        assert protocol.frames and protocol.objects
        median = median_of(player.ranked)
        windows = Windows(dataset, protocol.frames, protocol.objects)
        usual = windows.clip(dataset.names.index(median.video), median.start)
        drawn = paper_figures(_trackers(files, compared), usual, long_videos or dataset)
        outputs.check_replaceable([] if replace else [figures_in / n for n in drawn], is_our_figure)
        written |= {figures_in / name: data for name, data in drawn.items()}
        figures = {Path(name).stem: data for name, data in drawn.items() if name.endswith(".png")}
    written[path] = _page(files, dataset, tables, player, figures | draw_figures(tables), stages)
    for each in () if dataset.manifest.origin == "simulated" else written:
        outputs.keep_out_of_git(each)
    outputs.write_files(written)
    return path


def _page(
    files: RunFiles,
    dataset: Dataset,
    tables: Sequence[Table],
    player: Player | None,
    figures: Mapping[str, bytes],
    stages: Mapping[str, Any],
) -> bytes:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters["quoted"] = shlex.quote
    runs = files.study.runs
    # The confusions are shown as a figure alone.
    shown = [_table(table) for table in tables if table.name in glossary.TABLES]
    headlines = [table for table in shown if table["name"] in HEADLINES]
    if any(t["name"] == "segmentation" and len(t["view"].groups) == 1 for t in shown):
        # On one dataset, its bars only repeat the table.
        figures = {name: png for name, png in figures.items() if name != "segmentation"}
    opening = stills.opening(median_of(player.ranked)) if player else {}
    page = templates.get_template("page.html").render(
        study=files.study,
        glossary=glossary,
        machine=run_cards.machine,
        packages=run_cards.packages,
        featured=files.featured,
        dataset=dataset,
        result=summary.result([table["view"] for table in headlines], files.featured),
        opening={caption: films.photograph(image) for caption, image in opening.items()},
        headlines=headlines,
        tables=shown,
        figures={name: _figure(png) for name, png in figures.items()},
        player=player,
        curves=training_curves(files),
        numbers={run.folder: number for number, run in enumerate(runs)},
        cards=[run_cards.run_card(run, files, dataset, stages) for run in runs],
        stages=stages,
        # Packed, it is a third of the size. The page unpacks it.
        plotly=base64.b64encode(gzip.compress(get_plotlyjs().encode(), 6, mtime=0)).decode(),
    )
    return page.encode()


def _table(table: Table) -> dict[str, Any]:
    origins = {run.scores.origin for run in table.runs}
    published = PUBLISHED.get((table.name, origins.pop())) if len(origins) == 1 else None
    return {"name": table.name, "note": table.note, "view": view_of(table), "published": published}


def _figure(png: bytes) -> dict[str, Any]:
    picture = PIL.Image.open(io.BytesIO(png)).convert("RGB")
    return {"url": films.data_url(picture, "webp", quality=88, method=2), "size": picture.size}


def _trackers(files: RunFiles, compared: Sequence[str]) -> dict[str, Tracker]:
    """Returns those of the paper's Figure 5 by name, the featured one first."""
    runs = {run.folder.name: run for run in files.study.runs if run.scores.tracking}
    trackers = {}
    for name in (files.featured.folder.name, *compared):
        if not (tracker := files.tracker(runs[name]) if name in runs else None):
            raise SavippError(
                f"study.compared names {name}, which is no tracker's run that is here"
            )
        trackers[files.name(runs[name])] = tracker
    return trackers


def _unrecorded_protocol(model: TrainedModel, params: Params) -> Protocol:
    """Serves scores of format 1, whose objects were by default as many as fit the slots."""
    settings = evaluate_params(params, model.record.row)
    recorded = settings.model_dump(include={"frames", "context", "horizons"})
    objects = settings.objects or model.config.slots - 1
    return Protocol(size=model.size, fps=model.fps, objects=objects, **recorded)

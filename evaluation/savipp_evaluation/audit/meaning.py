"""The checks that hashes cannot make. They hold even if someone has rewritten dvc.lock."""

from collections.abc import Callable, Iterator
from pathlib import Path

from savipp_core.dataset import Dataset
from savipp_core.errors import SavippError, some_of
from savipp_core.manifest import MANIFEST
from savipp_evaluation.audit.pipeline import Pipeline, Stage, inputs, outputs
from savipp_evaluation.records.scores import SCORES, read_scores
from savipp_evaluation.records.spreadsheet import csv_text
from savipp_evaluation.tables import render
from savipp_evaluation.tables.build import build_tables
from savipp_evaluation.tables.compare import changed_cells
from savipp_evaluation.tables.study import load_study
from savipp_model.runs import folder as run


def problems(pipeline: Pipeline) -> Iterator[tuple[str, str]]:
    """Each with the name of the stage that it belongs to."""
    checks: list[Callable[[Pipeline, Stage], Iterator[str]]] = [_shards, _weights, _scores, _tables]
    for stage in pipeline.stages:
        for check in checks:
            try:
                yield from ((stage.name, text) for text in check(pipeline, stage))
            except (SavippError, OSError) as error:
                yield stage.name, str(error)


def input_named(stage: Stage, name: str) -> Path | None:
    return next(
        (Path(dep.fs_path) for dep in inputs(stage) if Path(dep.fs_path).name == name), None
    )


def datasets_of(stage: Stage) -> list[Dataset]:
    return [Dataset(folder) for folder in outputs(stage) if (folder / MANIFEST).is_file()]


def _shards(pipeline: Pipeline, stage: Stage) -> Iterator[str]:
    for dataset in datasets_of(stage):
        yield from dataset.damage()
        # The splits of one dataset lie side by side.
        for manifest in sorted(Path(dataset.folder).parent.glob(f"*/{MANIFEST}")):
            shared = set(dataset.names) & set(Dataset(manifest.parent).names)
            if shared and manifest.parent != Path(dataset.folder) and pipeline.maker_of(manifest):
                yield f"leak: {some_of(sorted(shared))} is also in {manifest}"


def _weights(pipeline: Pipeline, stage: Stage) -> Iterator[str]:
    for path in (p for p in outputs(stage) if p.name == run.WEIGHTS and p.is_file()):
        record, manifest = run.read_record(path.parent), input_named(stage, MANIFEST)
        run.read_weights(path.parent, record)
        if (
            manifest
            and manifest.is_file()
            and Dataset(manifest.parent).manifest.digest != record.data.digest
        ):
            yield f"{path} was trained on other shards than those of {manifest}"


def _scores(pipeline: Pipeline, stage: Stage) -> Iterator[str]:
    for path in (p for p in outputs(stage) if p.name == SCORES and p.is_file()):
        scores = read_scores(path)
        manifest, record_file = input_named(stage, MANIFEST), input_named(stage, run.RECORD)
        dataset = Dataset(manifest.parent) if manifest and manifest.is_file() else None
        record = (
            run.read_record(record_file.parent) if record_file and record_file.is_file() else None
        )
        if dataset and dataset.manifest.digest != scores.data_digest:
            yield f"{path} is for other shards than those of {manifest}"
        if record and scores.learning and record.weights_sha256 != scores.learning.weights_sha256:
            yield f"{path} is for other weights than those of {record_file}"
        if dataset and record and (seen := sorted(set(record.data.videos) & set(dataset.names))):
            yield f"leak: {record_file} was trained on {some_of(seen)}, which {manifest} holds"


def _tables(pipeline: Pipeline, stage: Stage) -> Iterator[str]:
    """Work each table out again from the scores. A missing seed stops that."""
    if pipeline.results / "metrics.json" not in outputs(stage):
        return
    for table in build_tables(load_study(pipeline.results, pipeline.params).runs):
        csv, markdown, latex = (
            pipeline.results / f"{table.name}.{kind}" for kind in ("csv", "md", "tex")
        )
        if csv.is_file():
            found = csv.read_text("utf-8-sig", errors="replace")
            yield from (
                f"{csv} departs from the scores at {cell}"
                for cell in changed_cells(csv_text(table.frame), found)
            )
        for path, expected in ((markdown, render.markdown(table)), (latex, render.latex(table))):
            if path.is_file() and path.read_text("utf-8-sig", errors="replace") != expected:
                yield f"{path} departs from the scores"

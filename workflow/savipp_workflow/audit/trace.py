"""From a cell of a table to the runs, weights, shards and source files behind it."""

from pathlib import Path

from savipp_core.errors import SavippError, some_of
from savipp_core.manifest import InputFile, input_path
from savipp_core.params import Record
from savipp_evaluation.scoring.scores import SCORES
from savipp_evaluation.tables.build import build_tables
from savipp_evaluation.tables.study import Run
from savipp_model.runs.folder import WEIGHTS
from savipp_workflow.audit.gaps import Gap, gaps_of
from savipp_workflow.audit.imported import Imported, imported_run
from savipp_workflow.audit.lock import Pipeline
from savipp_workflow.audit.meaning import dataset_at, weights_folder
from savipp_workflow.plan.places import RUNS


class TracedSegment(Record, frozen=True):
    name: str
    shard: str
    sha256: str
    sources: dict[str, str]  # each file's CRC32C


class TracedRun(Record, frozen=True):
    seed: int
    scores_file: str
    scores: dict[str, float | None]
    stages: dict[str, str | None]  # each one's commit
    weights: str | None
    weights_sha256: str | None
    trained_on: str | None
    scored_on: str | None
    imported: Imported | None = None


class Trace(Record, frozen=True):
    table: str
    cells: dict[str, str]
    runs: tuple[TracedRun, ...]
    datasets: dict[str, tuple[TracedSegment, ...] | None]  # None for one that is not here
    not_checked: tuple[Gap, ...] = ()
    passed: bool = True

    def describe(self) -> str:
        lines = [
            f"{self.table}: " + ", ".join(f"{name} {value}" for name, value in self.cells.items())
        ]
        for run in self.runs:
            values = ", ".join(
                f"{name} {value}" for name, value in run.scores.items() if value is not None
            )
            lines.append(f"  seed {run.seed}: {values}  ({run.scores_file})")
            lines += [
                f"    stage {name}, at commit {commit}" for name, commit in run.stages.items()
            ]
            if run.weights:
                lines += [
                    f"    weights {run.weights}, sha256 {run.weights_sha256}",
                    f"    trained on {run.trained_on}",
                ]
            lines.append(f"    scored on {run.scored_on}")
            lines += [f"    {line}" for line in run.imported.describe()] if run.imported else []
        for folder, segments in self.datasets.items():
            if segments is None:
                continue
            lines.append(f"  {folder}: {len(segments)} segments (--json lists them all)")
            lines += [
                f"    {s.name}: {s.shard}, from {some_of(s.sources, 2)}" for s in segments[:3]
            ]
        return "\n".join([*lines, *(gap.describe() for gap in self.not_checked)])


def trace_cell(pipeline: Pipeline, address: str) -> Trace:
    name, line, column = (*address.split(":", 2), "", "")[:3]
    tables = {t.name.rpartition("/")[2]: t for t in build_tables(pipeline.results.study)}
    if name not in tables:
        raise SavippError(f"There is no table '{name}'. Choose from {', '.join(tables)}.")
    table = tables[name]
    lines = {
        ",".join(str(cells[key]) for key in table.keys): (cells, runs)
        for cells, runs in table.lines
    }
    if line not in lines:
        raise SavippError(f"{name} has no line '{line}'. Its lines are {'; '.join(lines)}.")
    cells, runs = lines[line]
    if column and column not in cells:
        raise SavippError(f"{name} has no column '{column}'. Choose from {', '.join(cells)}.")
    shown = {
        k: f"{v:.2f}" if isinstance(v, float) else str(v)
        for k, v in cells.items()
        if k in (*table.keys, column or k) and v == v
    }
    traced = tuple(_trace_run(pipeline, run, column.removesuffix("_se")) for run in runs)
    folders = {folder for run in traced for folder in (run.trained_on, run.scored_on) if folder}
    datasets = {folder: _segments(pipeline, pipeline.root / folder) for folder in sorted(folders)}
    gaps = gaps_of(pipeline, [folder for folder, segments in datasets.items() if segments is None])
    return Trace(table=name, cells=shown, runs=traced, datasets=datasets, not_checked=tuple(gaps))


def _trace_run(pipeline: Pipeline, run: Run, metric: str) -> TracedRun:
    plan = pipeline.plan
    planned = plan.results.planned[pipeline.results.study.runs.index(run)]
    data, trained = plan.data_of(planned), planned.training is not None
    keys = {"train": planned.training_name, "evaluate": planned.name}
    stages = [stage for stage in plan.stages if keys.get(stage.command) == stage.key]
    records = {stage.name: pipeline.plan.provenance(stage) for stage in stages}
    headline = run.scores.headline
    return TracedRun(
        seed=run.scores.variant.seed,
        scores_file=pipeline.short(plan.results.path(f"{RUNS}/{planned.name}/{SCORES}")),
        scores={metric: headline[metric]} if metric in headline else headline,
        stages={name: record.revision if record else None for name, record in records.items()},
        weights=pipeline.short(weights_folder(pipeline, planned) / WEIGHTS) if trained else None,
        weights_sha256=run.scores.learning.weights_sha256 if run.scores.learning else None,
        trained_on=data.split(0) if trained else None,
        scored_on=plan.scored_on(planned).split(-1),
        imported=imported_run(plan, planned) if planned.imported else None,
    )


def _segments(pipeline: Pipeline, folder: Path) -> tuple[TracedSegment, ...] | None:
    if not (dataset := dataset_at(folder)):
        return None

    def source(file: InputFile) -> str:
        path = pipeline.short(input_path(str(folder), file, pipeline.plan.places.params.data_path))
        return f"{path}:{file.member}" if file.member else path

    return tuple(
        TracedSegment(
            name=video.name,
            shard=pipeline.short(video.location),
            sha256=video.entry.sha256,
            sources={source(file): file.crc32c for file in video.entry.inputs},
        )
        for video in dataset
    )

"""The checks that hashes cannot make. They hold even if someone has rewritten dvc.lock."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from savipp_core.dataset import Dataset
from savipp_core.errors import SavippError, some_of
from savipp_core.hashing import json_digest
from savipp_core.manifest import MANIFEST
from savipp_core.params import Record, dotted
from savipp_evaluation.scoring.scores import SCORES
from savipp_evaluation.tables.build import build_tables
from savipp_evaluation.tables.causes import RECORDS
from savipp_evaluation.tables.compare import changed_cells
from savipp_evaluation.tables.write import table_texts
from savipp_model.runs import folder as run_folder
from savipp_model.runs.identity import training_code
from savipp_model.runs.job import TrainingJob
from savipp_workflow.audit.lock import Pipeline
from savipp_workflow.plan.places import RUNS
from savipp_workflow.plan.stage import Stage
from savipp_workflow.plan.sweeps import PlannedRun


def problems(pipeline: Pipeline, stage: Stage) -> Iterator[str]:
    checks = {"prepare": _shards, "train": _weights, "evaluate": _scores, "tables": _tables}
    try:
        if stage.command in checks:
            yield from checks[stage.command](pipeline, stage)
    except (SavippError, OSError) as error:
        yield str(error)


def dataset_at(folder: Path) -> Dataset | None:
    return Dataset(folder) if (folder / MANIFEST).is_file() else None


def weights_folder(pipeline: Pipeline, run: PlannedRun) -> Path:
    return pipeline.root / pipeline.plan.places.out / RUNS / run.training_name


def _record(pipeline: Pipeline, run: PlannedRun) -> run_folder.RunRecord | None:
    folder = weights_folder(pipeline, run)
    is_here = run_folder.has(str(folder), run_folder.RECORD, run_folder.WEIGHTS)
    return run_folder.read_record(str(folder)) if run.training and is_here else None


def _shards_digest(pipeline: Pipeline, split: str) -> str | None:
    """Returns the digest of a split that is here, or else the one that its stage recorded."""
    if dataset := dataset_at(pipeline.root / split):
        return dataset.manifest.digest
    made = pipeline.plan.provenance(pipeline.makers[split])
    return made.dataset.get("shards") if made else None


def _shards(pipeline: Pipeline, stage: Stage) -> Iterator[str]:
    folder = pipeline.root / pipeline.outputs(stage)[0]
    if dataset := dataset_at(folder):
        yield from dataset.damage()
        # The splits of one dataset lie side by side.
        made = {pipeline.root / path for path in pipeline.makers}
        for sibling in sorted(made.intersection(folder.parent.iterdir()) - {folder}):
            other = dataset_at(sibling)
            if other and (shared := dataset.manifest.videos_among(other.manifest.content_hashes)):
                yield f"leak: {some_of(shared)} is also in {sibling}"


def _weights(pipeline: Pipeline, stage: Stage) -> Iterator[str]:
    plan = pipeline.plan
    run = next(run for run in plan.runs if run.training_name == stage.key)
    folder, record = weights_folder(pipeline, run), _record(pipeline, run)
    if not (record and (settings := run.training)):
        return
    run_folder.read_weights(str(folder), record)
    split = plan.data_of(run).split(0)
    if _shards_digest(pipeline, split) not in (None, record.data.digest):
        yield f"{folder} was trained on other shards than those of {split}"
    code = plan.sources.digests_with(training_code(settings), run.user_code(pipeline.root))
    if record.code != json_digest(code):
        yield f"{folder} was trained by other code"
    if dataset := dataset_at(pipeline.root / split):
        planned = TrainingJob(settings, dataset, str(folder)).record
    else:  # a family may fit its model to the data, so only the rest is known
        known = {"name": settings.name, "preset": settings.preset, "train": settings.train}
        fixed = {} if settings.family.fit else {"model": dataclasses.asdict(settings.model)}
        planned = record.model_copy(update=known | fixed)
    # The fingerprint follows from the rest, and from the code of whichever savipp is installed.
    for name in _differences(record, planned, {*run_folder.OUTCOMES, "code", "fingerprint"}):
        yield f"{folder} has another {name} than the study gives it"


def _differences(found: Record, planned: Record, but: set[str]) -> list[str]:
    first, second = (dotted(each.model_dump(exclude=but)) for each in (found, planned))
    return [name for name in first | second if first.get(name) != second.get(name)]


def _scores(pipeline: Pipeline, stage: Stage) -> Iterator[str]:
    run = next(run for run in pipeline.plan.runs if run.name == stage.key)
    if pipeline.results.read(f"{RUNS}/{run.name}/{SCORES}") is None:
        return
    scores, record = pipeline.results.scores(run.name), _record(pipeline, run)
    split = pipeline.plan.scored_on(run).split(-1)
    dataset = dataset_at(pipeline.root / split)
    if _shards_digest(pipeline, split) not in (None, scores.data_digest):
        yield f"its scores are for other shards than those of {split}"
    if record and scores.learning and record.weights_sha256 != scores.learning.weights_sha256:
        yield f"its scores are for other weights than those of {weights_folder(pipeline, run)}"
    if record and scores.learning and scores.learning.settings != record.settings():
        yield f"its scores are for other settings than those of {weights_folder(pipeline, run)}"
    for name in _differences(scores.variant, run.variant, set()):
        yield f"its scores have another {name} than the study gives the run"
    asked = run.evaluation.model_dump(exclude={"size"}, exclude_none=True) | {
        "horizons": run.evaluation.steps_ahead
    }
    for name, value in scores.protocol or ():
        if value is not None and asked.get(name, value) != value:
            yield f"its scores have {name} {value}, and the study asks for {asked[name]}"
    if dataset and record and (seen := dataset.manifest.videos_among(record.data.seen)):
        yield f"leak: the run was trained on {some_of(seen)}, which {dataset.folder} holds"


def _tables(pipeline: Pipeline, stage: Stage) -> Iterator[str]:
    """Works each table out again from the scores. A missing seed stops that."""
    results = pipeline.results
    texts = table_texts(build_tables(results.study)) | results.summaries()
    del texts[RECORDS]  # its scores are checked against the stages that made them
    for name, expected in texts.items():
        if not (path := results.folder / name).is_file():
            continue
        found = path.read_text("utf-8-sig", errors="replace")
        if found != expected:
            cells = list(changed_cells(expected, found)) if path.suffix == ".csv" else []
            for where in [f" at {cell}" for cell in cells] or [""]:
                yield f"{path} departs from the scores{where}"

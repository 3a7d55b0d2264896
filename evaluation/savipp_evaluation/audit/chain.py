"""A verdict for each stage of a study."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from savipp_core.errors import some_of
from savipp_core.hashing import file_digest
from savipp_core.params import Record
from savipp_evaluation.audit import meaning
from savipp_evaluation.audit.pipeline import Entry, Pipeline, Stage, inputs


class StageVerdict(Record, frozen=True):
    stage: str
    verdict: Literal["ok", "absent", "broken"]
    commit: str | None
    problems: tuple[str, ...]
    absent: tuple[str, ...]  # files that are recorded but not here, as in a fresh clone


class Audit(Record, frozen=True):
    study: str
    passed: bool  # nothing is broken
    complete: bool  # and nothing is absent
    stages: tuple[StageVerdict, ...]

    def describe(self) -> str:
        lines = []
        for stage in self.stages:
            lines.append(
                f"{stage.verdict.upper():7} {stage.stage}"
                + (f"  ({stage.commit})" if stage.commit else "")
            )
            lines += [f"          {problem}" for problem in stage.problems]
            if stage.absent:
                lines.append(f"          not here: {some_of(stage.absent, 3)}")
        if not self.passed:
            ending = f"FAILED at {some_of(s.stage for s in self.stages if s.problems)}"
        elif self.complete:
            ending = "Passed: every stage matches its record"
        else:
            ending = "Nothing was altered, but some files are absent. `dvc pull` fetches them."
        return "\n".join([*lines, ending])


def audit_study(pipeline: Pipeline) -> Audit:
    deeper = list(meaning.problems(pipeline))
    verdicts = []
    for stage in pipeline.stages:
        entries = [*inputs(stage), *stage.outs]
        absent = [
            pipeline.short(entry.fs_path) for entry in entries if not Path(entry.fs_path).exists()
        ]
        problems = [
            *_departures(pipeline, stage),
            *(text for name, text in deeper if name == stage.name),
        ]
        provenance = pipeline.provenance(stage)
        verdicts.append(
            StageVerdict(
                stage=stage.name,
                verdict="broken" if problems else "absent" if absent else "ok",
                commit=provenance.revision if provenance else None,
                problems=tuple(dict.fromkeys(map(pipeline.short, problems))),
                absent=tuple(absent),
            )
        )
    kinds = {verdict.verdict for verdict in verdicts}
    return Audit(
        study=pipeline.study,
        passed="broken" not in kinds,
        complete=kinds == {"ok"},
        stages=tuple(verdicts),
    )


def _departures(pipeline: Pipeline, stage: Stage) -> Iterator[str]:
    """Where a stage differs from dvc.lock."""
    if not any(out.hash_info for out in stage.outs):
        yield "it has not been run: dvc.lock has no record of it"
        return
    if stage.cmd_changed:
        yield f"its command in {stage.path} differs from the one that ran"
    for params in stage.params:
        recorded, now = params.hash_info.value or {}, params.read_params()
        for key in params.params:
            for change in _changes(key, recorded.get(key), now.get(key)):
                yield f"{params.fs_path}: {change}"
    for role, entries in (("input", inputs(stage)), ("output", stage.outs)):
        for entry in entries:
            path = Path(entry.fs_path)
            if path.exists() and pipeline.hash_now(path) != entry.hash_info.value:
                files = _altered_files(pipeline, stage, entry) or [path]
                yield f"{role} altered: {some_of(map(str, files))}"
            elif not path.exists() and role == "input" and path.parent.exists() and _is_code(path):
                yield f"code missing: {path}"
    recorded_outputs = {
        out.fs_path: out.hash_info for other in pipeline.stages for out in other.outs
    }
    for entry in inputs(stage):
        # This needs no files, so it holds in a fresh clone too.
        if recorded_outputs.get(entry.fs_path, entry.hash_info).value != entry.hash_info.value:
            yield f"it read another {entry.fs_path} than the one that dvc.lock says was made"


def _changes(key: str, was: object, now: object) -> Iterator[str]:
    if isinstance(was, dict) and isinstance(now, dict):
        for name in was | now:
            yield from _changes(f"{key}.{name}", was.get(name), now.get(name))
    elif was != now:
        yield f"{key} was {was} and is now {now}"


def _is_code(path: Path) -> bool:
    return any(part.startswith("savipp_") for part in path.parts[-3:])


def _altered_files(pipeline: Pipeline, stage: Stage, entry: Entry) -> list[Path]:
    """Which files of a folder changed, as far as any record tells."""
    folder = Path(entry.fs_path)
    if not (folder.is_dir() and entry.hash_info.isdir):
        return []
    if _is_code(folder) and (provenance := pipeline.provenance(stage)):
        # "model/savipp_model/nn" holds the modules "savipp_model/nn/...".
        source_root = pipeline.root / folder.relative_to(pipeline.root).parts[0]
        loaded = {source_root / file: digest for file, digest in provenance.code.items()}
        return [
            file
            for file, digest in loaded.items()
            if file.is_relative_to(folder)
            and not (file.is_file() and file_digest(file).startswith(digest))
        ]
    recorded, now = pipeline.recorded_listing(entry), pipeline.listing(folder)
    return (
        [folder / name for name in recorded | now if recorded.get(name) != now.get(name)]
        if recorded
        else []
    )

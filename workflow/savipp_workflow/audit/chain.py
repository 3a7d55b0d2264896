"""A verdict for each stage of a study."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from savipp_core.errors import SavippError, some_of
from savipp_core.manifest import DATA_PATH
from savipp_core.params import Record
from savipp_evaluation.tables.causes import RECORDS
from savipp_workflow import pipeline_file
from savipp_workflow.audit import meaning
from savipp_workflow.audit.gaps import Gap, gaps_of
from savipp_workflow.audit.imported import Imported, imported_run
from savipp_workflow.audit.lock import Locked, Pipeline
from savipp_workflow.plan.places import RUNS
from savipp_workflow.plan.stage import Stage
from savipp_workflow.provenance import installed_version


class StageVerdict(Record, frozen=True):
    stage: str
    verdict: Literal["ok", "absent", "broken"]
    commit: str | None = None
    problems: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()  # its outputs, and the user's files that it read, if not here


class Audit(Record, frozen=True):
    study: str
    passed: bool  # nothing is broken
    complete: bool  # and nothing is absent
    stages: tuple[StageVerdict, ...]
    not_checked: tuple[Gap, ...]
    imported: tuple[Imported, ...]  # runs that have no stage
    libraries: tuple[str, ...]  # those that have changed since a stage ran, which breaks nothing

    def describe(self) -> str:
        lines = []
        for stage in self.stages:
            commit = f"  ({stage.commit})" if stage.commit else ""
            lines.append(f"{stage.verdict.upper():7} {stage.stage}{commit}")
            lines += [f"          {problem}" for problem in stage.problems]
        for each in self.imported:
            lines += [f"TRUSTED {each.run}", *(f"          {line}" for line in each.describe())]
        lines += [f"Note: {change}" for change in self.libraries]
        lines += [gap.describe() for gap in self.not_checked]
        if not self.passed:
            ending = f"FAILED at {some_of(s.stage for s in self.stages if s.problems)}"
        elif self.complete:
            ending = "Passed: every stage matches its record"
        else:
            ending = "Passed, but for what was not checked: all that is here matches its record"
        return "\n".join([*lines, ending])


def audit_study(pipeline: Pipeline) -> Audit:
    verdicts = [_plan_verdict(pipeline), *(_verdict(pipeline, s) for s in pipeline.plan.stages)]
    kinds = {verdict.verdict for verdict in verdicts}
    imported = (imported_run(pipeline.plan, r) for r in pipeline.results.planned if r.imported)
    return Audit(
        study=pipeline.plan.name,
        passed="broken" not in kinds,
        complete=kinds == {"ok"},
        stages=tuple(verdicts),
        not_checked=tuple(gaps_of(pipeline, [name for each in verdicts for name in each.absent])),
        imported=tuple(filter(None, imported)),
        libraries=tuple(_changed_libraries(pipeline)),
    )


def _plan_verdict(pipeline: Pipeline) -> StageVerdict:
    try:
        pipeline_file.check_in_step(pipeline.plan)
    except SavippError as error:
        return StageVerdict(
            stage=pipeline_file.PLAN_STAGE, verdict="broken", problems=(str(error),)
        )
    return StageVerdict(stage=pipeline_file.PLAN_STAGE, verdict="ok")


def _verdict(pipeline: Pipeline, stage: Stage) -> StageVerdict:
    absent = [path for path in pipeline.outputs(stage) if not pipeline.is_here(path)]
    provenance, plan = pipeline.plan.provenance(stage), pipeline.plan
    read = provenance.read if provenance else {}
    absent += [name for name in read if plan.digest_here(name) is None]
    if locked := pipeline.locked.get(stage.name):
        problems = [
            *_other_identity(pipeline, stage, locked),
            *_altered_files(pipeline, stage, locked),
            *meaning.problems(pipeline, stage),
        ]
    else:
        problems = ["it has not been run: dvc.lock has no record of it"]
    return StageVerdict(
        stage=stage.name,
        verdict="broken" if problems else "absent" if absent else "ok",
        commit=provenance.revision if provenance else None,
        problems=tuple(dict.fromkeys(map(pipeline.short, problems))),
        absent=tuple(absent),
    )


def _other_identity(pipeline: Pipeline, stage: Stage, locked: Locked) -> Iterator[str]:
    plan = pipeline.plan
    command = stage.fill(" ".join(pipeline_file.command_of(plan, stage)))
    if command.split() != locked.command.split():
        yield "its command differs from the one that ran"
    now, changes = plan.identity(stage), []
    # The stage's own record holds even if `dvc commit` has rewritten the lock.
    if (was := pipeline.plan.provenance(stage)) and was.stage:
        for name in was.settings | now.settings:
            if (old := was.settings.get(name)) != (new := now.settings.get(name)):
                changes.append(f"{name} was {old} and is now {new}")
        if edited := [m for m in was.code | now.code if was.code.get(m) != now.code.get(m)]:
            changes.append(f"code altered: {some_of(edited)}")
        if altered := [name for name in was.read if was.read[name] != now.read[name]]:
            changes.append(f"input altered: {some_of(altered)}")
        if DATA_PATH in altered and stage.command == "prepare" and not stage.bucket:
            changes.append(
                f"if your copy only has more files, `--rerun {stage.name}` checks the rest"
            )
    recorded = locked.keys.get(stage.fill(pipeline_file.identity_file(plan, stage)), {})
    # A clone has no record of a report that holds frames, until it pulls.
    claimed = {*recorded.get("identity", [None]), *([was.identity] if was else [])}
    if not changes and claimed != {now.digest}:
        changes.append("its settings or code, or an earlier stage's, differ from those recorded")
    yield from changes


def _altered_files(pipeline: Pipeline, stage: Stage, locked: Locked) -> Iterator[str]:
    for path in pipeline.inputs(stage):
        recorded, file = locked.inputs.get(path), pipeline.root / path
        # This needs no files, so it holds in a clone too.
        if pipeline.made.get(path, recorded) != recorded:
            yield f"it read another {path} than the one that dvc.lock says was made"
        # The runs' folder may also hold runs that the study no longer has. Each is checked apart.
        is_whole = all(map(pipeline.is_here, [path, *pipeline.parts_of(path)]))
        if is_whole and not path.endswith(f"/{RUNS}") and pipeline.hash_now(file) != recorded:
            yield f"input altered: {path}"
    if stage.follows:
        path, key = stage.fill(stage.follows[0]), stage.follows[1]
        followed = locked.keys.get(path, {}).get(key)
        if pipeline.is_here(path) and _value_in(pipeline.root / path, key) != followed:
            yield f"it followed another {key} than the one in {path}"
    for path in pipeline.outputs(stage):
        recorded, file = locked.outputs.get(path), pipeline.root / path
        if file.exists() and pipeline.hash_now(file) != recorded:
            yield f"output altered: {path}"
        copy = _copy_in_git(pipeline, path) if stage.command == "evaluate" else None
        if copy and hashlib.md5(copy).hexdigest() != recorded:
            yield f"{RECORDS} has another {path} than the one that dvc.lock says was made"


def _value_in(file: Path, key: str) -> object:
    try:
        return json.loads(file.read_bytes())[key]
    except (ValueError, LookupError, TypeError):
        return None


def _copy_in_git(pipeline: Pipeline, path: str) -> bytes | None:
    try:
        return pipeline.results.recorded.get(path.removeprefix(f"{pipeline.plan.places.results}/"))
    except SavippError:
        return None  # the check of the tables reports it


def _changed_libraries(pipeline: Pipeline) -> Iterator[str]:
    stages: dict[tuple[str, str], list[str]] = {}
    for stage in pipeline.plan.stages:
        provenance = pipeline.plan.provenance(stage)
        for package in provenance.packages.items() if provenance else ():
            stages.setdefault(package, []).append(stage.name)
    for (name, version), users in stages.items():
        if (now := installed_version(name)) != version:
            here = f"is now {now}" if now else "is not installed"
            yield f"{name} was {version} for {some_of(users, 2)}, and {here}"

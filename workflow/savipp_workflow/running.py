"""What happens around a command that runs as a stage: it records what it really read and ran."""

import os
import re
import sys
import tempfile
from pathlib import Path
from typing import IO

from savipp_core import file_reads, outputs, params, storage
from savipp_core.code_identity import Code, Sources
from savipp_core.contents import stamps
from savipp_core.errors import SavippError
from savipp_core.machine import end_with_parent
from savipp_core.manifest import DATA_PATH
from savipp_workflow import pipeline_file, stale_work
from savipp_workflow.plan.code import ENTRIES
from savipp_workflow.plan.stage import Identity, Stage
from savipp_workflow.plan.study import Plan
from savipp_workflow.provenance import Recorder, read_provenance
from savipp_workflow.work import Work
from savipp_workflow.workspace import Workspace

_EDITED = "edited while the stage ran"  # in place of a digest, so that no file ever matches


def begin_stage(address: str) -> Recorder | None:
    """`address` is STUDY:STAGE. From here on, no edit to the params reaches it."""
    workspace, (study, _, name) = Workspace.around_here(), address.partition(":")
    end_with_parent()
    if name == pipeline_file.PLAN_STAGE:
        return None
    params.hold(workspace.study(study)[1])
    log = tempfile.NamedTemporaryFile(prefix="savipp-reads-")  # noqa: SIM115
    os.environ[file_reads.LOG_VARIABLE] = log.name
    plan = Plan(workspace, study)
    pipeline_file.check_in_step(plan)
    return _StageRecorder(plan, plan.stage(name), log)


def begin_by_hand(command: str, provenance: Path) -> Recorder:
    """With no plan to say which model or source is used, all of them are recorded."""
    outputs.check_replaceable([provenance], read_provenance)
    code = Code((ENTRIES[command],) if command in ENTRIES else ())
    # The record may be committed, so it names no folder of this machine.
    words = (re.sub(r"(^|=)/.*/(?=[^/])", r"\1.../", word) for word in sys.argv[1:])
    return Recorder(provenance, code=Sources().digests(code), command=("savipp", *words))


class _StageRecorder(Recorder):
    def __init__(self, plan: Plan, stage: Stage, log: IO[bytes]) -> None:
        super().__init__(plan.file(stage, stage.provenance), stage=stage.name)
        self._plan, self._stage, self._log = plan, stage, log
        records = map(plan.provenance, stage.redone_with)
        self._earlier = [record.identity if record else None for record in records]
        self._own_code = {str(path) for code in stage.user_code for path in code.files().values()}
        self._stamps = {path: stamps(path) for path in self._own_code}
        if stage.reuses and stage.user_code:
            # Every host of a job comes here, and only the first may find the record out of date.
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with outputs.held(self._path.with_name(".lock"), wait=True):
                self._set_stale_work_aside(stage.fill(stage.reuses))
        self._declared = {plan.location(name): name for name in stage.reads}
        for path, name in self._declared.items():
            if plan.workspace.root.resolve().is_relative_to(Path(path).resolve()):
                raise SavippError(f"{name} holds this whole workspace. Name a folder inside it.")
            self._stamps[path] = stamps(path)
            if not self._stamps[path] and stage.command != "tables":  # which says what to import
                raise SavippError(f"There are no files at {path}, which {stage.name} is to read")

    def finish(self, work: Work) -> None:
        plan, stage = self._plan, self._stage
        read = self._read()
        identity = Identity(stage.settings, plan.code_of(stage, read), read, self._earlier)
        self._described |= {"settings": identity.settings, "code": identity.code, "read": read}
        self._described["identity"] = identity.digest
        super().finish(work._replace(user_code={}))
        # DVC reads this file next, and so its lock gets what ran.
        pipeline_file.write_identity(plan, stage, identity)

    def _set_stale_work_aside(self, folder: str) -> None:
        plan, stage = self._plan, self._stage
        if not (recorded := plan.provenance(stage)):
            return
        paths = {name: plan.location(name) for name in recorded.read if name != DATA_PATH}
        self._stamps |= {path: stamps(path) for path in paths.values()}  # reused work has read them
        now = {name: digest for name in paths if (digest := plan.digest_here(name))}
        if not now.items() <= recorded.read.items():
            stale_work.set_aside(folder)
            if stage.bucket:
                stale_work.set_aside(storage.place_in(stage.bucket, folder))
            # If this run is interrupted, the next one must resume it.
            begun = recorded.model_copy(update={"read": now, "identity": None})
            outputs.write_files({self._path: begun.model_dump_json().encode()})

    def _read(self) -> dict[str, str]:
        plan, stage, read = self._plan, self._stage, {}
        covered = [plan.file(stage, path) for path in stage.inputs]
        covered += [plan.workspace.root / plan.places.out] if stage.command == "train" else []
        covered += [form for path in map(Path, self._declared) for form in (path, path.resolve())]
        logged = file_reads.logged_in(Path(self._log.name)) if stage.user_code else {}
        for path, before in sorted((logged | self._stamps).items()):
            if path not in self._declared and any(map(Path(path).is_relative_to, covered)):
                continue
            digest = file_reads.digest_of(path)  # before the stamps, which then vouch for it
            name = self._declared.get(path) or file_reads.name_of(path, plan.workspace.root)
            if digest and stamps(path) != before:
                read[name] = _EDITED
            elif digest and path not in self._own_code:
                read[name] = digest
        return read

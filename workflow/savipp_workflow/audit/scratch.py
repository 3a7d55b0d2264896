"""A folder in which a stage runs with only its inputs, and so can resume and reuse nothing."""

import shlex
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

from savipp_core.errors import SavippError
from savipp_core.manifest import DATA_PATH
from savipp_workflow import frozen
from savipp_workflow.audit.gaps import remedy_for
from savipp_workflow.audit.lock import Pipeline
from savipp_workflow.plan.places import RUNS
from savipp_workflow.plan.stage import Stage
from savipp_workflow.provenance import Provenance, read_provenance

_STANDARD_ERROR = 2  # so that a stage's output does not mix with our answer
_REMADE = ("simulate", "prepare")  # the stages that are run too, if their outputs are not here


class Scratch:
    def __init__(self, pipeline: Pipeline, folder: Path) -> None:
        self.pipeline, self.folder = pipeline, folder
        places = pipeline.plan.places
        sections = dict(places.params.sections)
        if places.params.data_path:
            sections["data"] = sections["data"] | {"path": pipeline.plan.location(DATA_PATH)}
        (params := folder / places.params_file).parent.mkdir(parents=True, exist_ok=True)
        YAML().dump(sections, params)

    def stages_for(self, stage: Stage) -> list[Stage]:
        """Returns those that make its missing datasets, and then itself. The rest is linked in."""
        if stage.command == "prepare" and stage.bucket:
            raise SavippError(f"{stage.name} writes to a bucket, so it cannot be run again apart")
        pipeline, first = self.pipeline, []
        self._link_users_files(stage)
        for path in self._inputs(stage):
            parts = pipeline.parts_of(path)
            missing = [part for part in parts if not pipeline.is_here(part)]
            for part in missing:
                if pipeline.makers[part].command not in _REMADE:
                    raise self._lacking(part)
                first += self.stages_for(pipeline.makers[part])
            for part in set(parts).difference(missing) if missing else [path]:
                self._link(part)
        return list(dict.fromkeys([*first, stage]))

    def run(self, stage: Stage) -> Provenance:
        record = self.folder / f"{stage.name}.json"
        command = [sys.executable, "-P", "-m", "savipp", "--provenance", record.name]
        command += shlex.split(stage.fill(" ".join(stage.arguments)))
        if stage.command == "train":  # or it would find the run finished there
            command.append("--set=runtime.bucket=null")
        environment = frozen.environment(self.pipeline.plan.workspace.packages())
        done = subprocess.run(command, cwd=self.folder, env=environment, stdout=_STANDARD_ERROR)
        if done.returncode:
            raise SavippError(f"{stage.name} failed when it was run again")
        return read_provenance(record)

    def _inputs(self, stage: Stage) -> list[str]:
        pipeline, places = self.pipeline, self.pipeline.plan.places
        paths = pipeline.inputs(stage)
        if stage.command in ("tables", "report"):
            paths.append(f"{places.results}/data")
        if stage.command == "report":
            paths += [f"{places.out}/{RUNS}", *pipeline.plan.stage("tables").reads]
        for earlier in stage.redone_with if stage.command == "evaluate" else ():
            paths += [path for path in pipeline.outputs(earlier) if path.startswith(places.out)]
        return paths

    def _link_users_files(self, stage: Stage) -> None:
        plan, root = self.pipeline.plan, self.pipeline.root
        names = dict.fromkeys([*stage.reads, *plan.identity(stage).read])
        if absent := [name for name in names if not plan.digest_here(name)]:
            raise self._lacking(absent[0])
        files = [Path(plan.location(name)) for name in names if name != DATA_PATH]
        files += [file for code in stage.user_code for file in code.files().values()]
        for file in files:
            if file.is_relative_to(root) and ".." not in file.parts:
                self._link(str(file.relative_to(root)))

    def _link(self, path: str) -> None:
        if not (link := self.folder / path).exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(self.pipeline.root / path)

    def _lacking(self, name: str) -> SavippError:
        return SavippError(f"The stage needs {name}. {remedy_for(self.pipeline, name)}")

"""A study's plan. Its dvc.yaml, its tables and its audit all follow from this."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from savipp_core import file_reads, storage
from savipp_core.code_identity import Sources
from savipp_core.errors import SavippError, some_of
from savipp_core.manifest import DATA_PATH
from savipp_core.params import read_params
from savipp_evaluation.scoring.scores import PAPER_MODELS
from savipp_evaluation.tables.causes import RECORDS
from savipp_model.runs.identity import code_using
from savipp_workflow.plan.code import ENTRIES
from savipp_workflow.plan.data_stages import DataStages
from savipp_workflow.plan.datasets import datasets_of
from savipp_workflow.plan.names import plain
from savipp_workflow.plan.places import HEADLINE, IMPORTED, RECIPE, RUNS, Places
from savipp_workflow.plan.report_stage import featured_run, report_stage
from savipp_workflow.plan.run_stages import evaluate_stage, train_stage
from savipp_workflow.plan.stage import Identity, Output, Stage
from savipp_workflow.plan.sweeps import PlannedRun
from savipp_workflow.provenance import Provenance
from savipp_workflow.results import Results
from savipp_workflow.workspace import Workspace


class Plan:
    def __init__(
        self, workspace: Workspace, study: str | None = None, remember: bool = True
    ) -> None:
        """Without `remember`, the code and the user's files are read again, as in an audit."""
        self.workspace, self.sources = workspace, Sources(workspace.packages(), remember)
        self._remember, self.digest_here = remember, functools.cache(self._digest_here)
        self.name, self.params_file = workspace.study(study)
        relative = self.params_file.relative_to(workspace.root).as_posix()
        params = read_params(self.params_file)
        self.places = Places(plain(self.name, "The study"), relative, params, workspace.root)
        self.results = Results(workspace.root / self.places.results, params, workspace.root)
        self._datasets = datasets_of(self.places.params)
        self.runs = self.results.own_runs
        if not self.runs:
            raise SavippError(f"{relative} asks for no run. List some rows under sweeps.")
        self.featured = featured_run(self.runs, self.places.study.featured)
        earlier = list({stage.name: stage for stage in self._run_stages()}.values())
        tables = self._tables(earlier)
        self.stages = [*earlier, tables]
        if run := self.featured:
            self.stages += [report_stage(run, self.runs, self.scored_on(run), self.places, tables)]

    def stage(self, name: str) -> Stage:
        for stage in self.stages:
            if stage.name == name:
                return stage
        raise SavippError(
            f"The {self.name} study has no stage '{name}'. `savipp audit` lists them."
        )

    def file(self, stage: Stage, template: str) -> Path:
        return self.workspace.root / stage.fill(template)

    def provenance(self, stage: Stage) -> Provenance | None:
        """Returns what the stage recorded when it last ran."""
        name = self.file(stage, stage.provenance).relative_to(self.results.folder)
        try:
            return self.results.provenance(name.as_posix())
        except SavippError:
            return None  # DVC and the audit both see that this output is altered

    def identity(self, stage: Stage) -> Identity:
        """Returns what the stage would record if it ran now, and read the files that it did.

        A file that is not here, as in a fresh clone, is taken to be the one that was read.
        """
        recorded = self.provenance(stage) if stage.user_code or stage.reads else None
        read = {
            name: self.digest_here(name) or digest
            for name, digest in (recorded.read if recorded else {}).items()
        }
        earlier = [self.identity(each).digest for each in stage.redone_with]
        return Identity(stage.settings, self.code_of(stage, read), read, [*earlier])

    def code_of(self, stage: Stage, read: Iterable[str]) -> dict[str, str]:
        helpers = [Path(self.location(name)) for name in read if name.endswith(".py")]
        here = [path for path in helpers if path.is_file()]
        return self.sources.digests_with(stage.code, stage.user_code, here)

    def location(self, name: str) -> str:
        """Returns where a file that a stage has read lies on this machine."""
        if name == DATA_PATH:
            name = self.places.params.section("data")["path"]
        return (
            name if storage.is_remote(name) else str(self.workspace.root / Path(name).expanduser())
        )

    def _digest_here(self, name: str) -> str | None:
        """Returns the digest of a file that a stage has read, or None if it is not here."""
        path = self.location(name)
        try:
            return file_reads.digest_of(path, self._remember)
        except OSError:
            if self._remember or not storage.is_remote(path):
                raise
            return None  # a reviewer may have no access to the authors' bucket

    def data_of(self, run: PlannedRun) -> DataStages:
        name = run.data or (next(iter(self._datasets)) if len(self._datasets) == 1 else "")
        if name not in self._datasets:
            choice = f"one of {some_of(self._datasets)}" if any(self._datasets) else "left out"
            raise SavippError(f"In the sweep of {run.name}, data must be {choice}")
        return DataStages(self.places, self._datasets[name].varied(run.swept))

    def scored_on(self, run: PlannedRun) -> DataStages:
        """Its last split is the one. With `evaluate.size`, that split is prepared again alone."""
        data = self.data_of(run).data
        if size := run.evaluation.size:
            data = replace(
                data.varied({**data.swept, "prepare.size": size}),
                splits=data.splits[-1:],
                is_part=True,
            )
        return DataStages(self.places, data)

    @property
    def headline_tables(self) -> list[str]:
        """Whether real data has masks is not known beforehand, so a table may come out empty."""
        sources = {self.data_of(run).data.source for run in self.runs if run.in_windows}
        wanted = {
            "tracking": sources - {"movi"},
            "segmentation": sources,
            "videos": any(run.evaluation.protocol != "windows" for run in self.runs),
            "forecast": any(run.forecasts for run in self.runs),
            "claims": any(
                run.training and run.training.name in PAPER_MODELS
                for run in self.runs
                if run.in_windows
            ),
        }
        return [name for name, is_wanted in wanted.items() if is_wanted]

    def _run_stages(self) -> Iterator[Stage]:
        data = {run.name: self.data_of(run) for run in self.runs}
        scored = {run.name: self.scored_on(run) for run in self.runs}
        used = [*(data[run.name] for run in self.runs if run.training), *scored.values()]
        shared = {each.shards: each for each in used}
        stages = {shards: each.stages() for shards, each in shared.items()}
        yield from (stage for each in stages.values() for stage in each)
        for run in self.runs:
            training, first, last = None, data[run.name], scored[run.name]
            if run.training:
                yield (training := train_stage(self.places, run, first, stages[first.shards][-1]))
            yield evaluate_stage(self.places, run, last, stages[last.shards][-1], training)

    def _tables(self, earlier: Sequence[Stage]) -> Stage:
        results, tables = self.places.results, self.headline_tables
        names = [f"{table}.{suffix}" for table in tables for suffix in ("csv", "md", "tex")]
        names += ["details", "metrics.json", RECORDS, RECIPE]
        return Stage(
            "tables",
            "",
            arguments=(
                f"tables {results} {self.places.params_flag} --replace",
                " ".join(f"--always {table}" for table in tables),
            ),
            inputs=(f"{results}/{RUNS}",),
            outputs=(
                *(Output(f"{results}/{name}", in_git=True) for name in names),
                Output(f"{results}/{HEADLINE}", in_git=True, is_metrics=True),
            ),
            provenance=f"{results}/tables.provenance.json",
            code=code_using(ENTRIES["tables"], []),
            settings={
                "runs": [run.name for run in self.results.planned],
                "study.featured": self.featured and self.featured.name,
            },
            redone_with=tuple(earlier),
            reads=(f"{results}/{IMPORTED}",) * any(run.imported for run in self.results.planned),
        )

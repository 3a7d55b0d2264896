"""A study's results folder: its runs' scores and provenance, and git's copy of them."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

from savipp_core.errors import SavippError, some_of
from savipp_core.params import Params, read_params, record_text
from savipp_evaluation.scoring.scores import SCORES, Protocol, Scores, Variant, parse_scores
from savipp_evaluation.tables.causes import RECORDS
from savipp_evaluation.tables.study import Run, Study, told_apart
from savipp_workflow.plan.names import as_text
from savipp_workflow.plan.places import HEADLINE, IMPORTED, RECIPE, RUNS
from savipp_workflow.plan.report_stage import compared_runs, featured_run
from savipp_workflow.plan.sweeps import SHORT_KEYS, PlannedRun, planned_runs
from savipp_workflow.provenance import Provenance
from savipp_workflow.records import Records
from savipp_workflow.workspace import StudyParams, Workspace

_PROVENANCE = ".provenance.json"
SCORES_PROVENANCE = f"evaluate{_PROVENANCE}"
_COMPARED_SCORES = ("com", "box_miou", "mask_iou", "miou", "miou_at_1", "miou_at_10")
_COMPARED_SETTINGS = ("steps", "learning_rate")


class Results(Records):
    """The runs of a study, whether its params plan them or they were made by hand."""

    def __init__(self, folder: Path, params: Params, root: Path | None = None) -> None:
        super().__init__(folder)
        self.params, self._about = params, params.load(StudyParams, "study")
        self.planned = planned_runs(params, root)
        self.own_runs = [run for run in self.planned if not run.imported]
        self._imported = {run.name: run for run in self.planned if run.imported}

    def path(self, name: str) -> Path:
        """Returns where a file lies. Those of an imported run are apart, since git keeps them."""
        parts = name.split("/")
        is_imported = parts[0] == RUNS and parts[1] in self._imported
        return self.folder.joinpath(IMPORTED, *parts[1:]) if is_imported else self.folder / name

    def scores(self, run: str) -> Scores:
        name = f"{RUNS}/{run}/{SCORES}"
        scores = parse_scores(self.read(name) or b"", str(self.path(name)))
        if not (planned := self._imported.get(run)):
            return scores
        label = f"{self.params.row(planned.row).name or planned.row} (imported)"
        variant = scores.variant.model_copy(update={"row": planned.row, "data": planned.data})
        return scores.model_copy(update={"model": label, "variant": variant})

    def misfit(self, run: PlannedRun, scores: Scores) -> str | None:
        """Says how scores from elsewhere depart from the data or the protocol of an imported run.

        They need only fit one run of the study's own, as the others may be stale or not yet made.
        """
        peers = [peer.name for peer in self.own_runs if run.is_scored_like(peer)]
        if not (made := [name for name in peers if self.read(f"{RUNS}/{name}/{SCORES}")]):
            return f"none of {some_of(peers)}, which they are checked against, has been run"
        problems = [_departure(scores, self.scores(name), name) for name in made]
        return problems[0] if all(problems) else None

    @cached_property
    def study(self) -> Study:
        """Returns the runs that the sweeps call for, in their order.

        With no sweeps, all that are there.
        """
        found = [Path(name).parent.name for name in self._names(f"{RUNS}/*/{SCORES}")]
        if self.planned:
            runs = list(self._planned_runs(found))
        elif found:
            runs = told_apart([self._run(name) for name in found])
        else:
            raise SavippError(f"{self.folder / RUNS} holds no */{SCORES}")
        return Study(self.folder.name, self._about.title, runs, bool(self.planned))

    def stages(self) -> dict[str, Provenance]:
        """Returns the provenance of all that the tables rest on, by file."""
        folders = [f"{RUNS}/{run.folder.name}" for run in self.study.runs]
        folders += [f"{RUNS}/{run.training_name}" for run in self.planned]
        names = [n for f in dict.fromkeys(["data", *folders]) for n in self._provenance_in(f)]
        return {name: record for name in names if (record := self.provenance(name))}

    def summaries(self) -> dict[str, str]:
        """Returns the files that go into git beside a planned study's tables."""
        if not self.planned:
            return {}
        names = [f"{RUNS}/{run.folder.name}/{SCORES}" for run in self.study.runs]
        lines = [
            f"{json.dumps(name)}: {record_text(json.loads(self.read(name) or '')).decode().strip()}"
            for name in (*self._names("data/*.json"), *names, *self.stages())
        ]
        headline, recipe = {}, {}
        if (run := featured_run(self.own_runs, self._about.featured)) and run.training:
            scores = self.study.runs[self.planned.index(run)].scores.headline
            headline = {
                k: round(v, 2) for k in _COMPARED_SCORES if (v := scores.get(k)) is not None
            }
            recipe = run.training.train.model_dump(include=set(_COMPARED_SETTINGS))
        return {
            RECORDS: "{\n" + ",\n".join(dict.fromkeys(lines)) + "\n}\n",
            HEADLINE: json.dumps({self.folder.name: headline}) + "\n",
            RECIPE: json.dumps({self.folder.name: recipe}) + "\n",
        }

    def compared(self) -> list[str]:
        """Returns the runs that Figure 5 shows beside the featured one."""
        if not self.planned:
            return list(self._about.compared or ())
        return [run.name for run in compared_runs(self.own_runs, self._about)]

    def _names(self, pattern: str) -> list[str]:
        """Returns the folder's own files, or where it has none of the kind, as in a clone, the
        record's."""
        here = [path.relative_to(self.folder).as_posix() for path in self.folder.glob(pattern)]
        if here and not self.planned:
            return sorted(here)
        return sorted({*here, *(name for name in self.recorded if Path(name).match(pattern))})

    def _provenance_in(self, folder: str) -> list[str]:
        if folder == "data":
            return self._names(f"data/*{_PROVENANCE}")
        return [f"{folder}/{stage}{_PROVENANCE}" for stage in ("train", "evaluate")]

    def _run(self, name: str, planned: PlannedRun | None = None) -> Run:
        trained = planned.training_name if planned else name
        files = f"{RUNS}/{trained}/train{_PROVENANCE}", f"{RUNS}/{name}/{SCORES_PROVENANCE}"
        records = [record for file in files if (record := self.provenance(file))]
        return Run(
            self.folder / RUNS / name,
            Run.brief(self.scores(name)),
            partial(self.scores, name),
            swept=self._labels(planned, records) if planned else {},
            asked=planned.evaluation.asked() if planned else "",
            revisions=tuple(record.revision for record in records),
            imported=name in self._imported,
        )

    def _planned_runs(self, found: Sequence[str]) -> Iterator[Run]:
        planned = {run.name for run in self.planned}
        unplanned = [name for name in found if name not in planned]
        missing = []
        for run in self.planned:
            if run.imported:
                yield self._imported_run(run)
                continue
            # Runs that were made by hand may be in folders of any name.
            options = [run.name] if run.name in found else unplanned
            fitting = [name for name in options if self.scores(name).variant == run.variant]
            if len(fitting) == 1 and (run.name in found or not _columns([run])):
                yield self._run(fitting[0], run)
            else:
                missing.append(_describe(run.variant, run))
        if missing:
            raise SavippError(
                f"No scores in {self.folder / RUNS} for {some_of(missing)}. "
                "No mean leaves a seed out."
            )

    def _imported_run(self, run: PlannedRun) -> Run:
        files = (self.path(f"{RUNS}/{run.name}/{name}") for name in (SCORES, SCORES_PROVENANCE))
        if not all(map(Path.is_file, files)):
            raise SavippError(
                f"{run.name} has no scores. Run `savipp import DIR {run.row} {self.folder.name}`."
            )
        if problem := self.misfit(run, self.scores(run.name)):
            raise SavippError(f"The scores imported as {run.name} do not fit the study: {problem}")
        return self._run(run.name, run)

    def _labels(self, run: PlannedRun, records: Sequence[Provenance]) -> dict[str, str]:
        """Returns its value of each setting that any sweep varies."""
        settings, labels = run.settings(), {}
        for name in self._swept:
            for record in records:
                if record.settings.get(name, settings.get(name)) != settings.get(name):
                    raise SavippError(f"{run.name} was made with another {name}. Run `dvc repro`.")
            value = settings.get(name, run.swept.get(name))
            is_unset = value is None and name not in run.swept
            labels[name] = "" if is_unset else as_text(value)
        return labels

    @cached_property
    def _swept(self) -> list[str]:
        return _columns(self.planned)


def open_results(folder: Path, params: Path | None) -> Results:
    """With no params file, a study's own folder, results/STUDY, takes that study's."""
    root = folder.absolute().parent.parent
    if params is None and (root / ".dvc").is_dir() and folder.absolute().parent.name == "results":
        params = Workspace(root).studies().get(folder.name)
    return Results(folder, read_params(params), root if (root / ".dvc").is_dir() else None)


def _departure(scores: Scores, ours: Scores, name: str) -> str | None:
    if scores.protocol is None or ours.protocol is None:
        return "scores of an old format do not record their protocol"
    if scores.protocol != ours.protocol:
        return (
            f"they are of {_in_full(scores.protocol)}, and {name} is of {_in_full(ours.protocol)}"
        )
    return f"they are of other data than {name}" if scores.data_digest != ours.data_digest else None


def _in_full(protocol: Protocol) -> str:
    return protocol.describe() + ", played backwards" * (protocol.whole == "backwards")


def _columns(runs: Sequence[PlannedRun]) -> list[str]:
    """Returns the swept settings that the tables have no column of their own for."""
    names = (name for run in runs for name in run.swept if name not in SHORT_KEYS.values())
    return list(dict.fromkeys(names))


def _describe(variant: Variant, run: PlannedRun) -> str:
    details = variant.model_dump(exclude={"row"}, exclude_defaults=True) | {"seed": variant.seed}
    details |= {name: run.swept[name] for name in _columns([run])}
    return f"{variant.row} ({', '.join(f'{name} {value}' for name, value in details.items())})"

"""Which runs a study is made of."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from savipp_core.errors import SavippError, some_of
from savipp_core.params import Record, load_section, read_section, validate
from savipp_evaluation.records.provenance import Provenance, read_provenance
from savipp_evaluation.records.scores import SCORES, Scores, Variant, read_scores

RUNS = "runs"


class StudyParams(Record, frozen=True):
    name: str = "study"
    title: str = "Results"
    # The pipeline file passes these to the report.
    featured: str | None = None
    featured_data: str | None = None


class Sweep(Record, frozen=True):
    """Every combination of these is a run."""

    rows: tuple[str, ...]
    data: tuple[str, ...] = ("",)
    noise_cm: tuple[float, ...] = (0,)
    points_percent: tuple[float, ...] = (100,)
    class_order: tuple[str, ...] = ("original",)
    seeds: tuple[int, ...] = (0,)

    def variants(self) -> Iterator[Variant]:
        for values in itertools.product(*self.model_dump().values()):
            yield Variant(**dict(zip(Variant.model_fields, values, strict=True)))


@dataclass(frozen=True)
class Run:
    folder: Path
    scores: Scores  # without the figures for each video, which are most of a large study

    @staticmethod
    def read(folder: Path) -> "Run":
        scores = read_scores(folder / SCORES)
        if scores.tracking:
            brief = scores.tracking.model_copy(update={"sums_by_video": {}, "counts_by_video": {}})
            scores = scores.model_copy(update={"tracking": brief})
        return Run(folder, scores)

    def by_video(self, metric: str) -> tuple[list[float], list[int]]:
        """Each video's sum of a metric over its objects, and the number of those."""
        tracking = read_scores(self.folder / SCORES).tracking
        assert tracking is not None
        return tracking.sums_by_video[metric], tracking.counts_by_video[metric]

    @property
    def provenance(self) -> list[Provenance]:
        return [read_provenance(path) for path in sorted(self.folder.glob("*.provenance.json"))]


@dataclass(frozen=True)
class Study:
    params: StudyParams
    runs: list[Run]


def load_study(results: Path, params: Path | None) -> Study:
    """The runs that the sweeps call for, in their order. With no sweeps, all that are there."""
    found: dict[Variant, Run] = {}
    for path in sorted((results / RUNS).glob(f"*/{SCORES}")):
        run = Run.read(path.parent)
        if (twin := found.setdefault(run.scores.variant, run)) is not run:
            raise SavippError(
                f"{twin.folder} and {run.folder} are the same run. Remove the stale one."
            )
    sweeps = [
        validate(Sweep, sweep, f"sweeps.{name}")
        for name, sweep in read_section(params, "sweeps").items()
    ]
    wanted = list(dict.fromkeys(v for sweep in sweeps for v in sweep.variants())) or list(found)
    if missing := [describe(variant) for variant in wanted if variant not in found]:
        raise SavippError(
            f"No scores in {results / RUNS} for {some_of(missing)}. No mean leaves a seed out."
        )
    if not wanted:
        raise SavippError(f"{results / RUNS} holds no */{SCORES}")
    return Study(load_section(StudyParams, params, "study"), [found[variant] for variant in wanted])


def describe(variant: Variant) -> str:
    details = variant.model_dump(exclude={"row"}, exclude_defaults=True) | {"seed": variant.seed}
    return f"{variant.row} ({', '.join(f'{name} {value}' for name, value in details.items())})"

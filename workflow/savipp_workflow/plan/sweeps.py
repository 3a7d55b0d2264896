"""The runs that a study's sweeps ask for."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from savipp_core.errors import SavippError
from savipp_core.hashing import json_digest
from savipp_core.params import Params, Record, dotted, validate
from savipp_core.user_code import UserCode
from savipp_evaluation.scoring.baselines import TRACKERS
from savipp_evaluation.scoring.forecasting import FORECASTERS
from savipp_evaluation.scoring.params import EvaluateParams, evaluate_params
from savipp_evaluation.scoring.scores import Variant
from savipp_model.runs.settings import RuntimeParams, Settings, load_settings
from savipp_workflow.plan.names import as_text, in_name, plain, within

# The keys whose values stand bare in a run's name, in this order, and the flags that set them.
SHORT_KEYS = {
    "protocol": "evaluate.protocol",
    "noise_cm": "train.noise_cm",
    "points_percent": "train.points_percent",
    "class_order": "train.class_order",
    "seeds": "train.seed",
}
TRAINING_SECTIONS = ("simulate", "prepare", "model", "train", "runtime")
_BASELINE_SECTIONS = ("simulate", "prepare", "evaluate")


class OwnTracker(Record, frozen=True):
    tracker: str  # MODULE:NAME
    files: tuple[str, ...] = ()  # that it reads, such as its weights


@dataclass(frozen=True)
class PlannedRun:
    row: str
    data: str
    swept: Mapping[str, Any]  # by dotted name
    params: Params  # with those
    training: Settings | None  # None for a baseline
    baseline: str | None
    evaluation: EvaluateParams
    forecasts: bool
    own: OwnTracker | None = None
    imported: bool = False  # it was scored elsewhere, and has no stage

    @property
    def name(self) -> str:
        return self._named(self.swept)

    @property
    def training_name(self) -> str:
        """Runs that differ only in how they are evaluated share their training."""
        return self._named(within(self.swept, *TRAINING_SECTIONS))

    @property
    def variant(self) -> Variant:
        variant = Variant(row=self.row, data=self.data, protocol=self.evaluation.protocol)
        return variant.trained_with(self.training.train) if self.training else variant

    @property
    def in_windows(self) -> bool:
        return not self.forecasts and self.evaluation.protocol == "windows"

    def is_scored_like(self, other: "PlannedRun") -> bool:
        """Says whether the two are to have the same data and the same protocol."""

        def scoring(run: PlannedRun) -> tuple:
            sections = map(run.params.section, ("simulate", "prepare"))
            return run.data, *sections, run.evaluation.size, run.evaluation.asked(), run.forecasts

        return scoring(self) == scoring(other)

    def user_code(self, root: Path) -> tuple[UserCode, ...]:
        own = UserCode.at(self.own.tracker, root) if self.own else None
        return tuple(filter(None, [own, self.training and self.training.user_code]))

    def training_settings(self) -> dict[str, Any]:
        if self.own:
            return dotted({"model": self.own.model_dump()})
        if self.training is None:
            return {"model.baseline": self.baseline}
        model = {"preset": self.training.preset} | dataclasses.asdict(self.training.model)
        return dotted({"model": model, "train": self.training.train.model_dump()})

    def settings(self) -> dict[str, Any]:
        """Returns all that it has, whether from a sweep, a row, a section or a preset."""
        sections = {name: self.params.section(name) for name in ("simulate", "prepare")}
        if self.training:
            sections["runtime"] = self.params.load(RuntimeParams, "runtime").model_dump()
        evaluation = {"evaluate": self.evaluation.model_dump()}
        return dotted(sections | evaluation) | self.training_settings()

    def _named(self, swept: Mapping[str, Any]) -> str:
        short = [swept[name] for name in SHORT_KEYS.values() if name in swept]
        others = [in_name(*each) for each in swept.items() if each[0] not in SHORT_KEYS.values()]
        bare = [plain(as_text(value), "The value") for value in short]
        return "-".join(filter(None, [self.row, self.data, *others, *bare]))


def planned_runs(params: Params, root: Path | None = None) -> list[PlannedRun]:
    """Returns the runs in the sweeps' order.

    A run that two sweeps ask for is made once, under its first name.
    """
    runs: dict[str, PlannedRun] = {}
    for name, sweep in params.section("sweeps").items():
        try:
            for row, data, swept in _combinations(sweep):
                run = _planned(params, row, data, swept, root)
                runs.setdefault(json_digest([run.row, run.data, run.settings()]), run)
        except SavippError as error:
            raise SavippError(f"sweeps.{name}: {error}") from None
    names = [run.name for run in runs.values()]
    if twins := [name for name in names if names.count(name) > 1]:
        raise SavippError(
            f"Two different runs would be called {twins[0]}. Give their sweeps the same keys."
        )
    own = [run for run in runs.values() if not run.imported]
    for run in runs.values():
        if run.imported and not any(map(run.is_scored_like, own)):
            raise SavippError(
                f"{run.name} is imported, so it needs a run of the study's own with the same data "
                "and protocol, to be checked against. Add box_copy to its sweep."
            )
    return list(runs.values())


def _combinations(sweep: Any) -> Iterator[tuple[str, str, dict[str, Any]]]:
    if not isinstance(sweep, dict) or "rows" not in sweep:
        raise SavippError("a sweep needs rows, such as {rows: [savipp_lite], seeds: [0, 1]}")
    axes: dict[str, list[Any]] = {}
    for key, values in sweep.items():
        name = SHORT_KEYS.get(key, str(key))
        section, _, rest = name.partition(".")
        sections = (*TRAINING_SECTIONS, "evaluate")
        if name not in ("rows", "data") and not (rest and section in sections):
            raise SavippError(
                f"unknown key '{key}'. A sweep takes rows, data, {', '.join(SHORT_KEYS)}, and the "
                f"settings of {', '.join(sections)} by dotted name, such as train.learning_rate."
            )
        if not isinstance(values, list) or name in axes:
            raise SavippError(f"give {key} once, as a list of values in brackets")
        axes[plain(name, "The key")] = values
    rows, datasets = axes.pop("rows"), axes.pop("data", [""])
    # The seed varies fastest, as it comes last in a run's name.
    order = {name: place for place, name in enumerate(SHORT_KEYS.values(), 1)}
    names = sorted(axes, key=lambda name: order.get(name, 0))
    for row, data, *values in itertools.product(rows, datasets, *(axes[name] for name in names)):
        yield plain(str(row), "The row"), str(data), dict(zip(names, values, strict=True))


def _planned(
    params: Params, row: str, data: str, swept: dict[str, Any], root: Path | None
) -> PlannedRun:
    model, baselines = params.row(row).model, TRACKERS | FORECASTERS
    imported = model == {"imported": True}
    if imported or "tracker" in model:
        own = None if imported else validate(OwnTracker, model, f"rows.{row}.model")
        swept = within(swept, *_BASELINE_SECTIONS)
        varied = params.varied(swept)
        evaluation = evaluate_params(varied, row)
        return PlannedRun(row, data, swept, varied, None, None, evaluation, False, own, imported)
    if "imported" in model:
        raise SavippError(f"rows.{row}.model must be {{imported: true}}, with no other setting")
    baseline = model.get("baseline", row if row in baselines and "preset" not in model else None)
    if baseline is None:
        varied = params.varied(swept)
        training = load_settings(varied, row, folder=root)
        forecasts = training.family.forecast is not None
    elif str(baseline) in baselines and len(model) <= 1:
        swept = within(swept, *_BASELINE_SECTIONS)  # it has no seed, and nothing to train
        varied, training, forecasts = params.varied(swept), None, baseline in FORECASTERS
    else:
        raise SavippError(
            f"rows.{row}.model must hold only a baseline, and one of {', '.join(baselines)}"
        )
    evaluation = evaluate_params(varied, row)
    return PlannedRun(row, data, swept, varied, training, baseline, evaluation, forecasts)

"""The tables of a study. Each line remembers the runs behind it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from savipp_core.errors import SavippError
from savipp_evaluation.tables.bootstrap import paired_difference
from savipp_evaluation.tables.study import Run

BOX_METRICS = ("com", "box_miou", "box_recall")
MASK_METRICS = ("miou", "fg_ari")

Line = tuple[dict[str, Any], list[Run]]


@dataclass(frozen=True)
class Table:
    name: str  # its path under the study's results, without a suffix
    title: str
    keys: tuple[str, ...]  # the columns that identify a line
    lines: list[Line]

    @property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame([cells for cells, _ in self.lines])

    @property
    def runs(self) -> list[Run]:
        return [run for _, runs in self.lines for run in runs]


def build_tables(runs: Sequence[Run]) -> list[Table]:
    """Those for which the study has runs."""
    groups = _over_seeds(runs)
    tracked = [g for g in groups if g[0].scores.tracking]
    driving = [g for g in tracked if g[0].scores.source != "movi"]
    dense = [g for g in driving if g[0].scores.variant.points_percent == 100]
    thinned = {g[0].scores.model for g in driving if g not in dense}
    sparse = [
        g for g in driving if g[0].scores.model in thinned and not g[0].scores.variant.noise_cm
    ]
    masked = [g for g in tracked if _is_clean(g) and g[0].scores.headline["fg_ari"] is not None]
    forecasts = [g for g in groups if g[0].scores.forecast]
    changes = ("model", "noise_cm", "points_percent")
    tables = [
        Table(
            "tracking",
            "Tracking",
            ("model", "noise_cm"),
            [_line(g, ("model", "noise_cm"), BOX_METRICS) for g in dense],
        ),
        Table(
            "segmentation",
            "Segmentation",
            ("model", "dataset"),
            [_line(g, ("model", "dataset"), MASK_METRICS) for g in masked],
        ),
        Table(
            "forecast",
            "Forecast mIoU",
            ("model", "class_order", "horizon"),
            list(_horizons(forecasts)),
        ),
        Table(
            "details/by_class",
            "Tracking by class",
            ("model", "noise_cm", "class"),
            list(_classes(dense)),
        ),
        Table(
            "details/sparsity",
            "Tracking with fewer LiDAR points",
            ("model", "points_percent"),
            [_line(g, ("model", "points_percent"), BOX_METRICS) for g in sparse],
        ),
        Table(
            "details/differences",
            "Difference from the clean runs, with a 95 % paired bootstrap interval over segments",
            (*changes, "metric"),
            list(_differences(driving, changes)),
        ),
        Table(
            "details/learning",
            "What training changed",
            ("model", "dataset", "metric"),
            list(_learning(groups)),
        ),
        Table(
            "details/confusion",
            "Confusion at the longest horizon: each true class's pixels, by predicted class",
            ("model", "class_order", "true_class"),
            list(_confusions(forecasts)),
        ),
    ]
    for table in (table for table in tables if table.lines):
        if (twins := table.frame.duplicated(list(table.keys))).any():
            model = table.frame["model"][twins].iloc[0]
            raise SavippError(
                f"Two lines of {table.name} are both '{model}'. Give the rows different names."
            )
    return [table for table in tables if table.lines]


def _over_seeds(runs: Sequence[Run]) -> list[list[Run]]:
    groups = defaultdict(list)
    digests: dict[str, str] = {}
    for run in runs:
        groups[run.scores.variant.model_copy(update={"seed": 0})].append(run)
        if (
            digests.setdefault(run.scores.variant.data, run.scores.data_digest)
            != run.scores.data_digest
        ):
            raise SavippError(f"{run.folder} was scored on other data than the runs beside it")
    return list(groups.values())


def _is_clean(group: list[Run]) -> bool:
    variant = group[0].scores.variant
    return (variant.noise_cm, variant.points_percent, variant.class_order) == (0, 100, "original")


def _labels(group: list[Run], keys: Sequence[str]) -> dict[str, Any]:
    scores = group[0].scores
    known = scores.variant.model_dump() | {"model": scores.model}
    known |= {"dataset": scores.variant.data or scores.origin}
    return {key: f"{known[key]:g}" if isinstance(known[key], float) else known[key] for key in keys}


def _aggregate(by_seed: Sequence[dict[str, Any]], metrics: Sequence[str]) -> dict[str, Any]:
    """Mean and standard error. If one seed's value is undefined, so is the mean."""
    values = pd.DataFrame(by_seed, columns=list(metrics), dtype=float)
    cells: dict[str, Any] = {"seeds": len(values)}
    for metric in metrics:
        column = values[metric]
        cells |= {metric: column.mean(skipna=False), f"{metric}_se": column.sem(skipna=False)}
    return cells


def _line(group: list[Run], keys: Sequence[str], metrics: Sequence[str]) -> Line:
    return _labels(group, keys) | _aggregate([run.scores.headline for run in group], metrics), group


def _classes(groups: list[list[Run]]) -> Iterator[Line]:
    for group in groups:
        by_seed = [run.scores.tracking.by_class for run in group if run.scores.tracking]
        for name, first in by_seed[0].items():
            labels = _labels(group, ("model", "noise_cm")) | {
                "class": name,
                "objects": int(first["objects"] or 0),
            }
            yield labels | _aggregate([classes[name] for classes in by_seed], BOX_METRICS), group


def _differences(groups: list[list[Run]], keys: Sequence[str]) -> Iterator[Line]:
    clean = {group[0].scores.model: group for group in groups if _is_clean(group)}
    for group in (g for g in groups if not _is_clean(g) and g[0].scores.model in clean):
        # Only the seeds that both sides have are compared.
        partners = {run.scores.variant.seed: run for run in clean[group[0].scores.model]}
        paired = [run for run in group if run.scores.variant.seed in partners]
        sides = paired, [partners[run.scores.variant.seed] for run in paired]
        for metric in (
            m for m in BOX_METRICS if paired and paired[0].scores.headline[m] is not None
        ):
            interval = dict(
                zip(
                    ("difference", "low", "high"),
                    paired_difference(*sides, metric),
                    strict=True,
                )
            )
            yield (
                _labels(group, keys) | {"metric": metric, "seeds": len(paired)} | interval,
                [*sides[0], *sides[1]],
            )


def _learning(groups: list[list[Run]]) -> Iterator[Line]:
    for group in filter(_is_clean, groups):
        learned = [run.scores.learning for run in group if run.scores.learning]
        if not learned or learned[0].untrained is None:
            continue
        scores = group[0].scores
        judged = MASK_METRICS if scores.source == "movi" else BOX_METRICS[:2]
        for metric in scores.headline if scores.forecast else judged:
            columns = {
                "first_loss": [each.first_loss for each in learned],
                "last_loss": [each.last_loss for each in learned],
                "untrained": [(each.untrained or {})[metric] for each in learned],
                "trained": [run.scores.headline[metric] for run in group],
            }
            labels = _labels(group, ("model", "dataset")) | {"metric": metric, "seeds": len(group)}
            means = pd.DataFrame(columns, dtype=float).mean(skipna=False)
            if means[["untrained", "trained"]].notna().any():
                yield labels | {"steps": learned[0].steps} | means.to_dict(), group


def _horizons(groups: list[list[Run]]) -> Iterator[Line]:
    for group in groups:
        by_seed = pd.DataFrame([run.scores.forecast.miou for run in group if run.scores.forecast])
        for horizon, miou in by_seed.mean().items():
            yield (
                _labels(group, ("model", "class_order")) | {"horizon": horizon, "miou": miou},
                group,
            )


def _confusions(groups: list[list[Run]]) -> Iterator[Line]:
    for group in (group for group in groups if group[0].scores.learning):
        forecasts = [run.scores.forecast for run in group if run.scores.forecast]
        counts = np.sum([each.confusion[max(each.confusion)] for each in forecasts], axis=0)
        names, occurs = forecasts[0].classes, np.flatnonzero(counts.sum(axis=1))
        for true in occurs:
            shares = {names[said]: 100 * counts[true, said] / counts[true].sum() for said in occurs}
            yield (
                _labels(group, ("model", "class_order")) | {"true_class": names[true]} | shares,
                group,
            )

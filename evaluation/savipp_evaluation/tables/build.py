"""The tables of a study."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from savipp_core.errors import SavippError
from savipp_evaluation.scoring.scores import VIDEO_METRICS
from savipp_evaluation.tables.claims import claims_table
from savipp_evaluation.tables.intervals import paired_difference
from savipp_evaluation.tables.study import Run, Study, check_comparable, same_protocol
from savipp_evaluation.tables.table import Line, Table

TRACKING_METRICS = ("com", "box_miou", "box_recall", "mask_iou")
MASK_METRICS = ("miou", "fg_ari")

Group = list[Run]  # runs that differ only in their seed
LinesOf = Callable[[Group], Iterator[Line]]


def build_tables(study: Study) -> list[Table]:
    """Returns those for which the study has runs."""
    check_comparable(study)
    groups = _over_seeds(study.runs)
    tracked = [g for g in groups if g[0].scores.tracking]
    driving = [g for g in tracked if g[0].scores.source != "movi"]
    dense = [g for g in driving if g[0].scores.variant.points_percent == 100]
    thinned = {g[0].scores.model for g in driving if g not in dense}
    sparse = [
        g for g in driving if g[0].scores.model in thinned and not g[0].scores.variant.noise_cm
    ]
    masked = [g for g in tracked if _is_clean(g) and g[0].scores.headline["fg_ari"] is not None]
    whole = [g for g in groups if g[0].scores.videos]
    forecasts = [g for g in groups if g[0].scores.forecast]
    clean = list(filter(_is_clean, (g for g in groups if g not in whole)))

    def table(
        name: str, title: str, of: list[Group], lines_of: LinesOf, *keys: str, each: str = ""
    ) -> Table:
        """`keys` tell the groups apart, and `each` a group's lines."""
        columns = _label_columns(of, keys, study.planned)
        lines = [
            (_labels(group[0], columns) | cells, runs)
            for group in of
            for cells, runs in lines_of(group)
        ]
        return _checked(Table(name, title, (*columns, *filter(None, [each])), lines))

    # fmt: off
    tables = [
        table("tracking", "Tracking", dense, _means(TRACKING_METRICS), "noise_cm"),
        table("segmentation", "Segmentation", masked, _means(MASK_METRICS), "dataset"),
        table("forecast", "Forecast mIoU", forecasts, _horizons, "class_order", each="horizon"),
        table("videos", "Tracking on whole videos", whole, _video_classes,
              "noise_cm", "protocol", each="class"),
        claims_table(tracked),
        table("details/by_class", "Tracking by class", dense, _classes, "noise_cm", each="class"),
        table("details/sparsity", "Tracking with fewer LiDAR points",
              sparse, _means(TRACKING_METRICS), "points_percent"),
        table("details/differences",
              "Difference from the clean runs, with a 95 % interval over seeds and segments",
              driving, _differences_from(clean), "noise_cm", "points_percent", each="metric"),
        table("details/learning", "What training changed",
              clean, _learning, "dataset", each="metric"),
        table("details/confusion",
              "Confusion at the longest horizon: each true class's pixels, by predicted class",
              forecasts, _confusions, "class_order", each="true_class"),
    ]
    # fmt: on
    return [table for table in tables if table.lines]


def _over_seeds(runs: Sequence[Run]) -> list[Group]:
    groups: dict[tuple, Group] = defaultdict(list)
    for run in runs:
        unseeded = run.scores.variant.model_copy(update={"seed": 0})
        group = groups[unseeded, run.dataset, *run.swept.values()]
        for other in group:
            if other.scores.variant == run.scores.variant:
                raise SavippError(
                    f"{other.folder} and {run.folder} have the same model and seed. "
                    "Remove the stale one, or make each a row of a params file."
                )
        if group and not same_protocol(group[0].scores, run.scores):
            raise SavippError(f"{group[0].folder} and {run.folder} were scored by other protocols")
        group.append(run)
    return list(groups.values())


def _is_clean(group: Group) -> bool:
    variant = group[0].scores.variant
    return (variant.noise_cm, variant.points_percent, variant.class_order) == (0, 100, "original")


def _label_columns(groups: list[Group], keys: Sequence[str], planned: bool) -> tuple[str, ...]:
    """A study may give a row a dataset of its own, as for high resolution. The caption says so."""
    runs = [group[0] for group in groups]
    models, pairs = {r.scores.model for r in runs}, {(r.scores.model, r.dataset) for r in runs}
    mixed = len(pairs) > len(models) if planned else len({run.dataset for run in runs}) > 1
    swept = [name for run in runs for name, value in run.swept.items() if value]
    return tuple(dict.fromkeys(["model", *["dataset"] * mixed, *keys, *swept]))


def _labels(run: Run, columns: Sequence[str]) -> dict[str, Any]:
    known = run.scores.variant.model_dump() | {"model": run.scores.model, "dataset": run.dataset}
    known |= run.swept
    return {c: f"{known[c]:g}" if isinstance(known[c], float) else known[c] for c in columns}


def _checked(table: Table) -> Table:
    if table.lines and (twins := table.frame.duplicated(list(table.keys))).any():
        model = table.frame["model"][twins].iloc[0]
        raise SavippError(
            f"Two lines of {table.name} are both '{model}'. Give the rows different names."
        )
    return table


def _aggregate(by_seed: Sequence[dict[str, Any]], metrics: Sequence[str]) -> dict[str, Any]:
    """Returns mean and standard error. If one seed's value is undefined, so is the mean."""
    values = pd.DataFrame(by_seed, columns=list(metrics), dtype=float)
    cells: dict[str, Any] = {"seeds": len(values)}
    for metric in metrics:
        column = values[metric]
        cells |= {metric: column.mean(skipna=False), f"{metric}_se": column.sem(skipna=False)}
    return cells


def _means(metrics: Sequence[str]) -> LinesOf:
    def lines(group: Group) -> Iterator[Line]:
        yield _aggregate([run.scores.headline for run in group], metrics), group

    return lines


def _classes(group: Group) -> Iterator[Line]:
    by_seed = [run.scores.tracking.by_class for run in group if run.scores.tracking]
    for name, first in by_seed[0].items():
        means = _aggregate([classes[name] for classes in by_seed], TRACKING_METRICS)
        yield {"class": name, "objects": int(first["objects"] or 0)} | means, group


def _video_classes(group: Group) -> Iterator[Line]:
    by_seed = [run.scores.videos.by_class for run in group if run.scores.videos]
    for name, first in by_seed[0].items():
        means = _aggregate([classes[name] for classes in by_seed], VIDEO_METRICS)
        yield {"class": name, "objects": int(first["objects"] or 0)} | means, group


def _differences_from(clean: list[Group]) -> LinesOf:
    def pairing(run: Run) -> tuple:
        return run.scores.model, run.dataset, run.scores.variant.seed, *run.swept.values()

    partners = {pairing(run): run for group in clean for run in group}

    def lines(group: Group) -> Iterator[Line]:
        # Only the seeds that both sides have are compared.
        changed = [run for run in group if pairing(run) in partners and not _is_clean(group)]
        unchanged = [partners[pairing(run)] for run in changed]
        both = [*changed, *unchanged]
        for metric in TRACKING_METRICS:
            if both and all(run.scores.headline[metric] is not None for run in both):
                interval = paired_difference(changed, unchanged, metric)
                yield {"metric": metric, "seeds": len(changed)} | interval._asdict(), both

    return lines


def _learning(group: Group) -> Iterator[Line]:
    scores = group[0].scores
    learned = [run.scores.learning for run in group if run.scores.learning]
    if not learned or learned[0].untrained is None:
        return
    judged = MASK_METRICS if scores.source == "movi" else ("com", "box_miou", "mask_iou")
    for metric in scores.headline if scores.forecast else judged:
        columns = {
            "first_loss": [each.first_loss for each in learned],
            "last_loss": [each.last_loss for each in learned],
            "untrained": [(each.untrained or {}).get(metric) for each in learned],
            "trained": [run.scores.headline[metric] for run in group],
        }
        means = pd.DataFrame(columns, dtype=float).mean(skipna=False)
        if means[["untrained", "trained"]].notna().any():
            counts = {"metric": metric, "seeds": len(group), "steps": learned[0].steps}
            yield counts | means.to_dict(), group


def _horizons(group: Group) -> Iterator[Line]:
    by_seed = pd.DataFrame([run.scores.forecast.miou for run in group if run.scores.forecast])
    for horizon, miou in by_seed.mean().items():
        yield {"horizon": horizon, "miou": miou}, group


def _confusions(group: Group) -> Iterator[Line]:
    if group[0].scores.learning is None:
        return
    forecasts = [run.scores.forecast for run in group if run.scores.forecast]
    counts = np.sum([each.confusion[max(each.confusion)] for each in forecasts], axis=0)
    names, occurs = forecasts[0].classes, np.flatnonzero(counts.sum(axis=1))
    for true in occurs:
        shares = {names[said]: 100 * counts[true, said] / counts[true].sum() for said in occurs}
        yield {"true_class": names[true]} | shares, group

"""The figures that go with the tables."""

import io
import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from savipp_evaluation.tables.render import HEADINGS
from savipp_evaluation.tables.table import Table

_WIDEST_LINEAR = 20  # a sweep of a wider ratio gets a logarithmic axis


def draw_figures(tables: Sequence[Table]) -> dict[str, bytes]:
    """Returns PNG files by name."""
    named = {table.name.rpartition("/")[2]: table for table in tables}
    figures = {}
    if "tracking" in named and named["tracking"].frame["noise_cm"].nunique() > 1:
        figures["noise"] = _sweep(named["tracking"], "noise_cm", named["tracking"])
    if "sparsity" in named:
        figures["sparsity"] = _sweep(named["sparsity"], "points_percent", named.get("tracking"))
    if "segmentation" in named:
        figures["segmentation"] = _bars(_series(named["segmentation"], "dataset"))
    if "forecast" in named:
        figures["horizons"] = _horizons(_series(named["forecast"], "class_order", "horizon"))
    if "confusion" in named:
        figures["confusion"] = _heat_maps(_series(named["confusion"], "class_order", "true_class"))
    simulated = any(run.scores.origin == "simulated" for run in tables[0].runs)
    return {
        name: as_png(figure, "Simulated scenes" * simulated) for name, figure in figures.items()
    }


def as_png(figure: Figure, title: str = "") -> bytes:
    if title:
        figure.suptitle(title, fontsize="medium")
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=110, metadata={"Software": None})
    return buffer.getvalue()


def plain(text: object) -> str:
    """Matplotlib reads text between dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def _series(table: Table, *drawn: str) -> pd.DataFrame:
    """Returns its frame, with each model's name extended by the labels that the figure does not
    draw."""
    others = [key for key in table.keys if key not in ("model", *drawn)]
    names = [
        ", ".join([cells["model"], *(f"{key} {cells[key]}" for key in others if cells[key])])
        for cells, _ in table.lines
    ]
    learns = [runs[0].scores.learning is not None for _, runs in table.lines]
    return table.frame.assign(model=names, learns=learns)


def _sweep(table: Table, setting: str, tracking: Table | None) -> Figure:
    frame = _series(table, setting).astype({setting: float}).sort_values(setting, kind="stable")
    learned = frame[frame["learns"]]
    swept = learned[learned.duplicated("model", keep=False)]
    baselines = _series(tracking, "noise_cm").query("not learns") if tracking else frame[:0]
    metrics = [name for name in ("com", "box_miou", "mask_iou") if frame[name].notna().any()]
    figure = Figure((4 * len(metrics), 3.6), layout="constrained")
    levels = frame[setting].unique()
    least = min(levels[levels > 0])
    for axes, metric in zip(
        figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True
    ):
        if levels[-1] > _WIDEST_LINEAR * least:
            axes.set_xscale("symlog", linthresh=least, linscale=0.4)
            axes.set_xticks(levels, [f"{level:g}" for level in levels])
            axes.minorticks_off()
        for model, line in (learned if swept.empty else swept).groupby("model", sort=False):
            errors = line[f"{metric}_se"].fillna(0)
            axes.errorbar(
                line[setting], line[metric], errors, marker="o", capsize=3, label=plain(model)
            )
        dashes = itertools.cycle(["--", ":", "-."])
        for model, value in zip(baselines["model"], baselines[metric], strict=True):
            axes.axhline(value, color="grey", linestyle=next(dashes), label=plain(model))
        better = "lower" if metric == "com" else "higher"
        axes.set(xlabel=HEADINGS[setting], ylabel=f"{HEADINGS[metric]} (%), {better} is better")
        axes.update_datalim([(frame[setting].min(), 0)])
        axes.autoscale_view()
        axes.set_ylim(bottom=0)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), 3))
    return figure


def _bars(frame: pd.DataFrame) -> Figure:
    models, datasets = frame["model"].unique(), frame["dataset"].unique()
    figure = Figure((9, 1.2 + 0.14 * len(models) * (len(datasets) + 1)), layout="constrained")
    metrics = [metric for metric in ("miou", "fg_ari") if frame[metric].notna().any()]
    every = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
    for axes, metric in zip(every, metrics, strict=True):
        for offset, dataset in enumerate(datasets):
            rows = frame[frame["dataset"] == dataset].set_index("model").reindex(models)
            places = np.arange(len(models)) + (offset - (len(datasets) - 1) / 2) / (
                len(datasets) + 1
            )
            axes.barh(
                places,
                rows[metric],
                1 / (len(datasets) + 1),
                xerr=rows[f"{metric}_se"].fillna(0),
                label=plain(dataset),
            )
        axes.set(
            xlabel=f"{HEADINGS[metric]} (%)",
            yticks=range(len(models)),
            yticklabels=list(map(plain, models)),
        )
    figure.axes[0].invert_yaxis()
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(datasets)
    )
    return figure


def _horizons(frame: pd.DataFrame) -> Figure:
    figure = Figure((5.5, 3.6), layout="constrained")
    axes = figure.subplots()
    for (model, order), line in frame.groupby(["model", "class_order"], sort=False):
        label = model if order == "original" else f"{model}, {order} reordering"
        axes.plot(line["horizon"], line["miou"], marker="o", label=plain(label))
    axes.set(xlabel="Frames ahead", ylabel="mIoU (%)", xticks=frame["horizon"].unique())
    axes.legend()
    return figure


def _heat_maps(frame: pd.DataFrame) -> Figure:
    groups = frame.groupby(["model", "class_order"], sort=False)
    figure = Figure((1 + 4.2 * len(groups), 5), layout="constrained")
    every = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for axes, ((model, order), rows) in zip(every, groups, strict=True):
        names = list(rows["true_class"])
        shares = rows[names].to_numpy()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
        for (row, column), share in np.ndenumerate(shares):
            if share >= 0.5:
                colour = "white" if share > 55 else "black"
                axes.text(
                    column, row, f"{share:.0f}", ha="center", va="center", size=7, color=colour
                )
        axes.set_xticks(range(len(names)), names, rotation=90)
        axes.set_yticks(range(len(names)), names)
        axes.set(title=plain(f"{model}, {order} order"), xlabel="Predicted, % of the true class")
    return figure

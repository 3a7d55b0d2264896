"""The figures that go with the tables."""

import io
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from savipp_evaluation.tables.build import Table
from savipp_evaluation.tables.render import HEADINGS


def draw_figures(tables: Sequence[Table]) -> dict[str, bytes]:
    """PNG files by name."""
    frames = {table.name.rpartition("/")[2]: table.frame for table in tables}
    figures = {}
    if "tracking" in frames:
        figures["noise"] = _sweep(frames["tracking"], "noise_cm", frames["tracking"])
    if "sparsity" in frames:
        figures["sparsity"] = _sweep(frames["sparsity"], "points_percent", frames["tracking"])
    if "segmentation" in frames:
        figures["segmentation"] = _bars(frames["segmentation"])
    if "forecast" in frames:
        figures["horizons"] = _horizons(frames["forecast"])
    if "confusion" in frames:
        figures["confusion"] = _heat_maps(frames["confusion"])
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


def _sweep(frame: pd.DataFrame, setting: str, tracking: pd.DataFrame) -> Figure:
    figure = Figure((8, 3.2), layout="constrained")
    frame = frame.astype({setting: float}).sort_values(setting, kind="stable")
    learned = frame[frame["model"] != "box_copy"]
    swept = learned[learned.duplicated("model", keep=False)]
    for axes, metric in zip(figure.subplots(1, 2), ("com", "box_miou"), strict=True):
        for model, line in (learned if swept.empty else swept).groupby("model", sort=False):
            axes.errorbar(
                line[setting],
                line[metric],
                line[f"{metric}_se"].fillna(0),
                marker="o",
                capsize=3,
                label=plain(model),
            )
        for value in tracking[tracking["model"] == "box_copy"][metric]:
            axes.axhline(value, color="grey", linestyle="--", label="box_copy")
        better = "lower" if metric == "com" else "higher"
        axes.set(xlabel=HEADINGS[setting], ylabel=f"{HEADINGS[metric]} (%), {better} is better")
    figure.axes[0].set_ylim(bottom=0)
    figure.axes[0].legend()
    return figure


def _bars(frame: pd.DataFrame) -> Figure:
    models, datasets = frame["model"].unique(), frame["dataset"].unique()
    figure = Figure((9, 1.2 + 0.14 * len(models) * (len(datasets) + 1)), layout="constrained")
    for axes, metric in zip(figure.subplots(1, 2, sharey=True), ("miou", "fg_ari"), strict=True):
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

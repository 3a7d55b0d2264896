"""A table for reading: in Markdown, in LaTeX, or as plain cells."""

import re
from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from savipp_evaluation.tables.table import HEADLINES, Table
from savipp_evaluation.tables.untrained import unimproved

HEADINGS = {
    "noise_cm": "Noise (cm)",
    "points_percent": "Points (%)",
    "com": "CoM",
    "box_miou": "B. mIoU",
    "box_recall": "B. Recall",
    "mask_iou": "Mask IoU",
    "miou": "mIoU",
    "fg_ari": "FG-ARI",
    "hota": "HOTA",
    "det_a": "DetA",
    "ass_a": "AssA",
    "smotsa": "sMOTSA",
    "id_switches": "ID switches",
    "j_and_f": "J&F",
}
UNITS = "Scores are in per cent, on"
ORIGINS = {
    "simulated": "simulated scenes",
    "waymo": "the Waymo Open Dataset",
    "kitti": "KITTI",
    "movi": "MOVi",
    "labelmaps": "label maps",
    "frames": "the given videos",
}
_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {"±": r"$\pm$", "\\": r"\textbackslash{}", "[": "{[}"}
_LATEX |= {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}"}


def cells(table: Table) -> list[list[str]]:
    """Returns the headings and then the lines, with each standard error joined to its mean."""
    frame = table.frame
    columns = [str(name) for name in frame.columns if not name.endswith("_se")]
    rows = [[_heading(name) for name in columns]]
    for line in frame.to_dict("records"):
        with_errors = ((_text(line[name], name), _text(line.get(f"{name}_se"))) for name in columns)
        rows.append([" ± ".join(filter(None, pair)) for pair in with_errors])
    notes = [
        ", ".join(map(_heading, unimproved(line)))
        for line in table.lines
        if table.name in HEADLINES
    ]
    if any(notes):
        for row, note in zip(rows, ["No better than untrained", *notes], strict=True):
            row.append(note)
    return rows


def caption(table: Table) -> str:
    scores = [run.scores for run in table.runs]
    origins = " and ".join(sorted({ORIGINS.get(each.origin, each.origin) for each in scores}))
    sentences = [
        f"{table.title}. {UNITS} {origins}.",
        *([table.note] if table.note else _protocols(table)),
    ]
    if any(name.endswith("_se") for name in table.lines[0][0]):
        sentences.append("Mean ± standard error over seeds.")
    sentences += remarks(table)
    for imported, made in ((False, "Runs made"), (True, "Imported rows were scored elsewhere,")):
        runs = [run for run in table.runs if run.imported == imported]
        if revisions := sorted({revision for run in runs for revision in run.revisions}):
            sentences.append(f"{made} at commit {', '.join(revisions)}.")
    return " ".join(sentences)


def remarks(table: Table) -> list[str]:
    """Returns what a reader must know of the scores' truth and of what they leave out."""
    has_datasets = len({run.dataset for run in table.runs}) > 1
    said = [
        f"On {run.dataset}: {remark}" if has_datasets else remark
        for run in table.runs
        for remark in run.scores.remarks()
    ]
    for scores in (run.scores for run in table.runs):
        if scores.forecast and scores.origin == "simulated":
            said.append("Ground truth: the simulator's own.")
        elif scores.forecast and scores.forecast.truth:
            said.append(f"Ground truth: {scores.forecast.truth.rstrip('.')}.")
        if scores.seen_in_training:
            said.append("Some runs were scored on their own training data.")
    return list(dict.fromkeys(said))


def _protocols(table: Table) -> Iterator[str]:
    """Yields the usual protocol, and the models that the study scores by another."""
    models: dict[str, list[str]] = defaultdict(list)
    in_columns = any(key.startswith(("evaluate.", "prepare.")) for key in table.keys)
    names_data = "dataset" not in table.keys and len({run.dataset for run in table.runs}) > 1
    for run in table.runs:
        if run.scores.protocol:
            text = run.scores.protocol.describe() + f" ({run.dataset})" * names_data
            models[text].append(run.scores.model)
    for rank, text in enumerate(sorted(models, key=lambda text: -len(models[text]))):
        names = ", ".join(dict.fromkeys(models[text]))
        whose = f"some lines of {names}" if in_columns or "dataset" in table.keys else names
        yield f"Not comparable with the rest: {whose}, on {text}." if rank else f"Scored on {text}."


def _heading(column: str) -> str:
    is_setting = "." in column
    return column if is_setting else HEADINGS.get(column, column.replace("_", " ").capitalize())


def markdown(table: Table) -> str:
    heading, *lines = ([_in_markdown(cell) for cell in row] for row in cells(table))
    rows = [f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *lines)]
    return "\n".join([_in_markdown(caption(table)), "", *rows, ""])


def latex(table: Table) -> str:
    rows = cells(table)
    heading, *lines = (" & ".join(map(_in_latex, row)) + r" \\" for row in rows)
    alignment = "l" * len(table.keys) + "r" * (len(rows[0]) - len(table.keys))
    return "\n".join(
        [
            r"\begin{table}",
            rf"\caption{{{_in_latex(caption(table))}}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", heading, r"\midrule", *lines, r"\bottomrule"),
            r"\end{tabular}",
            "\\end{table}\n",
        ]
    )


def _text(value: object, column: str = "") -> str:
    if column == "metric":
        return HEADINGS.get(str(value), str(value))
    if pd.isna(value):
        return ""
    return f"{value:.2f}" if isinstance(value, float) else str(value)


def _in_markdown(text: str) -> str:
    # An underscore inside a word is no emphasis.
    return re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def _in_latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))

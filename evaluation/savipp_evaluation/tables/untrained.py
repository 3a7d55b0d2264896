"""Where training did not help, which a reader of a table should not have to look up."""

import pandas as pd

from savipp_evaluation.tables.table import LOWER_IS_BETTER, Line

# B. Recall is left out: a mask that covers everything has it all.
_JUDGED = ("com", "box_miou", "mask_iou", "miou", "fg_ari")


def unimproved(line: Line) -> list[str]:
    """Returns the line's metrics in which its runs do no better than their untrained weights."""
    cells, runs = line
    learned = [run.scores.learning for run in runs if run.scores.learning]
    before = pd.DataFrame([each.untrained or {} for each in learned], dtype=float).mean(
        skipna=False
    )
    if "horizon" in cells:
        before = before.rename({f"miou_at_{cells['horizon']}": "miou"})
    return [
        metric
        for metric in _JUDGED
        if metric in cells
        and metric in before
        and (cells[metric] - before[metric]) * (-1 if metric in LOWER_IS_BETTER else 1) <= 0
    ]

"""Where training did not help, which a reader of a table should not have to look up."""

import pandas as pd

from savipp_evaluation.tables.table import Line

# B. Recall is left out: a mask that covers everything has it all.
_HIGHER_IS_BETTER = {"com": False, "box_miou": True, "mask_iou": True, "miou": True, "fg_ari": True}


def unimproved(line: Line) -> list[str]:
    """The line's metrics in which its runs do no better than their untrained weights."""
    cells, runs = line
    learned = [run.scores.learning for run in runs if run.scores.learning]
    before = pd.DataFrame([each.untrained or {} for each in learned], dtype=float).mean(
        skipna=False
    )
    if "horizon" in cells:
        before = before.rename({f"miou_at_{cells['horizon']}": "miou"})
    return [
        metric
        for metric, higher in _HIGHER_IS_BETTER.items()
        if metric in cells
        and metric in before
        and (cells[metric] <= before[metric] if higher else cells[metric] >= before[metric])
    ]

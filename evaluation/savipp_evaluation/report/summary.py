"""The sentence that the page opens with."""

from collections.abc import Sequence

from savipp_evaluation.report import glossary
from savipp_evaluation.report.table_views import Group, TableRow, TableView
from savipp_evaluation.scoring.scores import Scores
from savipp_evaluation.tables.study import Run

# The scores of objects, from the one that tells the most about a tracker's masks.
MOST_TELLING = ("miou", "mask_iou", "box_miou", "com")
_IN_WORDS = {
    "miou": "masks overlap the true ones by {}",
    "mask_iou": "masks overlap the true ones by {}",
    "box_miou": "boxes overlap the true ones by {}",
    "com": "masks are off centre by {} of the frame",
    "hota": "tracks score {}",
}


def result(views: Sequence[TableView], featured: Run) -> str:
    """Says who is best among the rows that compare with the featured run, and by how much."""
    metric = _metric(featured.scores)
    for group in (group for view in views for group in view.groups):
        own = next((row for row in group.rows if any(run is featured for run in row.runs)), None)
        if own and metric in own.cells:
            return _comparison(group, own, metric)
    return f"{glossary.label(featured)} has no score that can be compared with another's."


def _metric(scores: Scores) -> str:
    if scores.forecast:
        return f"{glossary.AHEAD}{max(scores.forecast.miou)}"
    known = (name for name in (*MOST_TELLING, "hota") if scores.headline.get(name) is not None)
    return next(known, "com")


def _comparison(group: Group, featured: TableRow, metric: str) -> str:
    def score(row: TableRow) -> str:
        return f"{row.cells[metric].value:.1f}\N{NO-BREAK SPACE}%"

    def name(row: TableRow) -> str:
        return glossary.label(row.runs[0])

    best, *tied = group.best(metric)
    others = [row for row in group.rows if metric in row.cells and row is not best]
    term = glossary.column(metric).term
    term += f" ({group.title})" * bool(featured.runs[0].scores.videos and group.title)
    ahead = (
        f"forecasts, {metric.removeprefix(glossary.AHEAD)} frames on, overlap the true maps by {{}}"
    )
    words = _IN_WORDS.get(metric, ahead).format(score(best))
    if not others:
        return f"{name(best)}'s {words}, as measured by {term}."
    verdict = f"ties with {name(tied[0])} for" if tied else "has"
    # The winner is set against the best of each other kind.
    kinds = dict.fromkeys(_kind(row) for row in others if _kind(row) != _kind(best))
    rivals = {kind: [row for row in others if _kind(row) == kind] for kind in kinds}
    shown = {
        role: Group("", rows).best(metric)[0]
        for role, rows in (rivals or {"the next best, ": others}).items()
    }
    against = ", and ".join(f"{score(row)} for {role}{name(row)}" for role, row in shown.items())
    sentence = f"{name(best)} {verdict} the best {term}: its {words}, against {against}."
    if not any(row is featured for row in (best, *shown.values())):
        sentence += f" {name(featured)}, which this page features, scores {score(featured)}."
    return sentence


def _kind(row: TableRow) -> str:
    """Returns the words that introduce the best of its kind. An imported one's name says it."""
    if row.runs[0].imported:
        return ""
    return f"the best {'trained model' if row.runs[0].scores.learning else 'baseline'}, "

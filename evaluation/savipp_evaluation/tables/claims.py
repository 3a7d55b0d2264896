"""The claims of the SAVi++ paper, each as a comparison of two lines of a study's tables."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from savipp_evaluation.scoring.scores import PAPER_MODELS
from savipp_evaluation.tables.study import Run
from savipp_evaluation.tables.table import LOWER_IS_BETTER, Line, Table

_OURS = PAPER_MODELS[0]  # stands for whichever of those the study has
_STREETS, _BLOCKS = ("com", "box_miou"), ("miou",)
# How much worse a run on noisy LiDAR may score: about twice the paper's standard errors.
_NOISE_TOLERANCE = {"com": 0.4, "box_miou": 1.4}
_ANCHORED = (
    "_anchored"  # ends the names of rows that are small enough to need our anchors on blocks
)
_SURE = 2  # standard errors
_ONE_SEED = ", on one seed"  # of a trained side, whose spread is then unknown


class Claim(NamedTuple):
    """It says that the first model scores better than the second, on the same data."""

    text: str
    first: str
    second: str
    metrics: tuple[str, ...]
    noise_cm: float = 0  # in the first model's training; it then need only score about as well


CLAIMS = (
    Claim("SAVi++ beats box copy", _OURS, "box_copy", _STREETS + _BLOCKS),
    Claim("SAVi++ beats box propagation", _OURS, "box_propagation", _STREETS + _BLOCKS),
    Claim("SAVi++ beats k-means on depth", _OURS, "kmeans_depth", ("com", *_BLOCKS)),
    Claim("SAVi++ beats SAVi with an RGB target", _OURS, "savi_rgb", _STREETS),
    Claim("SAVi++ beats SAVi with a depth target", _OURS, "savi_depth", _STREETS),
    *(Claim(f"{cm} cm of noise does no harm", _OURS, _OURS, _STREETS, cm) for cm in (10, 20, 40)),
    Claim("Higher resolution helps", "savipp_hr", _OURS, _STREETS),
    Claim("Supervision still beats SAVi++", "supervised", _OURS, _STREETS),
    Claim("Unconditional SAVi++ beats SIMONe", "unconditional", "simone_depth", ("com",)),
    Claim("Depth helps SIMONe", "simone_depth", "simone_rgb", ("com",)),
    Claim("SAVi++ beats SAVi", _OURS, "savi", _BLOCKS),
    Claim("SAVi++ beats CRW (on MOVi-C and D)", _OURS, "crw", _BLOCKS),
    Claim("The transformer helps", _OURS, "no_transformer", _BLOCKS),
    Claim("Cropping helps", "no_transformer", "no_transformer_crop", _BLOCKS),
    Claim("A depth target helps", "no_transformer_crop", "no_transformer_crop_depth", _BLOCKS),
    Claim("Depth with no flow beats box copy", "no_flow", "box_copy", _BLOCKS),
    Claim("Not the paper's claim - SAVi++ beats box_flow", _OURS, "box_flow", _STREETS + _BLOCKS),
)


def claims_table(groups: Sequence[list[Run]]) -> Table:
    """Judges each claim for which the study has both sides. A group's runs differ only in seed."""
    names = {group[0].scores.model for group in groups}
    ours = next((name for name in PAPER_MODELS if name in names), None)
    lines, untested = [], []
    for claim in CLAIMS if ours else ():
        first, second = (ours if name == _OURS else name for name in (claim.first, claim.second))
        found = _lines(claim._replace(first=str(first), second=str(second)), groups)
        if (anchored := claim.first + _ANCHORED) in names:
            other = claim.second + _ANCHORED * (claim.second + _ANCHORED in names)
            blocks = tuple(metric for metric in claim.metrics if metric in _BLOCKS)
            found += _lines(
                Claim(f"{claim.text} - with our anchors", anchored, other, blocks), groups
            )
        lines += found
        untested += [] if found else [claim.text]
    notes = [
        f"SAVi++ is the row {ours}. The margin is positive where it favours the claim, and the "
        f"answer is unclear within {_SURE} standard errors. Noise may cost "
        f"{_NOISE_TOLERANCE['com']} of CoM and {_NOISE_TOLERANCE['box_miou']} of B. mIoU."
    ]
    if any(cells["holds"].endswith(_ONE_SEED) for cells, _ in lines):
        notes.append("An answer on one seed is only the margin's sign, which another may reverse.")
    notes += [f"This study has no runs to test these: {'; '.join(untested)}."] * bool(untested)
    swept = [name for _, runs in lines for name, value in runs[0].swept.items() if value]
    keys = "claim", "dataset", "metric", *dict.fromkeys(swept)
    for cells, runs in lines:
        cells |= {name: runs[0].swept[name] for name in keys[3:]}
    return Table("claims", "The paper's claims, tested here", keys, lines, " ".join(notes))


def _lines(claim: Claim, groups: Sequence[list[Run]]) -> list[Line]:
    sides = _groups_of(groups, claim.first, claim.noise_cm), _groups_of(groups, claim.second, 0)
    return [line for pair in _pairs(*sides) for line in _judged(claim, *pair)]


def _groups_of(groups: Sequence[list[Run]], model: str, noise_cm: float) -> list[list[Run]]:
    def is_wanted(run: Run) -> bool:
        variant = run.scores.variant
        return (run.scores.model, variant.noise_cm, variant.points_percent) == (
            model,
            noise_cm,
            100,
        )

    return [group for group in groups if is_wanted(group[0])]


def _pairs(
    firsts: Sequence[list[Run]], seconds: Sequence[list[Run]]
) -> Iterator[tuple[list[Run], list[Run]]]:
    """Pairs those of one dataset and swept settings. A sharper copy of the data counts as that."""
    for first in firsts:
        for second in seconds:
            one, other = first[0], second[0]
            is_sharper = (
                one.scores.model == "savipp_hr" and one.scores.source == other.scores.source
            )
            if (one.dataset == other.dataset or is_sharper) and all(
                value in ("", one.swept[name]) for name, value in other.swept.items()
            ):
                yield first, second
                break


def _judged(claim: Claim, first: list[Run], second: list[Run]) -> Iterator[Line]:
    scored_by = _BLOCKS if first[0].scores.source == "movi" else _STREETS
    has_one_seed = any(len(runs) == 1 and runs[0].scores.learning for runs in (first, second))
    for metric in (metric for metric in claim.metrics if metric in scored_by):
        one, other = (
            pd.Series([run.scores.headline[metric] for run in runs], dtype=float)
            for runs in (first, second)
        )
        margin = (one.mean(skipna=False) - other.mean(skipna=False)) * (
            -1 if metric in LOWER_IS_BETTER else 1
        )
        if np.isnan(margin):
            continue
        errors = pd.Series([one.sem(), other.sem()])
        error = np.sqrt((errors**2).sum(min_count=1))
        lead = margin + (_NOISE_TOLERANCE[metric] if claim.noise_cm else 0)
        answer = "unclear" if abs(lead) < _SURE * error else "yes" if lead > 0 else "no"
        if answer != "unclear" and has_one_seed:
            answer += _ONE_SEED
        cells = {
            "claim": claim.text,
            "dataset": first[0].dataset,
            "metric": metric,
            "holds": answer,
            "margin": margin,
            "margin_se": error,
            "score": one.mean(),
            "against": other.mean(),
            "seeds": len(first),
            "seeds_against": len(second),
        }
        yield cells, [*first, *second]

"""`savipp import`: scores that were made elsewhere become a row of a study."""

from pathlib import Path

from savipp_core import outputs
from savipp_core.errors import SavippError
from savipp_evaluation.scoring.scores import SCORES, read_scores
from savipp_workflow.plan.places import RUNS
from savipp_workflow.provenance import read_provenance
from savipp_workflow.results import SCORES_PROVENANCE, Results


def import_scores(results: Results, row: str, folder: Path, replace: bool = False) -> Path:
    """Copies an evaluation's scores and provenance to the row's run that they fit.

    Returns the folder of the copies.
    """
    if not (runs := [run for run in results.planned if run.imported and run.row == row]):
        raise SavippError(
            f"The study has no imported row '{row}'. In its params, give the row "
            "`model: {imported: true}`, and list it in a sweep."
        )
    scores, records = read_scores(folder / SCORES), list(folder.glob("*provenance.json"))
    if len(records) != 1:
        raise SavippError(
            f"{folder} must hold one record of how its scores were made, as from "
            f"`savipp --provenance {folder}/provenance.json evaluate ...`"
        )
    if (scores.code or {}).items() - read_provenance(records[0]).code.items():
        raise SavippError(f"{records[0]} is the record of other code than made the scores")
    problems = {run.name: results.misfit(run, scores) for run in runs}
    if not (fitting := [name for name, problem in problems.items() if problem is None]):
        listing = "".join(f"\n  {name}: {problem}" for name, problem in problems.items())
        raise SavippError(f"The scores in {folder} fit no run of {row}:{listing}")
    target = results.path(f"{RUNS}/{fitting[0]}")
    files = {
        target / SCORES: (folder / SCORES).read_bytes(),
        target / SCORES_PROVENANCE: records[0].read_bytes(),
    }
    outputs.check_replaceable([] if replace else files, lambda old: old.read_bytes() == files[old])
    outputs.write_files(files)
    return target

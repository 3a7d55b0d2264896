"""What the audit can say of a run that was scored elsewhere."""

import shlex

from savipp_core.code_identity import Code
from savipp_core.errors import some_of
from savipp_core.params import Record
from savipp_workflow.plan.code import ENTRIES
from savipp_workflow.plan.places import RUNS
from savipp_workflow.plan.study import Plan
from savipp_workflow.plan.sweeps import PlannedRun
from savipp_workflow.provenance import Provenance
from savipp_workflow.results import SCORES_PROVENANCE

_SCORING = "savipp_evaluation.scoring."


class Imported(Record, frozen=True):
    run: str
    provenance: Provenance
    changed_scoring: tuple[str, ...]  # the modules that score a run, and differ from those it had

    def describe(self) -> list[str]:
        made = self.provenance
        lines = [
            f"imported, from commit {made.revision}",
            f"command: {shlex.join(made.command) or 'not recorded'}",
            f"packages: {', '.join(map(' '.join, made.packages.items()))}",
        ]
        if hardware := made.hardware:
            parts = hardware.cpu, f"{hardware.cores} cores", *hardware.accelerators
            lines.append(f"hardware: {', '.join(parts)}")
        if self.changed_scoring:
            lines.append(f"the code that scores has changed since: {some_of(self.changed_scoring)}")
        return [
            *lines,
            "Its data and protocol are checked against the study's. Its scores and this record are "
            "not: only its command, run again in its own environment, can confirm them.",
        ]


def imported_run(plan: Plan, run: PlannedRun) -> Imported | None:
    if not (made := plan.results.provenance(f"{RUNS}/{run.name}/{SCORES_PROVENANCE}")):
        return None
    now = plan.sources.digests(Code((ENTRIES["evaluate"],)))
    changed = (m for m in now if m.startswith(_SCORING) and made.code.get(m) != now[m])
    return Imported(run=run.name, provenance=made, changed_scoring=tuple(changed))

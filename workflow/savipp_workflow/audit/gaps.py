"""What an audit could not check for want of files, and what would let it."""

from collections.abc import Sequence

from savipp_core.errors import some_of
from savipp_core.manifest import DATA_PATH
from savipp_core.params import Record
from savipp_workflow.audit.lock import Pipeline
from savipp_workflow.pipeline_file import outputs_of, pipeline_path
from savipp_workflow.plan.places import RUNS


class Gap(Record, frozen=True):
    files: tuple[str, ...]
    remedy: str

    def describe(self) -> str:
        return f"Not checked: {some_of(self.files, 3)}\n  {self.remedy}"


def gaps_of(pipeline: Pipeline, absent: Sequence[str]) -> list[Gap]:
    """Groups outputs and files of the user's by their remedy, with the data first."""
    files: dict[str, list[str]] = {}
    for name in sorted(dict.fromkeys(absent), key=lambda name: name != DATA_PATH):
        files.setdefault(remedy_for(pipeline, name), []).append(name)
    return [Gap(files=tuple(names), remedy=remedy) for remedy, names in files.items()]


def remedy_for(pipeline: Pipeline, name: str) -> str:
    """Says how to get, or to check, an output or a file of the user's that is not here."""
    plan = pipeline.plan
    if name == DATA_PATH:
        return (
            f"The data is not at {plan.places.params.data_path}. Link your copy there, or set "
            f"data.path in {plan.places.params_file}."
        )
    if not (stage := pipeline.makers.get(name)):
        return "The study read these files, which neither git nor DVC keeps. Put them in place."
    output = next(each for each in outputs_of(stage) if stage.fill(each.path) == name)
    dvc_yaml = pipeline.short(pipeline_path(plan))
    lacks_data = bool(plan.places.params.data_path) and not plan.digest_here(DATA_PATH)
    if output.in_git:
        return "Git should have these. Restore them, or ask the study's authors to commit them."
    if output.private and stage.bucket:
        return "Its shards are in the study's bucket, and only its authors have this list of them."
    if output.private:
        runs = pipeline.parts_of(f"{plan.places.out}/{RUNS}") if stage.command == "report" else ()
        needs = ["the data"] * lacks_data + ["the runs"] * (not all(map(pipeline.is_here, runs)))
        condition = f"With {' and '.join(needs)} here, " if needs else ""
        return (
            f"Frames are never pushed. {condition}"
            f"`savipp audit {plan.name} --rerun {stage.name}` makes this again and compares it."
        )
    if pipeline.has_remote:
        return f"`dvc pull --allow-missing {dvc_yaml}` fetches these, if they were pushed."
    otherwise = "Or, with the data here," if lacks_data else "Or"
    return (
        f"No DVC remote is set: ask the study's authors for theirs. {otherwise} "
        f"`dvc repro {dvc_yaml}` runs the whole study again, and "
        f"`savipp tables {plan.places.results} --compare HEAD` then lists what differs."
    )

"""The stages that train and score a run."""

from savipp_core.errors import SavippError
from savipp_core.params import dotted
from savipp_evaluation.scoring.scores import OBJECTS, PREDICTIONS, SCORES
from savipp_model.runs.folder import RECORD, WEIGHTS
from savipp_model.runs.identity import code_using, training_code
from savipp_model.runs.settings import RuntimeParams
from savipp_workflow.plan.code import ENTRIES
from savipp_workflow.plan.data_stages import DataStages
from savipp_workflow.plan.names import appended, as_flags, as_text, within
from savipp_workflow.plan.places import RUNS, Places
from savipp_workflow.plan.stage import Output, Stage
from savipp_workflow.plan.sweeps import SHORT_KEYS, PlannedRun


def train_stage(places: Places, run: PlannedRun, data: DataStages, gate: Stage) -> Stage:
    assert run.training is not None
    out, results = f"{places.out}/{RUNS}/$key", f"{places.results}/{RUNS}/$key"
    swept = within(run.swept, "model", "train", "runtime")
    flags = [
        f"--{name.removeprefix('train.').replace('_', '-')} {as_text(swept.pop(name))}"
        for name in SHORT_KEYS.values()
        if name in swept
    ]
    splits = data.data.splits
    if len(splits) < 2:
        raise SavippError(f"{run.row} is to be trained, and the data has no training split")
    return Stage(
        "train",
        run.training_name,
        arguments=(
            f"train $shards/{splits[0].name} --validation $shards/{splits[1].name}",
            f"{places.params_flag} --model $row$flags",
            f"--out {out} --curves {results}/curves --replace",
        ),
        inputs=("$shards",),
        # Checkpoints are no outputs, so that DVC never deletes what a rerun resumes from.
        outputs=tuple(
            Output(path, kept=True)
            for path in (f"{out}/{RECORD}", f"{out}/{WEIGHTS}", f"{results}/curves")
        ),
        provenance=f"{results}/train.provenance.json",
        code=training_code(run.training, ENTRIES["train"]),
        settings={"name": run.training.name} | run.training_settings(),
        values={
            "row": run.row,
            "flags": appended(*flags, as_flags(swept)),
            "shards": data.shards,
            "gate": gate.fill(gate.provenance),
        },
        follows=("$gate", "stage"),
        user_code=run.user_code(places.root),
        reuses=out,
        bucket=run.params.load(RuntimeParams, "runtime").bucket,
    )


def evaluate_stage(
    places: Places, run: PlannedRun, data: DataStages, gate: Stage, training: Stage | None
) -> Stage:
    out, results = f"{places.out}/{RUNS}/$key", f"{places.results}/{RUNS}/$key"
    flags = [f"--data-name {run.data}"] * bool(run.data) + [as_flags(within(run.swept, "evaluate"))]
    values = {"flags": appended(*flags), "shards": data.shards}
    settings = dotted({"evaluate": run.evaluation.model_dump()})
    if training and run.training:
        values["run"] = training.key
        subject, code = (
            f"{places.out}/{RUNS}/$run",
            code_using(ENTRIES["evaluate"], [run.training]),
        )
        follows = f"{subject}/{RECORD}", "weights_sha256"
    else:
        values |= {"row": run.row, "gate": gate.fill(gate.provenance)}
        subject, code = "$row", code_using(ENTRIES["evaluate"], [], str(run.baseline))
        follows = "$gate", "stage"
        settings |= {"name": run.params.row(run.row).name} | run.training_settings()
    return Stage(
        "evaluate" if training else "baseline",
        run.name,
        arguments=(
            f"evaluate {subject} $shards/{data.data.splits[-1].name}",
            f"{places.params_flag}$flags",
            f"--out {out} --summary {results}/{SCORES}",
        ),
        inputs=("$shards",),
        outputs=(
            Output(f"{out}/{OBJECTS}"),
            Output(f"{out}/{PREDICTIONS}"),
            Output(f"{results}/{SCORES}"),
        ),
        provenance=f"{results}/evaluate.provenance.json",
        code=code,
        settings=settings,
        values=values,
        follows=follows,
        reads=run.own.files if run.own else (),
        redone_with=(training,) if training else (),
        user_code=run.user_code(places.root),
    )

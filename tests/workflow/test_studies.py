"""The pipeline and params files that we ship."""

import jax
import numpy as np
import pytest
from dvc.repo import Repo

from savipp_core.params import read_params
from savipp_model.interface import Batch
from savipp_model.runs.settings import RuntimeParams, load_settings
from savipp_model.training.train import make_trainer
from savipp_pipelines.prepare.options import PrepareParams
from savipp_pipelines.simulator.run import SimulateParams
from savipp_workflow import pipeline_file
from savipp_workflow.plan.study import Plan
from savipp_workflow.workspace import Workspace
from tests.commands import run
from tests.shared_data import ROOT

FILES = {name: read_params(path) for name, path in Workspace(ROOT).studies().items()}
PAPER_ROWS = [
    (study, row)
    for study in ("waymo", "movi")
    for row, spec in FILES[study].section("rows").items()
    if "baseline" not in spec["model"] and row != "savipp_dino"
]


@pytest.fixture(scope="module")
def index():
    with Repo(str(ROOT)) as repo:
        repo.index.check_graph()
        return repo.index


@pytest.mark.parametrize("study", FILES)
def test_its_dvc_yaml_has_not_drifted_and_dvc_reads_it_as_the_plan(study, index):
    plan = Plan(Workspace(ROOT), study)
    pipeline_file.check_in_step(plan)
    path = str(pipeline_file.pipeline_path(plan))
    # With two spaces in a row, a command would not survive dvc.lock.
    read = {stage.name: stage.cmd.split(" ") for stage in index.stages if stage.path == path}
    del read["plan"]
    assert read == {
        stage.name: stage.fill(" ".join(pipeline_file.command_of(plan, stage))).split()
        for stage in plan.stages
    }


@pytest.mark.parametrize("study", FILES)
def test_every_setting_loads_every_row_runs_and_the_strongest_baseline_is_there(study):
    params, plan = FILES[study], Plan(Workspace(ROOT), study)
    params.load(SimulateParams, "simulate")
    params.load(PrepareParams, "prepare")
    assert plan.places.study.name == study
    assert {run.row for run in plan.results.planned} == params.section("rows").keys()
    assert {"box_flow", "flow_warp"} & {run.baseline for run in plan.runs}


def test_the_stages_that_users_know_by_name(index):
    assert {stage.addressing.removeprefix("studies/") for stage in index.stages} >= {
        "train@savipp_mini-40-0",
        "train@savipp_lite-0-0",
        "waymo/dvc.yaml:prepare@128x192-training",
        "waymo/dvc.yaml:train@savipp-128x192-0-100-0",
        "waymo/dvc.yaml:evaluate@savipp-128x192-0-100-0",
        "camvid/dvc.yaml:prepare@training",
    }


def test_git_keeps_few_results():
    assert len(run("git", "ls-files", "results", cwd=ROOT).splitlines()) < 200


def test_the_waymo_study_has_the_papers_settings():
    settings = load_settings(FILES["waymo"], "savipp")
    train, sweep = settings.train, FILES["waymo"].section("sweeps")["noise"]
    assert (
        settings.model.slots,
        settings.model.anchored,
        train.batch_size,
        train.steps,
        train.frames,
    ) == (11, False, 64, 500_000, 6)
    assert (train.optimiser, train.learning_rate, train.crop_cover, train.flip) == (
        "adam",
        2e-4,
        0.75,
        False,
    )
    assert (sweep["data"], sweep["noise_cm"], sweep["seeds"]) == (
        ["128x192"],
        [0, 10, 20, 40],
        [0, 1, 2],
    )


@pytest.mark.parametrize(("study", "row"), PAPER_ROWS)
def test_each_of_the_papers_rows_traces_its_step(study, row):
    settings = load_settings(FILES[study], row)
    trainer = make_trainer(settings, RuntimeParams())
    size = (128, 128) if study == "movi" else (256, 384) if row == "savipp_hr" else (128, 192)
    clips = settings.train.batch_size, settings.train.frames
    shapes = (*size, 3), (settings.model.slots - 1, 4), size, (*size, 3)
    batch = Batch(*(jax.ShapeDtypeStruct((*clips, *shape), np.float32) for shape in shapes))
    weights = trainer.architecture.weight_shapes()
    state, report = jax.eval_shape(
        lambda w, b: trainer.step(trainer.initial_state(w, 0), b), weights, batch
    )
    assert jax.tree.map(np.shape, state.weights) == jax.tree.map(np.shape, weights)
    assert set(settings.model.targets) <= report.losses.terms.keys()
    assert {term.shape for term in report.losses.terms.values()} == {clips[:1]}

"""The pipeline and params files that we ship."""

import grimp
import jax
import numpy as np
import pytest
from dvc.repo import Repo

from savipp_core.params import load_section, read_section, validate
from savipp_evaluation.scoring.baselines import TRACKERS
from savipp_evaluation.scoring.forecasting import FORECASTERS
from savipp_evaluation.scoring.params import evaluate_params
from savipp_evaluation.tables.study import StudyParams, Sweep
from savipp_model.nn.config import ForecasterConfig
from savipp_model.nn.interface import Batch
from savipp_model.runs.settings import load_settings
from savipp_model.training.runtime import RuntimeParams
from savipp_model.training.train import make_trainer
from savipp_pipelines.prepare.options import PrepareParams
from savipp_pipelines.simulator.run import SimulateParams
from tests.shared_data import ROOT

FILES = {"demo": ROOT / "params.yaml"} | {
    p.parent.name: p for p in sorted(ROOT.glob("studies/*/params.yaml"))
}
PAPER_ROWS = [
    (study, row)
    for study in ("waymo", "movi")
    for row, spec in read_section(FILES[study], "rows").items()
    if "baseline" not in spec["model"]
]
# The modules that each subcommand starts from.
ENTRIES = {
    "simulate": "savipp_pipelines.simulator.run",
    "prepare": "savipp_pipelines.prepare.run",
    "check": "savipp_core.dataset",
    "verify": "savipp_pipelines.verify.compare",
    "train": "savipp_model.training.train",
    "evaluate": "savipp_evaluation.scoring.evaluate",
    "tables": "savipp_evaluation.tables.write",
    "report": "savipp_evaluation.report.page",
}


@pytest.fixture(scope="module")
def stages():
    with Repo(str(ROOT)) as repo:
        repo.index.check_graph()
        return repo.index.stages


@pytest.mark.parametrize("study", FILES)
def test_every_setting_loads_and_every_run_has_a_stage(study, stages):
    path = FILES[study]
    for kind, section in (
        (SimulateParams, "simulate"),
        (PrepareParams, "prepare"),
        (RuntimeParams, "runtime"),
    ):
        load_section(kind, path, section)
    assert load_section(StudyParams, path, "study").name == study
    for row, spec in read_section(path, "rows").items():
        evaluate_params(path, row)
        assert spec["model"].get("baseline") in TRACKERS | FORECASTERS or load_settings(path, row)
    runs = [
        v
        for sweep in read_section(path, "sweeps").values()
        for v in validate(Sweep, sweep, "").variants()
    ]
    assert {run.row for run in runs} == read_section(path, "rows").keys()
    assert (
        len(set(runs))
        == len(runs)
        == sum(f"--summary results/{study}/" in stage.cmd for stage in stages)
    )


def test_each_stage_depends_on_the_code_that_it_imports_and_no_other(stages):
    graph = grimp.build_graph(
        "savipp_core", "savipp_pipelines", "savipp_model", "savipp_evaluation", cache_dir=None
    )
    imported = {
        command: {
            f"{module}.".replace(".", "/")
            for module in graph.find_upstream_modules(entry) | {entry}
        }
        for command, entry in ENTRIES.items()
    }
    for stage in stages:
        modules = imported[stage.cmd.split()[3]]
        code = [
            dep.def_path.partition("/")[2].removesuffix(".py") + "/"
            for dep in stage.deps
            if dep.def_path.startswith(("core/", "pipelines/", "model/", "evaluation/"))
        ]
        assert not [m for m in modules if not m.startswith(tuple(code))], stage.addressing
        assert all(any(module.startswith(part) for module in modules) for part in code), (
            stage.addressing
        )


def test_the_waymo_study_has_the_papers_settings():
    settings = load_settings(FILES["waymo"], "savipp")
    train, sweep = settings.train, read_section(FILES["waymo"], "sweeps")["noise"]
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
    assert not isinstance(settings.model, ForecasterConfig)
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

"""The identity is read from the source, and here the interpreter says what really ran."""

import contextlib
import importlib
import pkgutil
import shlex
import sys
import threading
from traceback import walk_stack

import jax
import numpy as np
import PIL.Image
import pytest

from savipp_core.code_identity import PACKAGES
from savipp_core.hashing import package_folder
from savipp_model.families.registry import FAMILIES
from savipp_pipelines.prepare.sources import SOURCES
from savipp_workflow.plan.code import ENTRIES
from savipp_workflow.plan.study import Plan
from savipp_workflow.workspace import Workspace
from tests.commands import savipp
from tests.shared_data import need
from tests.workflow.workspaces import write_video

# These only lock, show, log or set the machine up, as does all that they call.
NO_RESULT = {"progress", "errors", "outputs", "bucket_lock", "cache", "allocator", "code_identity"}
NO_RESULT |= {"job", "logs", "resuming", "validation", "validation_callback", "backend", "summary"}
# These count through the settings that they give, which are in the identity too.
SETTINGS = {"registry", "presets", "config", "settings", "params", "user_code"}
COMMON = """
train: {steps: 2, batch_size: 2, frames: 3}
runtime: {validation_batches: 0, validation_clips: 0}
evaluate: {frames: 3, objects: 2, horizons: [1]}
"""
STREETS = """
simulate: {training_scenes: 1, validation_scenes: 1, masks: true, frames: 12, scenes: %s}
prepare: {size: 32x48}
"""
STUDIES = {
    "region": (STREETS % "street", "savipp_lite, box_copy, box_flow, kmeans_depth"),
    "savi": (STREETS % "street" + "verify: {segments: 1, frames: 1}", "savipp_mini, savipp_small"),
    "simone": (STREETS % "still", "simone_lite"),
    "crw": (STREETS % "street", "crw_lite"),
    "forecaster": (
        "data: {source: labelmaps, path: maps, training_frames: ':20', validation_frames: '20:'}\n"
        "prepare: {classes: cityscapes, truth: drawn}\nrows: {forecaster: {train: {frames: 6}}}",
        "forecaster, copy_last",
    ),
    "frames": ("data: {source: frames, path: videos}\nprepare: {source_fps: 5}", "box_copy"),
    "kitti": (
        "data: {source: kitti, path: kitti, training: ['0000=0:7'], validation: ['0001=0:7']}\n"
        "prepare: {size: 48x160}",
        "savipp_dino",
    ),
}


@contextlib.contextmanager
def tracing():
    called = set()

    def note(frame, event, _):
        module = frame.f_globals.get("__name__") or ""
        name = frame.f_code.co_qualname.split(".")[0]
        if event == "call" and module.startswith("savipp") and (module, name) not in called:
            callers = (each.f_globals.get("__name__") or "" for each, _ in walk_stack(frame))
            ours = {each.rpartition(".")[2] for each in callers if each.startswith("savipp")}
            if ours.isdisjoint(NO_RESULT) and module.rpartition(".")[2] not in SETTINGS:
                called.add((module, name))

    threading.setprofile(note)
    sys.setprofile(note)
    try:
        yield called
    finally:
        sys.setprofile(None)
        threading.setprofile(None)


def plan_of(study, folder):
    data, rows = STUDIES[study]
    (folder / "params.yaml").write_text(f"{COMMON}{data}\nsweeps: {{all: {{rows: [{rows}]}}}}")
    return Plan(Workspace(folder))


def test_the_studies_here_have_every_command_family_and_source(tmp_path):
    plans = [plan_of(study, tmp_path) for study in STUDIES]
    assert {stage.command for plan in plans for stage in plan.stages} == set(ENTRIES)
    runs = [(plan, run) for plan in plans for run in plan.runs]
    assert {run.training.family.name for _, run in runs if run.training} == set(FAMILIES)
    assert {plan.data_of(run).data.source for plan, run in runs} == set(SOURCES)


@pytest.mark.parametrize(
    "study",
    [s if s == "region" else pytest.param(s, marks=pytest.mark.long) for s in STUDIES],
)
def test_every_function_that_a_stage_really_calls_is_in_its_identity(study, tmp_path, monkeypatch):
    for package in PACKAGES:  # importing runs what every model and source defines
        for module in pkgutil.walk_packages([str(package_folder(package))], f"{package}."):
            if not module.name.endswith(("__main__", "toolkit")):
                importlib.import_module(module.name)
    monkeypatch.chdir(tmp_path)
    if study == "kitti":
        (tmp_path / "kitti").symlink_to(need("kitti_drives"))
    write_video(tmp_path / "videos/training/a")
    write_video(tmp_path / "videos/validation/b")
    (tmp_path / "maps").mkdir()
    for time in range(30):
        classes = np.zeros((32, 64), np.uint8)
        classes[8:20, time : time + 12] = 13
        PIL.Image.fromarray(classes).save(tmp_path / f"maps/{time:03d}.png")
    plan, missed = plan_of(study, tmp_path), set()
    for stage in plan.stages:
        arguments = shlex.split(stage.fill(" ".join(stage.arguments)))
        arguments += ["--direct_num_workers=1"] * (stage.command == "prepare")
        arguments += ["--set=train.episodes=4"] * (stage.command == "train")
        jax.clear_caches()  # or a model that another test has traced would not run
        with tracing() as called:
            savipp(*arguments)
        used = plan.sources.reach(stage.code)
        assert len(called) > 8
        missed |= {
            (stage.name, module, name)
            for module, name in called
            if name not in used.get(module, ())
            and not name.startswith(("<", "__", "require_"))
            and module not in ("savipp.cli", "savipp.cli.failures", "savipp.cli.options")
        }
    assert missed == set()

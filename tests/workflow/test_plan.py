"""From params to stages, without running any."""

import json
import shlex

import pytest
from dvc.repo import Repo

from savipp_core.errors import SavippError
from savipp_workflow import pipeline_file
from savipp_workflow.audit.rerun import figures_agree
from savipp_workflow.plan.study import Plan
from savipp_workflow.workspace import Workspace
from tests.commands import run, savipp
from tests.workflow.workspaces import savipp_in


@pytest.fixture
def plan(tmp_path):
    def of(text):
        (tmp_path / "params.yaml").write_text(text)
        return Plan(Workspace(tmp_path))

    return of


def names(plan, group):
    return [stage.key for stage in plan.stages if stage.group == group]


def test_a_run_that_two_sweeps_ask_for_is_made_once_and_a_baseline_has_no_seed(plan):
    made = plan(
        "sweeps:\n"
        "  first: {rows: [savipp_lite, box_flow], seeds: [0, 1]}\n"
        "  rate: {rows: [savipp_lite], train.learning_rate: [0.015, 1e-3], train.seed: [0]}"
    )
    assert names(made, "train") == [
        "savipp_lite-0",
        "savipp_lite-1",
        "savipp_lite-learning_rate=0.001-0",
    ]
    assert names(made, "baseline") == ["box_flow"]


@pytest.mark.parametrize(
    ("data", "prepared"),
    [
        ("{source: waymo, path: a, training_segments: 7, sizes: [8x8]}", "waymo training"),
        ("{source: movi, path: a, variants: [movi_c]}", "movi 'movi_c/128x128/1.0.0/"),
        (
            "{source: labelmaps, path: a, training_frames: ':6', validation_frames: '6:'}",
            "labelmaps .",
        ),
        ("{blocks: [still], block_scenes: {training_scenes: 2}}", "movi out/study/raw/still"),
    ],
)
def test_each_source_is_prepared_from_its_layout(plan, data, prepared):
    chosen = "data: [still]" if "blocks" in data else ""
    made = plan(f"data: {data}\nsweeps: {{all: {{rows: [box_copy], {chosen}}}}}")
    first = next(stage for stage in made.stages if stage.command == "prepare")
    assert first.fill(first.arguments[0]).startswith(f"prepare {prepared}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "sweeps: {a: {rows: [savipp], train.lerning_rate: [1]}}",
            "a: .*unknown key 'lerning_rate'",
        ),
        ("sweeps: {a: {rows: [savipp], seed: [1]}}", "unknown key 'seed'"),
        ("sweeps: {a: {rows: [savipp], seeds: 1}}", "as a list"),
        ("sweeps: {a: {rows: [nope]}}", "'nope' is neither"),
        ("sweeps: {a: {rows: ['a; touch MARK']}}", "may have only letters"),
        ("sweeps: {a: {rows: [savipp], class_order: ['$(ls)']}}", "should be 'original'"),
        ("sweeps: {a: {rows: [savipp], data: [night]}}", "data must be left out"),
        (
            "sweeps: {a: {rows: [savipp], seeds: [9]}, b: {rows: [savipp], noise_cm: [9]}}",
            "savipp-9",
        ),
        ("sweeps: {a: {rows: [savipp]}}\nstudy: {featured: other}", "must be one of savipp"),
        (
            "sweeps: {a: {rows: [savipp]}}\ndata: {source: kitti, path: a}",
            "training: Field required",
        ),
        ("sweeps: {a: {rows: [b]}}\nrows: {b: {model: {imported: true}}}", "Add box_copy"),
        ("sweeps: {}", "asks for no run"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(plan, text, message):
    with pytest.raises(SavippError, match=message):
        plan(text)


def test_a_users_text_reaches_its_command_as_text(tmp_path):
    savipp("init", tmp_path, "--study=camvid")
    text = "it's  ${study.name} `ls` $HOME --x"
    sweep = f'sweeps:\n  who: {{rows: [copy_last], prepare.truth: ["{text}", other]}}\n'
    params = tmp_path / "params.yaml"
    params.write_text(params.read_text().replace("sweeps:\n", sweep))
    savipp_in(tmp_path, "sync")
    with Repo(str(tmp_path)) as repo:
        words = [word for stage in repo.index.stages for word in shlex.split(stage.cmd)]
    given = [word.partition("=")[2] for word in words if word.startswith('prepare.truth="')]
    assert {json.loads(value) for value in given} == {text}
    assert not any("  " in word for word in words)  # which dvc.lock can lose


def test_shards_in_a_bucket_are_checked_every_time_and_may_be_shared_on_request(plan):
    text = "data: {source: waymo, path: 'gs://a/b'}\nsweeps: {a: {rows: [box_copy]}}\n"
    local = pipeline_file.pipeline_text(plan(text)).partition("  prepare:")[2]
    changed = text + "prepare: {bucket: 'gs://a/c'}\nstudy: {share_frames: true}"
    remote = pipeline_file.pipeline_text(plan(changed)).partition("  prepare:")[2]
    assert ("always_changed" in local, "push: false" in local) == (False, True)
    assert ("always_changed" in remote, "push: false" in remote) == (True, False)


def test_on_other_hardware_only_scores_have_half_a_point_of_slack():
    assert not figures_agree({"last_loss": 0.05}, {"last_loss": 0.54})
    assert figures_agree({"last_loss": 0.05}, {"last_loss": 0.052})
    assert figures_agree({"tracking": {"com": 0.05}}, {"tracking": {"com": 0.54}})
    assert not figures_agree({"tracking": {"objects": 100.0}}, {"tracking": {"objects": 101.0}})
    assert figures_agree(
        {"shard": "shards/a-01.array_record"}, {"shard": "shards/a-02.array_record"}
    )


def test_a_commit_that_git_will_not_tell_is_not_recorded_as_clean(tmp_path):
    run("git", "init", tmp_path)
    command = "savipp", "--provenance=made.json", "simulate", "--out=raw"
    output = run(*command, cwd=tmp_path, code=1, GIT_TEST_ASSUME_DIFFERENT_OWNER="1")
    assert "safe.directory" in output
    assert not (tmp_path / "made.json").exists()

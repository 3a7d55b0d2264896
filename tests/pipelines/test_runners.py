"""The same shards from every runner and through a bucket, and the Dataflow job graph."""

import os
import pickle
import re
import sys
import tomllib

import psutil
import pytest
from apache_beam.internal import pickler
from apache_beam.internal.gcp import auth
from apache_beam.runners.dataflow import dataflow_runner

from savipp import open_dataset
from savipp_core import bucket_lock, storage
from savipp_core.errors import SavippError
from savipp_pipelines.prepare import dataflow, pipeline, worker
from savipp_pipelines.prepare import run as launcher
from savipp_pipelines.prepare.options import PrepareParams
from savipp_pipelines.prepare.source import File, Unit
from tests.commands import finish, kill, run, savipp, shard_bytes, start, wait_for
from tests.shared_data import ROOT


def arguments(source, out):
    return "prepare", "waymo", source, "--out", out, "--size=16x24"


def planned(streets, out):
    return launcher.plan(
        "waymo", [str(streets / "raw/training")], str(out), PrepareParams(size="16x24")
    )


def test_two_workers_write_the_same_files_as_one(streets, tmp_path):
    output = run("savipp", *arguments(streets / "raw/training", tmp_path), "--direct_num_workers=2")
    assert "Kept 40 of 80 frames" in output
    assert shard_bytes(tmp_path) == shard_bytes(streets / "training")
    assert (tmp_path / "manifest.json").read_bytes() == (
        streets / "training/manifest.json"
    ).read_bytes()


def test_no_usable_segment_on_two_workers_is_a_clear_error(tmp_path):
    (tmp_path / "a.tfrecord").write_text("<html>Please sign in</html>")
    output = run("savipp", *arguments(tmp_path, tmp_path / "out"), "--direct_num_workers=2", code=1)
    assert "no usable segment" in output
    assert "Traceback" not in output


def test_the_local_runner_is_named_and_workers_start_for_big_jobs_only():
    """Beam's default runner first downloads another."""
    for size, workers in ((1 << 20, 1), (1 << 30, min(len(os.sched_getaffinity(0)), 20))):
        units = [Unit(str(i), (File("a.tar", "member", 0, size),)) for i in range(20)]
        settings, processes = pipeline.with_runner_defaults({"runner": "DirectRunner"}, units)
        assert (settings["runner"], processes) == ("FnApiRunner", workers)


def test_beams_own_workers_are_used_when_asked_for():
    asked = {"direct_running_mode": "multi_processing", "direct_num_workers": 3}
    assert pipeline.with_runner_defaults(asked, []) == (asked | {"runner": "FnApiRunner"}, 1)


@pytest.fixture
def at_work(streets, tmp_path):
    """A launcher and its two workers, each held in the middle of a unit."""
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys, time\n"
        "if '--multiprocessing-fork' in sys.argv:\n"
        "    from savipp_pipelines.prepare import worker\n"
        f"    mark = lambda: open(f'{tmp_path}/{{os.getpid()}}.busy', 'w').close()\n"
        "    worker._convert = lambda *_: (mark(), time.sleep(600))\n"
    )
    command = *arguments(streets / "raw/training", tmp_path / "out"), "--direct_num_workers=2"
    process = start("savipp", *command, PYTHONPATH=str(tmp_path))
    wait_for(lambda: len(list(tmp_path.glob("*.busy"))) == 2, process)
    yield process, [psutil.Process(int(path.stem)) for path in tmp_path.glob("*.busy")]
    kill(process)


def test_workers_open_no_port_and_end_with_a_killed_launcher(at_work):
    process, workers = at_work
    assert not [c for p in (psutil.Process(process.pid), *workers) for c in p.net_connections()]
    process.kill()
    process.communicate(timeout=120)  # its output stays open for as long as a worker lives


def test_a_killed_worker_is_a_clear_error(at_work, tmp_path):
    process, workers = at_work
    workers[0].kill()
    output = finish(process, 1)
    assert "A worker stopped" in output
    assert "Traceback" not in output
    assert not (tmp_path / "out/manifest.json").exists()


def test_dask_writes_the_same_shards(streets, tmp_path):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        flags = (
            "--runner=DaskRunner",
            f"--dask_client_address={cluster.scheduler_address}",
        )
        run("savipp", *arguments(streets / "raw/training", tmp_path), *flags)
    assert shard_bytes(tmp_path) == shard_bytes(streets / "training")


def test_a_bucket_gets_the_same_shards_and_a_local_manifest_watches_them(
    bucket, streets, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    command = *arguments(f"{bucket}/raw/*.tfrecord", "local"), f"--bucket={bucket}/prepared"
    savipp(*command)
    shards = storage.files_in(f"{bucket}/prepared/local/shards")
    assert {p.rpartition("/")[2]: storage.read_bytes(p) for p in shards} == shard_bytes(
        streets / "training"
    )
    assert [path.name for path in (tmp_path / "local").glob("[!.]*")] == ["manifest.json"]
    for folder in ("local", f"{bucket}/prepared/local"):
        assert (
            open_dataset(folder)[0].frames == open_dataset(streets / "training")[0].frames
        ).all()
    assert "agree" in savipp("verify", "local", "--segments=1", "--frames=1")

    storage.delete(shards[0])
    storage.write_bytes(shards[1], storage.read_bytes(shards[1])[::-1])
    output = savipp("check", "local", fails=True)
    assert f"{shards[0]} is missing" in output
    assert f"{shards[1]} was altered" in output
    assert "Reused 2" in savipp(*command)
    savipp("check", "local")


def test_two_folders_never_share_a_prefix_of_the_bucket(streets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    params, inputs = PrepareParams(bucket="gs://test/shards"), [str(streets / "raw/training")]
    outs = "train", "../train", ".train", "../../train", "train."
    assert len({launcher.plan("waymo", inputs, out, params)[0].out for out in outs}) == len(outs)


def test_one_writer_a_prefix_until_it_dies(bucket, monkeypatch):
    monkeypatch.setattr(bucket_lock, "HEARTBEAT_S", 0.25)
    command = arguments(f"{bucket}/raw", f"{bucket}/out")
    with bucket_lock.exclusive_prefix(f"{bucket}/out"):
        assert "Another process" in savipp(*command, fails=True)
    storage.write_bytes(f"{bucket}/out/.lock", b"left by a killed process")
    assert "Kept 40" in savipp(*command)
    assert storage.size_of(f"{bucket}/out/.lock") is None


def test_a_writer_that_slept_through_a_takeover_stops_and_leaves_the_lock(bucket):
    with bucket_lock.exclusive_prefix(f"{bucket}/out") as check:
        check()
        storage.write_bytes(f"{bucket}/out/.lock", b"the writer that took over")
        with pytest.raises(SavippError, match="Another process"):
            check()
    assert storage.read_bytes(f"{bucket}/out/.lock") == b"the writer that took over"


def test_copies_of_shards_keep_within_their_limit(bucket, tmp_path, monkeypatch):
    savipp(*arguments(f"{bucket}/raw", f"{bucket}/out"))
    dataset = open_dataset(f"{bucket}/out")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("SAVIPP_CACHE_GB", str(2.5 * dataset[0].entry.bytes / 1e9))
    first, *_ = (video.frames for video in dataset)
    assert {p.name for p in tmp_path.glob("savipp/shards/*")} == {
        v.entry.sha256 for v in dataset[2:]
    }
    assert (dataset[0].frames == first).all()


def test_a_public_bucket_is_read_with_no_credentials(monkeypatch):
    monkeypatch.delenv("STORAGE_EMULATOR_HOST", raising=False)
    assert storage._buckets.__wrapped__(None).credentials.method == "anon"


def test_the_image_has_the_beam_that_we_pin_and_all_that_the_wheel_is_built_from():
    pinned = re.search(r"^apache-beam==(\S+)", (ROOT / "requirements.txt").read_text(), re.M)[1]
    assert f"_sdk:{pinned} AS" in (ROOT / "Dockerfile").read_text()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = [*wheel["packages"], *wheel["force-include"], project["project"]["readme"]]
    kept = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)
    assert {path.partition("/")[0] for path in needed} <= set(kept)


def test_a_retried_bundle_writes_nothing_twice(streets, tmp_path):
    job, units = planned(streets, tmp_path)
    os.makedirs(job.work)
    worker.process((0, units[0]), job)
    (shard,) = (tmp_path / "shards").iterdir()
    written = shard.stat().st_mtime_ns
    worker.process((0, units[0]), job)
    assert [path.stat().st_mtime_ns for path in (tmp_path / "shards").iterdir()] == [written]


def test_only_paths_travel_and_a_shuffle_comes_before_the_work(streets, tmp_path):
    """Frames are too large for messages, and Dataflow would fuse all work onto one worker."""
    job, units = planned(streets, tmp_path)
    assert max(len(pickle.dumps(unit)) for unit in units) < 2000
    graph = pipeline.build(units, job, {"runner": "FnApiRunner"}).to_runner_api()
    steps = {step.unique_name: step for step in graph.components.transforms.values()}
    assert steps["Spread over workers"].spec.urn == "beam:transform:reshuffle:v1"
    assert list(steps["Convert"].inputs.values()) == list(
        steps["Spread over workers"].outputs.values()
    )


def test_the_dataflow_job_graph_builds_offline(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(auth._Credentials, "_credentials_init", True)
    seen = []
    build = dataflow_runner.DataflowRunner.run_pipeline
    monkeypatch.setattr(
        dataflow_runner.DataflowRunner,
        "run_pipeline",
        lambda *a, **k: seen.append(a) or build(*a, **k),
    )
    (tmp_path / "params.yaml").write_text(
        f"beam: {{runner: DataflowRunner, project: test-project, region: us-central1,\n"
        f"  no_auth: true, temp_location: '{bucket}/tmp', max_num_workers: 50}}"
    )
    command = *arguments(f"{bucket}/raw", f"{bucket}/out"), "--params", tmp_path / "params.yaml"
    assert "graph was built" in savipp(*command, "--job_name", "trial", "--dry_run=True")
    ((runner, _, options),) = seen
    settings = options.get_all_options()
    assert (runner.job.proto.name, settings["max_num_workers"]) == ("trial", 50)
    assert settings["extra_packages"][0].endswith(".whl")
    assert "cannot reach" in savipp(
        *arguments(f"{bucket}/raw", tmp_path / "out"), "--runner=DataflowRunner", fails=True
    )


WORKER = """
import importlib.util, os, sys
from apache_beam.internal import pickler
function, job, units = pickler.loads(open(sys.argv[1], "rb").read())
os.makedirs(job.work)
for numbered in enumerate(units):
    function(numbered, job)
assert "site-packages" in sys.modules["savipp_pipelines"].__file__
assert not any(map(importlib.util.find_spec, ["jax", "tensorflow", "waymo_open_dataset"]))
"""


@pytest.mark.parametrize("kind", ["released", "staged"])
def test_a_wheel_with_no_extras_runs_the_workers_code(streets, tmp_path, kind):
    """The staged wheel is the one that a Dataflow launch builds."""
    if kind == "released":
        run("uv", "build", "--wheel", "--out-dir", tmp_path, ROOT)
    else:
        dataflow.build_worker_wheel(tmp_path)
    python = tmp_path / "venv/bin/python"
    run("uv", "venv", "--python", sys.executable, tmp_path / "venv")
    run(
        "uv",
        "pip",
        "install",
        "--python",
        python,
        "--constraint",
        ROOT / "requirements.txt",
        *tmp_path.glob("*.whl"),
    )
    (tmp_path / "work").write_bytes(
        pickler.dumps((worker.process, *planned(streets, tmp_path / "out")))
    )
    run(python, "-c", WORKER, tmp_path / "work", cwd=tmp_path)
    assert shard_bytes(tmp_path / "out") == shard_bytes(streets / "training")

"""More devices, more hosts and less memory must not change what is learned."""

import contextlib
import json
import shutil
import signal
import sys

import jax
import numpy as np
import pytest

from savipp import load_model
from savipp_core import storage
from savipp_core.params import Params, read_params
from savipp_model.families import slot_tracker
from savipp_model.interface import Batch
from savipp_model.runs import backend
from savipp_model.runs.settings import RuntimeParams, load_settings
from savipp_model.training import checkpoints
from savipp_model.training.train import make_trainer
from tests.commands import (
    finish,
    free_port,
    kill,
    run,
    saved_steps,
    savipp,
    snapshot,
    start,
    wait_for,
)
from tests.shared_data import ROOT


@pytest.fixture
def command(streets, tiny, tmp_path):
    return (
        "train",
        streets / "training",
        "--validation",
        streets / "validation",
        "--out",
        tmp_path,
        *tiny,
    )


def assert_same_losses(first, second, rtol=1e-4):
    for name in ("loss", "gradient_norm", "validation_loss"):
        curves = [
            np.loadtxt(folder / f"curves/plots/metrics/{name}.tsv", skiprows=1)
            for folder in (first, second)
        ]
        np.testing.assert_allclose(*curves, rtol=rtol)


def two_hosts(*command):
    cluster = f"--coordinator=127.0.0.1:{free_port()}", "--hosts=2"
    return [
        start("savipp", *command, *cluster, f"--host={host}", GLOO_SOCKET_IFNAME="lo")
        for host in (0, 1)
    ]


@contextlib.contextmanager
def running(hosts):
    try:
        yield hosts
    finally:
        [kill(process) for process in hosts if process.poll() is None]


def test_eight_devices_agree_with_one_and_their_checkpoint_restores_on_one(
    command, tiny_run, tmp_path
):
    run("savipp", *command, JAX_NUM_CPU_DEVICES="8")
    assert_same_losses(tmp_path, tiny_run)
    shutil.rmtree(next(tmp_path.glob("checkpoints/*/6")))
    (tmp_path / "run.json").unlink()
    assert "Resuming from step 4" in savipp(*command)
    assert_same_losses(tmp_path, tiny_run)


def test_two_hosts_agree_with_one(command, tiny_run, tmp_path):
    """Both save to one folder, and both take the validation steps."""
    with running(two_hosts(*command)) as hosts:
        [finish(process) for process in hosts]
    assert_same_losses(tmp_path, tiny_run)
    assert len(list(tmp_path.glob("checkpoints/*/6/state/ocdbt.process_*"))) == 2


def test_sigterm_to_one_host_stops_both_at_one_step(command, tmp_path):
    with running(two_hosts(*command, "--steps=100000")) as hosts:
        wait_for(lambda: saved_steps(tmp_path), hosts[0])
        hosts[1].send_signal(signal.SIGTERM)
        endings = [
            finish(process, 143).partition("Saved at step ")[2].split()[0] for process in hosts
        ]
    assert endings[0] == endings[1]
    assert any(tmp_path.glob(f"checkpoints/*/{endings[0]}"))


@pytest.mark.long
def test_two_hosts_are_killed_and_resume_in_a_bucket(bucket, command, tmp_path):
    longer = *command, "--steps=200", "--set=runtime.checkpoint_every=100"
    remote = *longer, f"--out={bucket}/run"

    def is_saved():
        runs = storage.folders_in(f"{bucket}/run/checkpoints")
        return runs and storage.size_of(f"{runs[0]}/100/commit_success.txt")

    with running(two_hosts(*remote)) as hosts:
        wait_for(is_saved, hosts[0])
    assert storage.size_of(f"{bucket}/run/run.json") is None
    with running(two_hosts(*remote)) as hosts:
        assert all("Resuming from step 100" in finish(process) for process in hosts)
    with running(two_hosts(*longer)) as hosts:
        [finish(process) for process in hosts]
    resumed = storage.read_bytes(f"{bucket}/run/weights.safetensors")
    assert resumed == (tmp_path / "weights.safetensors").read_bytes()


@pytest.mark.long
def test_two_hosts_take_a_trial(command, tmp_path):
    with running(two_hosts(*command, "--steps=40", "--trial")) as hosts:
        [finish(process) for process in hosts]
    assert json.loads((tmp_path / "trial/timing.json").read_text())["devices"] == 2


def test_a_checkpoint_is_a_few_objects_except_on_an_emulator(monkeypatch, tmp_path):
    """Its files are local here. The form with many is still read."""
    monkeypatch.setattr(storage, "is_remote", lambda path: True)
    monkeypatch.setattr(storage, "folders_in", lambda path: [])
    monkeypatch.setattr(checkpoints, "for_orbax", str)
    state = {str(number): np.full(2, number, np.float32) for number in range(50)}
    device = jax.sharding.SingleDeviceSharding(jax.devices()[0])
    for step, emulator in enumerate(["http://127.0.0.1:9", ""], 1):
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", emulator)
        saved = checkpoints.Checkpoints(str(tmp_path))
        if step > 1:
            np.testing.assert_equal(jax.device_get(saved.restore(state, device)[0]), state)
        saved.save(step, state, {})
        saved.close()
    assert len(snapshot(tmp_path / "1")) > 100 > 20 > len(snapshot(tmp_path / "2"))


def test_xla_is_given_no_bucket_for_a_folder():
    program = """
from jax._src import compiler
from savipp_model.runs import backend
backend.on_accelerator = lambda: True
backend.keep_compiled_programs("gs://bucket/run")
whole = compiler.get_compile_options(1, 1)  # which owns the memory of its parts
options = whole.executable_build_options.debug_options
print([backend.jax.config.jax_compilation_cache_dir, options.xla_gpu_per_fusion_autotune_cache_dir])
"""
    assert run(sys.executable, "-c", program) == "['gs://bucket/run/compiled', '']\n"


def test_a_job_that_was_given_accelerators_does_not_train_on_the_cpu(
    command, monkeypatch, tmp_path
):
    monkeypatch.setenv("SAVIPP_ACCELERATOR", "gpu")
    assert "given GPUs, and JAX sees only the CPU" in savipp(*command, fails=True)
    assert not saved_steps(tmp_path)


def test_accumulation_and_rematerialisation_agree_with_neither(command, tiny_run, tmp_path):
    savipp(*command, "--accumulate=4", "--rematerialise")
    assert_same_losses(tmp_path, tiny_run)


@pytest.mark.parametrize(
    ("preset", "setting"),
    [("simone_lite", {"model.slot_grid": [2, 2]}), ("crw_lite", {"model.edge_dropout": 0.3})],
)
def test_accumulation_leaves_each_clip_its_random_numbers(preset, setting):
    settings = load_settings(Params().varied(setting), preset)
    batch = Batch(np.random.default_rng(0).random((1, 2, 16, 16, 3), np.float32).repeat(4, axis=0))
    by_clip = []
    for parts in (1, 2):
        trainer = make_trainer(settings, RuntimeParams(accumulate=parts))
        state = trainer.initial_state(trainer.architecture.initial_weights(0), 0)
        by_clip.append(sum(jax.jit(trainer.step)(state, batch)[1].losses.terms.values()))
    assert len(np.unique(by_clip[0])) == 4  # the clips are alike, so only chance tells them apart
    np.testing.assert_allclose(*by_clip, rtol=1e-5)


def test_tracking_asks_for_true_float32(tiny_run):
    model = load_model(tiny_run)
    given = model.network[:2]
    state = slot_tracker.start(*given, np.zeros((1, 2, 4), np.float32), model.size)
    program = slot_tracker.advance.lower(*given, np.zeros((1, 2, *model.size, 3), np.uint8), state)
    products = [line for line in program.as_text().splitlines() if ".dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)


def paper_batch(batch, frames=6, size=(128, 192), objects=10):
    shapes = (batch, frames, *size, 3), (batch, frames, objects, 4), (batch, frames, *size)
    return Batch(*(jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes))


def test_the_paper_size_step_lowers_for_tpu_in_bfloat16():
    settings = load_settings(
        read_params(ROOT / "studies/waymo/params.yaml"), "savipp", precision="bfloat16"
    )
    trainer = make_trainer(settings, RuntimeParams(rematerialise=True))
    state = jax.eval_shape(trainer.initial_state, trainer.architecture.weight_shapes(), 0)
    leaves, structure = jax.tree.flatten((state, paper_batch(settings.train.batch_size)))

    def step(*flat):
        return jax.tree.leaves(trainer.step(*structure.unflatten(flat)))

    exported = jax.export.export(jax.jit(step), platforms=["tpu"])(*leaves)
    convolutions = [
        line for line in exported.mlir_module().splitlines() if "stablehlo.convolution" in line
    ]
    assert convolutions
    assert all("xbf16>" in line for line in convolutions)
    products = [line for line in exported.mlir_module().splitlines() if ".dot_general" in line]
    in_float32 = [line for line in products if "xbf16>" not in line]
    assert in_float32
    assert all("HIGHEST" in line for line in in_float32)  # or a TPU would round them to bfloat16
    assert {out.dtype for out in exported.out_avals} <= {
        np.dtype(t) for t in ("float32", "int32", "uint32")
    }


def test_bfloat16_stays_close_to_float32(command, tiny, tiny_run, tmp_path):
    (params := tmp_path / "params.yaml").write_text(
        tiny[1].read_text().replace("train: {", "train: {precision: bfloat16, ")
    )
    savipp(*command, "--params", params)
    assert_same_losses(tmp_path, tiny_run, rtol=0.1)
    assert (tmp_path / "weights.safetensors").read_bytes() != (
        tiny_run / "weights.safetensors"
    ).read_bytes()


@pytest.mark.parametrize(
    ("visible", "tasks", "local", "expected"),
    [
        ("0,1,2,3", 2, 0, [0, 1, 2, 3]),
        ("0,1,2,3", 4, 1, [2, 3]),
        ("2", 8, 2, [0]),
        ("", 2, 0, None),
    ],
)
def test_a_slurm_task_takes_its_whole_share_of_gpus(monkeypatch, visible, tasks, local, expected):
    slurm = {"NTASKS": tasks, "STEP_NUM_NODES": 2, "LOCALID": local, "GPUS_ON_NODE": 4}
    for name, value in slurm.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert backend._slurm_gpus() == expected


@pytest.mark.parametrize(
    ("name", "address", "is_bound"),
    [("node1", "10.0.0.5", True), ("node1", "127.0.1.1", False), ("localhost", "127.0.0.1", True)],
)
def test_the_coordinator_never_hides_behind_debians_alias(monkeypatch, name, address, is_bound):
    monkeypatch.setattr(backend.socket, "getaddrinfo", lambda *_: [(0, 0, 0, "", (address, 0))])
    assert backend._bind_address(f"{name}:9") == (f"{name}:9" if is_bound else None)

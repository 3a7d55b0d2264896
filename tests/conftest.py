import os
import sys
import tempfile
from pathlib import Path

import pytest

# Keep Google's clients and DVC off the network, and everything out of the user's home.
os.environ |= {
    "NO_GCE_CHECK": "true",
    "GOOGLE_APPLICATION_CREDENTIALS": "/nonexistent",
    "DVC_NO_ANALYTICS": "1",
    "JAX_PLATFORMS": os.environ.get("JAX_PLATFORMS", "cpu"),
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "UV_CACHE_DIR": os.environ.get("UV_CACHE_DIR", str(Path.home() / ".cache/uv")),
    "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface")),
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    **{f"GIT_{role}_NAME": "Test" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "test@example.com" for role in ("AUTHOR", "COMMITTER")},
}
if "SAVIPP_TEST_CACHE" not in os.environ:  # pytest's workers inherit it, and share compilations
    _cache = tempfile.TemporaryDirectory(prefix="savipp-tests-")
    os.environ["SAVIPP_TEST_CACHE"] = _cache.name
os.environ["XDG_CACHE_HOME"] = os.environ["SAVIPP_TEST_CACHE"]

# Importing it closes the log handlers made before, and absl's would close pytest's own stream.
import submitit  # noqa: F401
from hypothesis import settings

from savipp_core import storage
from tests import shapes
from tests.commands import free_port, savipp
from tests.slurm import one_node_cluster, why_no_slurm

shapes.check_in("savipp_model", "savipp_evaluation.scoring", "savipp_core.boxes")

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# The paper's architecture with next to no width, for tests of the trainer rather than of learning.
TINY = """
rows:
  tiny:
    model:
      preset: savipp_small
      slots: 3
      slot_width: 8
      init_hidden: 8
      encoder: {backbone: {widths: [8], strides: [4], blocks: [0]}, mlp: 8}
      corrector: {qkv: 8}
      predictor: {heads: 1, qkv: 8, mlp: 8}
      decoder: {widths: [8, 8]}
      readout: {hidden: 8}
train: {steps: 6, batch_size: 8, frames: 3, optimiser: adam, learning_rate: 0.003,
  warmup_steps: 1, crop_cover: 0.75, noise_cm: 10}
runtime: {checkpoint_every: 2, validation_batches: 2}
"""


@pytest.fixture(scope="session")
def streets(tmp_path_factory):
    """Simulated segments under raw/, and their shards under training/ and validation/."""
    root = tmp_path_factory.mktemp("streets")
    savipp(
        "simulate", "--out", root / "raw", "--training-scenes=4", "--validation-scenes=3", "--masks"
    )
    for split in ("training", "validation"):
        savipp("prepare", "waymo", root / "raw" / split, "--out", root / split, "--size=16x24")
    return root


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The flags that choose the tiny model."""
    path = tmp_path_factory.mktemp("params") / "params.yaml"
    path.write_text(TINY)
    return ["--params", path, "--model", "tiny"]


@pytest.fixture(scope="session")
def tiny_run(streets, tiny, tmp_path_factory):
    run = tmp_path_factory.mktemp("tiny_run")
    savipp(
        "train", streets / "training", "--out", run, *tiny, "--validation", streets / "validation"
    )
    return run


@pytest.fixture
def bucket(streets, monkeypatch):
    """A storage emulator on loopback, with the training segments under gs://test/raw."""
    from gcp_storage_emulator.server import create_server

    port = free_port()
    for client in ("STORAGE_EMULATOR_HOST", "TENSORSTORE_GCS_HTTP_URL"):
        monkeypatch.setenv(client, f"http://127.0.0.1:{port}")
    monkeypatch.setattr("socketserver.TCPServer.request_queue_size", 256)  # Orbax writes at once
    server = create_server("127.0.0.1", port, in_memory=True, default_bucket="test")
    server.start()
    for path in (streets / "raw/training").iterdir():
        storage.copy(str(path), f"gs://test/raw/{path.name}")
    yield "gs://test"
    server.stop()


@pytest.fixture(scope="session")
def slurm(tmp_path_factory):
    if reason := why_no_slurm():
        pytest.skip(reason)
    with one_node_cluster(tmp_path_factory.mktemp("slurm")) as prefix:
        yield prefix

"""The encoder against Hugging Face's own implementation, and where its weights come from."""

import dataclasses

import huggingface_hub
import jax
import numpy as np
import pytest
import safetensors.numpy

from savipp_core.errors import SavippError
from savipp_model.families.region.config import RegionConfig
from savipp_model.families.region.network.dinov2.config import Dinov2Config
from savipp_model.layers.architecture import Architecture
from savipp_model.runs.pretrained import FOLDER_VARIABLE, pretrained_weights
from tests.commands import free_port, run
from tests.shared_data import GOLDEN, TINY_DINO, TINY_DINO_FOLDER

TINY = Dinov2Config(**TINY_DINO | {"taps": (1, 2), "products": "float32"})


def outputs(encoder, cells, images):
    architecture = Architecture(RegionConfig(encoder=encoder, cells=cells))
    weights = architecture.initial_weights(0) | pretrained_weights(architecture.config)

    @jax.jit
    def apply(weights, images):
        model = architecture.with_weights(weights)
        return model.encoder.hidden_states(images / 255), model.encode(images)

    return apply(weights, images)


def assert_close(ours, theirs, tolerance):
    assert len(ours) == len(theirs)
    for layer, (mine, true) in enumerate(zip(ours, theirs, strict=True)):
        assert np.abs(mine - true).max() < tolerance * np.abs(true).max(), layer


def test_every_layer_matches_on_random_weights(monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(TINY_DINO_FOLDER))
    golden = safetensors.numpy.load_file(TINY_DINO_FOLDER / "outputs.safetensors")
    states, tokens = outputs(TINY, 4, golden["images"])
    assert_close(states, golden["hidden_states"], 1e-5)
    assert_close(tokens[..., 16:].reshape(2, 16, 16), golden["last"][:, 1:], 1e-5)


@pytest.mark.parametrize(("products", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.03)])
def test_every_layer_matches_on_the_published_weights(products, tolerance):
    encoder = Dinov2Config(taps=(12,), products=products)
    try:
        huggingface_hub.hf_hub_download(
            encoder.repository, "model.safetensors", revision=encoder.revision
        )
    except OSError:
        pytest.skip(f"{encoder.repository} is not in the Hub's cache, and cannot be downloaded")
    rows, columns = np.indices((168, 168))
    channels = [rows * columns % 251, (rows // 21 + columns // 12) % 2 * 200, rows + columns // 2]
    states, tokens = outputs(encoder, 12, np.stack(channels, -1).astype(np.uint8)[None])
    golden = safetensors.numpy.load_file(GOLDEN / "dinov2_small.safetensors")
    assert_close([state[:, ::29, ::3] for state in states], golden["hidden_states"], tolerance)
    assert_close(tokens.reshape(1, 144, -1)[:, 28::29, ::3], golden["last"][:, 1:], tolerance)


@pytest.mark.parametrize(
    ("folder", "change", "message"),
    [
        (GOLDEN, {}, "there is no .*model.safetensors. Download https://"),
        (TINY_DINO_FOLDER, {"sha256": "0" * 64}, f"has the SHA-256 {TINY.sha256}"),
        (TINY_DINO_FOLDER, {"taps": (3,)}, "does not fit model.encoder"),
    ],
)
def test_other_weights_are_refused(monkeypatch, folder, change, message):
    monkeypatch.setenv(FOLDER_VARIABLE, str(folder))
    with pytest.raises(SavippError, match=message):
        pretrained_weights(RegionConfig(encoder=dataclasses.replace(TINY, **change)))


def test_offline_it_says_what_to_download(streets, tmp_path):
    nowhere = {"HF_HOME": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
    command = "train", streets / "training", "--model=savipp_dino", "--out", tmp_path / "run"
    output = run("savipp", *command, code=1, HF_HUB_OFFLINE="1", **nowhere)
    assert f"facebook/dinov2-small/resolve/{Dinov2Config.revision}/model.safetensors" in output
    assert FOLDER_VARIABLE in output
    assert "Traceback" not in output
    assert not (tmp_path / "run").exists()

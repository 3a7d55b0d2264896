"""Our decoder against Waymo's toolkit."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from savipp import open_dataset
from savipp_core import storage
from savipp_core.hashing import file_digest
from savipp_core.manifest import write_manifest
from savipp_core.shard import ShardWriter
from savipp_pipelines.verify.compare import VerifyParams, verify
from tests import waymo_files as w
from tests.commands import savipp


@pytest.fixture(scope="module")
def full_size(tmp_path_factory):
    root = tmp_path_factory.mktemp("full_size")
    savipp(
        "simulate",
        "--out",
        root,
        "--sensors=waymo",
        "--frames=1",
        "--training-scenes=1",
        "--validation-scenes=0",
    )
    return root / "training"


@pytest.mark.parametrize(("camera", "height"), [("front", 1280), ("side_left", 886)])
def test_full_size_depth_is_the_toolkits_on_the_same_pixels(full_size, tmp_path, camera, height):
    savipp("prepare", "waymo", full_size, "--out", tmp_path, "--camera", camera)
    dataset = open_dataset(tmp_path)
    result = verify(dataset, VerifyParams())
    assert dataset[0].index.camera_size == (height, 1920)
    assert result.depth_pixels > 15_000
    assert result.largest_depth_error_mm <= 0.2  # verify itself allows 10


def test_the_reduced_jpeg_is_close_to_a_full_decode(full_size, tmp_path):
    import tensorflow as tf

    savipp("prepare", "waymo", full_size, "--out", tmp_path)
    jpeg = w.read(next(full_size.iterdir()))[0].images[0].image
    expected = tf.image.resize(tf.io.decode_jpeg(jpeg), (128, 192), "area").numpy()
    assert np.abs(open_dataset(tmp_path)[0].frames[0] - expected).mean() < 2.5


def farther(frames, index):
    frames[3].points.metres[:] += 0.02


def shifted(frames, index):
    frames[3].points.columns[:] //= 2


def stained(frames, index):
    frames[3].image[5, 5] ^= 16


def nudged(frames, index):
    index.box_list.box_corners[index.box_list.box_times == 3] *= 0.99


def dropped(frames, index):
    index.box_list.box_corners[index.box_list.box_times == 3] = 0


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (farther, "depth is off"),
        (shifted, "on one side only"),
        (stained, "image is off"),
        (nudged, "another place"),
        (dropped, "box of"),
    ],
)
def test_a_planted_error_fails(streets, tmp_path, plant, message):
    """The manifest is made to match, as it would after a bug in our decoder."""
    copy = shutil.copytree(streets / "validation", tmp_path / "copy")
    dataset = open_dataset(copy)
    video = dataset[0]
    frames, path = video.read(0, len(video)), Path(video.location)
    plant(frames, video.index)
    writer = ShardWriter(path)
    for frame in frames:
        writer.add(frame)
    writer.finish(video.index)
    entry = video.entry.model_copy(
        update={"sha256": file_digest(path), "crc32c": storage.crc32c(str(path))}
    )
    write_manifest(str(copy), dataset.manifest.model_copy(update={"videos": (entry,)}))
    output = savipp("verify", copy, "--frames=10", fails=True)
    assert f"{video.name}, frame 3, differs" in output
    assert message in output


@pytest.mark.parametrize("size", ["64x96", "96x144", "50x200"])
def test_any_size_passes(streets, tmp_path, size):
    savipp("prepare", "waymo", streets / "raw/validation", "--out", tmp_path, f"--size={size}")
    assert verify(open_dataset(tmp_path), VerifyParams()).frames == 9

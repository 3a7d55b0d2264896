import json
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from savipp import open_dataset
from savipp_core.errors import SavippError
from tests.commands import savipp


def test_the_public_record(streets):
    dataset = open_dataset(streets / "training")
    assert [video.name for video in dataset] == [f"simulated_training_0_0000{i}" for i in range(4)]
    video = dataset[1]
    assert (video.frames.shape, video.frames.dtype) == ((10, 16, 24, 3), np.uint8)
    assert (video.depth.shape, video.depth.dtype) == ((10, 16, 24), np.float32)
    assert video.boxes.shape == (10, len(video.track_ids), 4)
    assert video.labelled.all()
    np.testing.assert_allclose(np.diff(video.timestamps_us), 200_000, atol=900)  # the clock drifts
    np.testing.assert_array_equal([frame.image for frame in video.read(3, 5)], video.frames[3:5])


def test_a_truncated_shard_is_named(streets, tmp_path):
    copy = shutil.copytree(streets / "training", tmp_path / "copy")
    shard = Path(open_dataset(copy)[2].location)
    shard.write_bytes(shard.read_bytes()[:70_000])
    with pytest.raises(SavippError, match=shard.name):
        _ = open_dataset(copy)[2].frames
    assert f"{shard.name} was altered" in savipp("check", copy, fails=True)


def test_a_later_format_is_refused(streets, tmp_path):
    manifest = json.loads((streets / "training/manifest.json").read_text())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format_version": 4}))
    with pytest.raises(SavippError, match="Upgrade"):
        open_dataset(tmp_path)


def test_inspect_counts_and_draws(streets, tmp_path):
    output = savipp("inspect", streets / "training", "--picture", tmp_path / "sheet.png")
    assert "Kept 40 of 80 frames" in output
    assert PIL.Image.open(tmp_path / "sheet.png").size == (3 * 578, 4 * 386)

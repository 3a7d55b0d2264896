import json
import shutil

import numpy as np
import pytest

from savipp import open_dataset
from savipp_core import boxes
from tests.commands import savipp
from tests.shared_data import need


@pytest.fixture
def sample(tmp_path):
    return shutil.copytree(
        need("kitti_tracking"), tmp_path / "kitti", copy_function=shutil.copyfile
    )


def prepare(source, out, fails=False):
    output = savipp(
        "prepare", "kitti", source, "--out", out, "--fps=10", "--size=24x80", fails=fails
    )
    return output if fails else open_dataset(out)[0]


def test_the_known_values(tmp_path):
    video = prepare(need("kitti_tracking"), tmp_path)
    metres = video.read(0, 1)[0].points.metres
    assert (len(metres), round(float(np.median(metres)), 2), round(float(metres.min()), 2)) == (
        19_003,
        14.37,
        6.17,
    )
    spans = [np.flatnonzero(track).tolist() for track in boxes.is_present(video.boxes).T]
    assert (video.track_ids, spans) == (("0", "1"), [list(range(8)), list(range(4, 11))])
    np.testing.assert_allclose(
        boxes.to_pixels(video.boxes[0, 0], (375, 1242)), [286.7, 187.1, 528.0, 292.6], atol=0.05
    )


def test_it_trains_and_evaluates(tiny, tmp_path):
    data, run = tmp_path / "data", tmp_path / "run"
    prepare(need("kitti_tracking"), data)
    savipp("inspect", data, "--picture", tmp_path / "sheet.png")
    savipp("train", data, "--out", run, *tiny, "--steps=60", "--batch-size=2")
    losses = np.loadtxt(run / "curves/plots/metrics/depth.tsv", skiprows=1)[:, 1]
    assert losses[-5:].mean() < 0.8 * losses[:5].mean()
    assert "was trained on training_0006" in savipp("evaluate", run, data, fails=True)
    savipp("evaluate", run, data, "--on-training-data", "--out", run)
    assert (
        json.loads((run / "scores.json").read_text())["tracking"]["by_class"]["vehicle"]["objects"]
        == 1
    )


def test_a_raw_drive_gives_the_same_points_and_no_labels(sample, tmp_path):
    training, drive = sample / "training", tmp_path / "2011_09_26/2011_09_26_drive_0001_sync"
    shutil.copytree(training / "image_02/0006", drive / "image_02/data")
    shutil.copytree(training / "velodyne/0006", drive / "velodyne_points/data")
    assert "no calibration" in prepare(drive, tmp_path / "raw", fails=True)
    lines = {
        key.rstrip(":"): values
        for key, *values in map(str.split, (training / "calib/0006.txt").read_text().splitlines())
    }
    to_camera = np.reshape(lines["Tr_velo_cam"], (3, 4))
    files = {
        "calib_cam_to_cam.txt": {
            "calib_time": ["09-Jan-2012"],
            "P_rect_02": lines["P2"],
            "R_rect_00": lines["R_rect"],
        },
        "calib_velo_to_cam.txt": {"R": to_camera[:, :3].ravel(), "T": to_camera[:, 3]},
    }
    for name, entries in files.items():
        (drive.parent / name).write_text(
            "".join(f"{k}: {' '.join(v)}\n" for k, v in entries.items())
        )
    raw = prepare(drive.parent, tmp_path / "raw")
    np.testing.assert_array_equal(raw.depth, prepare(sample, tmp_path / "tracking").depth)
    assert (raw.name, raw.labelled.any()) == (drive.name, False)


def test_text_files_saved_on_windows_read_the_same_and_bad_ones_are_named(sample, tmp_path):
    clean = prepare(sample, tmp_path / "clean").entry.sha256
    for path in sample.rglob("*.txt"):
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig") + b"\r\n")
    assert prepare(sample / "training/image_02/0006", tmp_path / "saved").entry.sha256 == clean
    (sample / "training/label_02/0006.txt").write_text("0 0 Car 0 1\n")
    assert "0006.txt, line 1" in prepare(sample, tmp_path / "bad", fails=True)

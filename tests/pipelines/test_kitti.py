import itertools
import json
import shutil

import numpy as np
import PIL.Image
import pycocotools.mask
import pytest

from savipp import open_dataset
from savipp_core import boxes, shard
from savipp_core.errors import SavippError
from savipp_core.params import Params
from savipp_evaluation.scoring.evaluate import evaluate
from savipp_pipelines.prepare.sources.kitti.calibration import read_calibration
from savipp_pipelines.prepare.sources.kitti.scans import read_scan
from tests.commands import savipp
from tests.shared_data import need


@pytest.fixture
def sample(tmp_path):
    return shutil.copytree(
        need("kitti_tracking"), tmp_path / "kitti", copy_function=shutil.copyfile
    )


def prepare(source, out, *flags, fails=False):
    output = savipp(
        "prepare", "kitti", source, "--out", out, "--fps=10", "--size=24x80", *flags, fails=fails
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


@pytest.mark.parametrize("points", [0, 1, 50_000])
def test_dropping_what_is_out_of_view_early_loses_no_point(tmp_path, points):
    calibration = read_calibration([str(need("kitti_tracking/training/calib/0006.txt"))], 2)
    scan = np.random.default_rng(0).normal(0, 3, (points, 4)).astype("<f4")
    scan[::7, 3] = np.nan  # in the reflectance
    scan.tofile(tmp_path / "scan.bin")
    *place, ahead = calibration.projection @ np.column_stack([scan[:, :3], np.ones(points)]).T
    columns, rows = np.floor(place / ahead)
    seen = (ahead > 0) & (rows >= 0) & (rows < 375) & (columns >= 0) & (columns < 1242)
    found = calibration.project(str(tmp_path / "scan.bin"), (375, 1242))
    assert (found.rows.tolist(), found.columns.tolist()) == (
        rows[seen].tolist(),
        columns[seen].tolist(),
    )


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("columns", range(3, 9))
def test_a_scan_is_read_at_its_own_width(tmp_path, columns, shuffled):
    rng, path = np.random.default_rng(0), tmp_path / "scan.bin"
    scan = np.fromfile(need("kitti_tracking/training/velodyne/0006/000000.bin"), "<f4").reshape(
        -1, 4
    )
    scan = (rng.permutation(scan) if shuffled else scan)[:16_800]  # any width divides its size
    rings = rng.integers(32, size=(len(scan), 1))
    wide = np.hstack([scan, rings, np.zeros((len(scan), 3))])[:, :columns]
    wide.astype("<f4").tofile(path)
    np.testing.assert_array_equal(read_scan(str(path))[:, :3], scan[:, :3])
    scan.astype("<f8").tofile(path)
    with pytest.raises(SavippError, match="float64"):
        read_scan(str(path))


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
    (tmp_path / "[2011] raw").mkdir()
    shutil.move(drive.parent, tmp_path / "[2011] raw" / drive.parent.name)
    assert prepare(tmp_path / "[2011] raw", tmp_path / "root").entry.sha256 == raw.entry.sha256
    np.testing.assert_array_equal(raw.depth, prepare(sample, tmp_path / "tracking").depth)
    assert (raw.name, raw.labelled.any()) == (drive.name, False)


def test_text_files_saved_on_windows_read_the_same_and_bad_ones_are_named(sample, tmp_path):
    clean = prepare(sample, tmp_path / "clean").entry.sha256
    for path in sample.rglob("*.txt"):
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig") + b"\r\n")
    assert prepare(sample / "training/image_02/0006", tmp_path / "saved").entry.sha256 == clean
    (sample / "training/label_02/0006.txt").write_text("0 0 Car 0 1\n")
    assert "0006.txt, line 1" in prepare(sample, tmp_path / "bad", fails=True)


def test_what_contradicts_the_calibration_or_the_layout_is_refused(sample, tmp_path):
    first, out = sample / "training/image_02/0006/000000.png", tmp_path / "out"
    image = PIL.Image.open(first).copy()
    image.save(first.with_suffix(".jpg"))
    assert "the same number" in prepare(sample, out, fails=True)
    first.unlink()
    image.resize((1280, 384)).save(first.with_suffix(".jpg"))
    assert "calibration is for a size of 375x1242" in prepare(sample, out, fails=True)
    for scan in sample.glob("training/velodyne/0006/*"):
        scan.rename(scan.with_suffix(".txt"))
    assert "_sync" in prepare(sample, out, fails=True)


def test_a_copy_of_a_sequence_under_another_name_is_a_leak(sample, tmp_path):
    for name, frames in (("train", "0:6"), ("val", "5:11"), ("test", "6:11")):
        folder = shutil.copytree(sample / "training", tmp_path / name)
        prepare(folder, tmp_path / f"{name}.out", f"--sequence=6={frames}")
    savipp("check", tmp_path / "train.out", tmp_path / "test.out")
    assert "both hold" in savipp("check", tmp_path / "train.out", tmp_path / "val.out", fails=True)


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory):
    out = tmp_path_factory.mktemp("benchmark")
    sequences = (need(f"kitti_drives/training/image_02/{n}") for n in ("0001", "0002", "0010"))
    savipp("prepare", "kitti", *sequences, "--size=192x640", "--out", out)
    return out


def test_the_baselines_give_the_benchmarks_known_values(benchmark, monkeypatch):
    """They were measured by another implementation of the protocol, which ignored no pixel."""
    monkeypatch.setattr(shard, "stack_ignored", lambda *_: None)
    copy, flow = (
        evaluate(name, open_dataset(benchmark), Params()).scores.headline
        for name in ("box_copy", "box_flow")
    )
    assert copy["objects"] == 31
    assert (copy["box_miou"], copy["mask_iou"]) == pytest.approx((10.6, 8.4), abs=0.05)
    assert (flow["box_miou"], flow["mask_iou"]) == pytest.approx((50.9, 30.2), abs=3)


def test_the_ignored_pixels_are_those_of_mots(benchmark):
    lines = map(str.split, need("kitti_drives/instances_txt/0001.txt").read_text().splitlines())
    (counts,) = (line[5] for line in lines if line[:2] == ["4", "10000"])
    region = pycocotools.mask.decode({"size": (375, 1242), "counts": counts})
    # The share of each stored pixel that the region covers, from the overlaps along each axis.
    down, across = (
        np.histogram2d(*np.arange(old * new) // [[old], [new]], (new, old))[0] / old
        for old, new in ((375, 192), (1242, 640))
    )
    share, (frame,) = down @ region @ across.T, open_dataset(benchmark)[0].read(2, 3)
    assert frame.ignored[share > 0.51].all()
    assert not frame.ignored[share < 0.49].any()
    assert frame.ignored.sum() > 1000


def test_half_the_frames_and_no_lidar_are_refused_where_they_will_not_do(benchmark, tmp_path):
    assert "no LiDAR to learn depth" in savipp("train", benchmark, "--out", tmp_path, fails=True)
    drives = need("kitti_drives")
    assert "Pass --fps 5" in prepare(drives, tmp_path, "--sequence=10", fails=True)
    assert "it has 0 to 20" in prepare(drives, tmp_path, "--sequence=10=0:294", fails=True)
    assert "It has 0000, 0001" in prepare(drives, tmp_path, "--sequence=0004", fails=True)


def test_the_whole_download_gives_the_samples_frames_and_masks(benchmark, tmp_path):
    """KITTI's own has PNGs, odd frames, later ones and a test split. MOTS also comes as PNGs."""
    drives, root = need("kitti_drives"), tmp_path / "kitti"
    for split, name in itertools.product(("training", "testing"), ("calib", "label_02")):
        shutil.copytree(
            drives / "training" / name, root / split / name, copy_function=shutil.copyfile
        )
    for folder in ("training/image_02/0010", "testing/image_02/0010", "instances/0010"):
        (root / folder).mkdir(parents=True)
    lines = [line.split() for line in (drives / "instances_txt/0010.txt").read_text().splitlines()]
    for frame in range(7):
        image = PIL.Image.open(drives / f"training/image_02/0010/{frame // 2 * 2:06d}.jpg")
        image.save(root / f"training/image_02/0010/{frame:06d}.png", compress_level=1)
        ids = np.zeros((375, 1242), np.uint16)
        for _, instance, *_, counts in (line for line in lines if line[0] == str(frame)):
            ids[pycocotools.mask.decode({"size": ids.shape, "counts": counts}) > 0] = int(instance)
        PIL.Image.fromarray(ids).save(root / f"instances/0010/{frame:06d}.png")
    command = "prepare", "kitti", root, "--sequence=0010=0:5", "--size=192x640", "--out", tmp_path
    savipp(*command)
    ours, samples = open_dataset(tmp_path)[0], open_dataset(benchmark)[2]
    for part in ("timestamps_us", "frames", "masks", "ignored"):
        np.testing.assert_array_equal(getattr(ours, part), getattr(samples, part)[:3])
    (root / "instances_txt").mkdir()
    (root / "instances_txt/0010.txt").write_text(" ".join(lines[0])[:-40])
    assert "a mask of frame 0 is damaged" in savipp(*command, "--replace", fails=True)


def test_class_maps_come_from_the_masks_alone_and_have_the_odd_frames_too(tmp_path):
    text = need("kitti_drives/instances_txt/0000.txt").read_text()
    (tmp_path / "instances_txt").mkdir()
    (tmp_path / "instances_txt/0000.txt").write_text(text)
    flags = "--classes=mots", "--size=375x1242"
    video = prepare(tmp_path, tmp_path / "maps", *flags, "--sequence=0=139:142")
    expected = np.zeros((3, 375, 1242), np.uint8)
    for frame, _, kind, _, _, counts in map(str.split, text.splitlines()):
        if 139 <= int(frame) < 142:
            inside = pycocotools.mask.decode({"size": [375, 1242], "counts": counts}) > 0
            expected[int(frame) - 139][inside] = {"1": 1, "2": 2, "10": 255}[kind]
    assert set(np.unique(expected)) == {0, 1, 2, 255}
    np.testing.assert_array_equal(video.class_maps, expected)
    assert video.timestamps_us.tolist() == [13_900_000, 14_000_000, 14_100_000]
    names = open_dataset(tmp_path / "maps").manifest.parameters.map_classes
    assert names == ("background", "car", "pedestrian")
    said = prepare(tmp_path, tmp_path / "long", *flags, "--sequence=0=0:999", fails=True)
    assert "frames 0:999 were asked for" in said

import json
import shutil
import sys
import threading

import cv2
import numpy as np
import pandas as pd
import pytest

from savipp import open_dataset
from savipp_core import boxes as core_boxes
from savipp_core.errors import SavippError
from savipp_core.params import Params
from savipp_evaluation.scoring import baselines, forecasting
from savipp_evaluation.scoring.baselines import BoxCopy
from savipp_evaluation.scoring.clips import Window, Windows
from savipp_evaluation.scoring.evaluate import Destination, evaluate
from savipp_evaluation.scoring.metrics import track_mask_iou
from savipp_evaluation.scoring.params import EvaluateParams
from savipp_evaluation.scoring.tracking import score_tracker
from savipp_evaluation.scoring.whole_videos import score_videos
from tests import commands
from tests import waymo_files as w
from tests.commands import savipp
from tests.shared_data import need


@pytest.mark.parametrize("protocol", ["windows", "videos"])
def test_threads_write_the_same_bytes_as_one(streets, tiny_run, tmp_path, protocol):
    dataset, written = open_dataset(streets / "validation"), []
    for workers in (1, 3):
        out = Destination(tmp_path / str(workers))
        flags = {"protocol": protocol, "frames": 3, "batch_size": 3, "workers": workers}
        scores = evaluate(str(tiny_run), dataset, Params(), destination=out, **flags).scores
        written.append({path.name: path.read_bytes() for path in out.folder.iterdir()})
    assert len(written[0]) == 3
    assert written[0] == written[1]
    assert scores.videos.frames == 30 if protocol == "videos" else scores.tracking.windows == 9


def test_each_window_is_tracked_exactly_once_and_a_short_batch_too(streets):
    class Counting(BoxCopy):
        def track_batch(self, clips):
            batches.append([clip.name for clip in clips])
            return super().track_batch(clips)

    windows, batches, kept = Windows(open_dataset(streets / "validation"), 2, 3), [], {}
    windows.starts = windows.starts[:10]
    score_tracker(Counting(), windows, EvaluateParams(workers=2), kept.__setitem__)
    assert sorted(map(len, batches)) == [2, 4, 4]
    assert len({name for batch in batches for name in batch}) == 10
    assert list(kept) == list(range(10))


def test_an_error_in_one_video_stops_the_others(streets):
    class Failing(BoxCopy):
        def step(self, state, frame, boxes, elapsed):
            if np.array_equal(frame, first):
                raise SavippError("lost")
            assert has_failed.wait(60)
            steps.append(elapsed)
            return super().step(state, frame, boxes, elapsed)

    dataset, before = open_dataset(streets / "validation"), set(threading.enumerate())
    first, steps, has_failed = dataset[0].frames[0], [], threading.Event()
    with pytest.raises(SavippError, match="lost"):
        score_videos(Failing(), dataset, EvaluateParams(protocol="videos", workers=3), print)
    has_failed.set()
    for thread in set(threading.enumerate()) - before:
        thread.join()
    assert len(steps) <= 2  # of the 20 frames in the two others


def test_box_copy_on_paper_with_a_name_that_stays_text(tmp_path):
    """A car moves 3 pixels right after frame 0, and a walker stands. All pixels have depth."""
    frames = [w.frame(2 * t, "=1+1") for t in range(3)]
    for t, frame in enumerate(frames):
        w.add_box(frame, "-car", x=6 + 3 * (t > 0), y=4, across=6, down=4)
        w.add_box(frame, "walker", x=20, y=12, across=2, down=4, kind=2)
        w.add_laser(frame, w.TOP, w.CAMERA_AT)
        frame.context.laser_calibrations[0].ClearField("beam_inclinations")
        echo, cells = frame.lasers[0].ri_return1, np.ones((16, 24, 1))
        echo.range_image_compressed = w.compressed(w.pb.MatrixFloat, cells.repeat(4, axis=2) * 9)
        pixels = np.dstack([cells, *np.indices((16, 24))[::-1], np.zeros((16, 24, 3))])
        echo.camera_projection_compressed = w.compressed(w.pb.MatrixInt32, pixels.astype(int))
        w.add_mask(frame, np.full((16, 24), 20_000))
    savipp(
        "prepare",
        "waymo",
        w.write(tmp_path / "a.tfrecord", frames),
        "--out",
        tmp_path / "data",
        "--size=16x24",
    )
    savipp("evaluate", "box_copy", tmp_path / "data", "--frames=3", "--out", tmp_path)
    tracking = json.loads((tmp_path / "scores.json").read_text())["tracking"]
    car = tracking["by_class"]["vehicle"]
    assert (car["com"], car["box_miou"]) == pytest.approx(
        (300 / np.hypot(16, 24), 100 / 3), abs=1e-3
    )
    assert tracking["overall"]["box_miou"] == pytest.approx(200 / 3, abs=1e-3)
    # A clip with no foreground is counted, and does not score 100.
    assert (tracking["overall"]["fg_ari"], tracking["windows_without_foreground"]) == (None, 1)
    assert pd.read_csv(tmp_path / "objects.csv").loc[0, ["video", "track"]].tolist() == [
        "'=1+1",
        "'-car",
    ]


def sliding_square():
    texture = (
        np.random.default_rng(0)
        .integers(255, size=(8, 8, 1), dtype=np.uint8)
        .repeat(3, 0)
        .repeat(3, 1)
    )
    frames, masks = np.zeros((4, 48, 64, 3), np.uint8), np.zeros((4, 48, 64), np.uint16)
    for t in range(4):
        frames[t, 12:36, 8 + 2 * t : 32 + 2 * t], masks[t, 12:36, 8 + 2 * t : 32 + 2 * t] = (
            texture,
            1,
        )
    boxes = np.array([[[12 / 48, (8 + 2 * t) / 64, 36 / 48, (32 + 2 * t) / 64]] for t in range(4)])
    flow = np.stack([0 * masks, 2 * masks], axis=-1).astype(np.float32)
    return Window(
        "a",
        0,
        frames,
        50 - 45.0 * masks,
        flow,
        boxes,
        ["1"],
        ["object"],
        masks,
        np.ones(4, bool),
        True,
    )


def tracked(baseline, window):
    return baselines.TRACKERS[baseline].track_batch([window.given])[0]


def test_the_baselines_follow_a_sliding_square():
    clip = sliding_square()
    np.testing.assert_allclose(tracked("box_flow", clip).boxes, clip.boxes, atol=0.01)
    for name in ("kmeans_depth", "kmeans_flow", "kmeans_flow_depth"):
        np.testing.assert_array_equal(tracked(name, clip).masks, clip.masks)
    maps = (clip.frames[..., 0] // 64).astype(np.uint8)
    errors = [
        np.mean(forecast(maps[:2], 2)[-1] != maps[3])
        for forecast in (forecasting.flow_warp, forecasting.copy_last)
    ]
    assert errors[0] < errors[1] / 3


def test_box_flow_grows_with_its_object():
    texture = cv2.GaussianBlur(np.random.default_rng(0).random((192, 192)), (0, 0), 2)
    texture = cv2.normalize(texture, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    scales = 1.1 ** np.arange(4)
    zooms = (cv2.getRotationMatrix2D((95.5, 95.5), 0, scale) for scale in scales)
    frames = np.stack([cv2.warpAffine(texture, zoom, (192, 192)) for zoom in zooms])
    boxes = 0.5 + scales[:, None, None] * np.array([-0.1, -0.05, 0.2, 0.15])
    clip = sliding_square()._replace(frames=frames[..., None].repeat(3, axis=-1), boxes=boxes)
    np.testing.assert_allclose(tracked("box_flow", clip).boxes, boxes, atol=0.005)


def test_mask_iou_on_paper():
    """Object 1 is half right, then lingers, then is rightly gone. Object 2 has no true mask."""
    true = np.array([[[1, 1, 0]], [[0, 0, 0]], [[0, 0, 0]]])
    predicted = np.array([[[1, 0, 2]], [[1, 0, 0]], [[0, 0, 0]]])
    np.testing.assert_array_equal(track_mask_iou(true, predicted, 2), [0.25, np.nan])
    small_then_large = np.array([[[0, 0, 1, 1 / 3], [0, 0, 1, 1]]])
    assert core_boxes.paint(small_then_large, (1, 3)).tolist() == [[[1, 2, 2]]]


def test_waymos_instances_are_matched_to_the_boxes_that_the_simulator_drew_round_them(
    streets, tmp_path
):
    """At the camera's own size, a box is exactly its object's extent."""
    savipp("prepare", "waymo", streets / "raw/validation", "--out", tmp_path, "--size=96x144")
    windows = Windows(open_dataset(tmp_path), 10, 10)
    for clip in (windows[number] for number in range(3)):
        extents = [core_boxes.extents(mask, range(1, 11)) for mask in clip.object_masks]
        np.testing.assert_allclose(extents, clip.boxes, atol=1e-6)


def test_by_default_models_and_baselines_have_one_protocol(streets, tiny_run, tmp_path):
    data = streets / "validation"
    for name, subject in (("model", tiny_run), ("copy", "box_copy")):
        savipp("evaluate", subject, data, "--out", tmp_path / "runs" / name)
    model, copy = (pd.read_csv(tmp_path / f"runs/{n}/objects.csv") for n in ("model", "copy"))
    assert model["track"].tolist() == copy["track"].tolist()
    assert "up to 10 objects" in savipp("tables", tmp_path)
    other = "evaluate", "box_copy", data, "--out", tmp_path / "runs/copy", "--objects=2"
    assert "--replace" in savipp(*other, fails=True)
    savipp(*other, "--replace")
    assert "up to 2 objects" in savipp("tables", tmp_path, fails=True)


def test_a_model_is_scored_only_at_its_own_rate(streets, tiny_run, tmp_path):
    fast = "--out", tmp_path, "--size=16x24", "--fps=10"
    savipp("prepare", "waymo", streets / "raw/validation", *fast)
    assert "5 fps, and" in savipp("evaluate", tiny_run, tmp_path, fails=True)


def test_a_report_shows_only_clips_of_the_weights_that_were_scored(
    streets, tiny, tiny_run, tmp_path
):
    run, data = shutil.copytree(tiny_run, tmp_path / "runs/tiny"), streets / "validation"
    report = "report", tmp_path, "--run", run, "--data", data
    savipp("evaluate", run, data, "--out", run)
    (tmp_path / "report.html").write_text("mine")
    assert "--replace" in savipp(*report, fails=True)
    (tmp_path / "report.provenance.json").touch()  # so the page is a study's
    assert "GIF or a PNG" in savipp(*report, "--picture", tmp_path / "clips.jpg", fails=True)
    assert "report-tiny.html" in savipp(*report, "--picture", tmp_path / "clips.png")
    assert (tmp_path / "clips.png").read_bytes()[1:4] == b"PNG"
    assert (tmp_path / "report.html").read_text() == "mine"
    savipp("train", streets / "training", "--out", run, *tiny, "--steps=0")
    assert "Evaluate the run again" in savipp(*report, fails=True)


def test_copy_last_on_camvid_gives_the_known_values(tmp_path):
    savipp("prepare", "labelmaps", need("camvid"), "--classes=camvid", "--out", tmp_path / "data")
    (params := tmp_path / "params.yaml").write_text("evaluate: {context: 1}")
    savipp("evaluate", "copy_last", tmp_path / "data", "--params", params, "--out", tmp_path)
    miou = json.loads((tmp_path / "scores.json").read_text())["forecast"]["miou"]
    assert {horizon: round(value, 2) for horizon, value in miou.items()} == {
        "1": 73.55,
        "2": 63.62,
        "5": 51.07,
        "10": 42.16,
    }


@pytest.mark.parametrize(
    "model",
    [
        "{preset: crw_lite}",
        "{preset: simone_lite, slot_grid: [2, 2], target: depth}",
        "{preset: savipp_small, anchored: false, encoder: null, decoder: null}",
        "{preset: forecaster, width: 8}",
    ],
)
def test_each_family_trains_is_scored_and_is_reported(streets, tmp_path, model):
    (params := tmp_path / "params.yaml").write_text(
        f"rows: {{mine: {{model: {model}}}}}\n"
        "train: {steps: 80, batch_size: 2, frames: 5, optimiser: adam, "
        "learning_rate: 0.01, warmup_steps: 0}\n"
        "evaluate: {frames: 5, horizons: [1, 2], untrained: true}"
    )
    run, data = tmp_path / "runs/mine", streets / "validation"
    savipp("train", streets / "training", "--model=mine", "--params", params, "--out", run)
    savipp("evaluate", run, data, "--params", params, "--out", run)
    savipp("tables", tmp_path)
    savipp(
        "report",
        tmp_path,
        "--params",
        params,
        "--run",
        run,
        "--data",
        data,
        "--picture",
        tmp_path / "clips",
    )
    learning = pd.read_csv(tmp_path / "details/learning.csv")
    assert (learning["trained"] - learning["untrained"]).abs().max() > 0.01
    assert "Worst: simulated_validation" in (tmp_path / "report.html").read_text()


def test_tracks_that_no_window_scores_are_counted(streets, tmp_path):
    said = savipp("evaluate", "box_copy", streets / "validation", "--objects=1", "--out", tmp_path)
    objects = pd.read_csv(tmp_path / "objects.csv")
    scored = len(set(zip(objects["video"], objects["track"], strict=True)))
    tracks = sum(len(video.track_ids) for video in open_dataset(streets / "validation"))
    assert f"{scored} of {tracks} tracks are scored" in said


def test_a_compiled_program_that_was_cut_short_is_written_anew(tmp_path):
    script = (
        "import jax; from savipp_model.runs import backend; backend.keep_compiled_programs();"
        "jax.config.update('jax_persistent_cache_min_compile_time_secs', 0); jax.jit(abs)(1.0)"
    )
    commands.run(sys.executable, "-c", script, XDG_CACHE_HOME=str(tmp_path))
    (program,) = tmp_path.glob("savipp/jax/jit_abs*-cache")
    program.write_bytes(program.read_bytes()[:100])
    assert commands.run(sys.executable, "-c", script, XDG_CACHE_HOME=str(tmp_path)) == ""
    assert program.stat().st_size > 100

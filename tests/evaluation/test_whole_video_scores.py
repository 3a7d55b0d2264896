"""The protocol for whole videos, against TrackEval and against values worked out on paper."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import trackeval
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco

from savipp import open_dataset
from savipp_evaluation.scoring import predictions
from savipp_evaluation.scoring.baselines import BoxCopy
from savipp_evaluation.scoring.params import EvaluateParams
from savipp_evaluation.scoring.track_metrics import Overlaps, count_video
from savipp_evaluation.scoring.whole_videos import score_videos
from tests.commands import savipp
from tests.shared_data import need

QUIET = {"PRINT_CONFIG": False}
COPYING = """
import numpy as np
from savipp_core.boxes import paint

def track(frames, boxes):
    every = np.stack([boxes] * len(frames))
    return paint(every, frames.shape[1:3]), every

def from_starts(frames, boxes, starts):
    every = boxes * (np.arange(len(frames))[:, None] >= starts)[..., None]
    return paint(every, frames.shape[1:3]), every
"""


def by_trackeval(data):
    hota, clear = trackeval.metrics.HOTA(), trackeval.metrics.CLEAR(QUIET)
    first, second = hota.eval_sequence(data), clear.eval_sequence(data)
    names = {"hota": "HOTA", "det_a": "DetA", "ass_a": "AssA"}
    scores = {ours: 100 * first[theirs].mean() for ours, theirs in names.items()}
    return scores | {"smotsa": 100 * second["sMOTA"], "id_switches": second["IDSW"]}


@pytest.mark.parametrize(
    ("sequence", "frames", "size", "ours", "theirs", "number"),
    [
        ("0001", 14, "375x1242", "vehicle", "car", 1),
        ("0017", 18, "370x1224", "pedestrian", "pedestrian", 2),
    ],
)
def test_on_real_sequences_every_score_is_trackevals(
    tmp_path, sequence, frames, size, ours, theirs, number
):
    kitti, data, out = need("kitti_drives"), tmp_path / "data", tmp_path / "scored"
    chosen = f"--sequence={sequence}=0:{2 * frames - 1}"
    savipp("prepare", "kitti", kitti, chosen, "--size", size, "--out", data)
    savipp("evaluate", "box_flow", data, "--protocol=videos", "--out", out)
    lines = [line.split() for line in (kitti / f"instances_txt/{sequence}.txt").open()]
    truth = [[int(t) // 2, *rest] for t, *rest in lines if int(t) in range(0, 2 * frames, 2)]
    masked, said = {int(line[1]) for line in truth}, []
    with predictions.reading(out / "predictions.npz") as read:
        for time in range(frames):
            (masks,) = read(time).masks
            for place, track in enumerate(open_dataset(data)[0].track_ids, 1):
                if 1000 * number + int(track) in masked and (masks == place).any():
                    code = coco.encode(np.asfortranarray(masks == place))["counts"].decode()
                    said.append([time, place, number, *masks.shape, code])
    for name, rows in (("truth/label_02", truth), ("trackers/ours/data", said)):
        (tmp_path / name).mkdir(parents=True)
        text = "".join(" ".join(map(str, row)) + "\n" for row in rows)
        (tmp_path / name / "s.txt").write_text(text)
    folders = {"GT_FOLDER": str(tmp_path / "truth"), "TRACKERS_FOLDER": str(tmp_path / "trackers")}
    dataset = trackeval.datasets.KittiMOTS(QUIET | folders | {"SEQ_INFO": {"s": frames}})
    prepared = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", "s"), theirs)
    expected = by_trackeval(prepared) | {"objects": prepared["num_gt_ids"]}
    expected["j_and_f"] = 100 * trackeval.metrics.JAndF().eval_sequence(prepared)["J&F"]
    found = json.loads((out / "scores.json").read_text())["videos"]["by_class"][ours]
    assert 0 < found["hota"] < 90
    assert found == pytest.approx(expected, abs=1e-6)


@given(st.integers(0, 10_000))
def test_on_random_overlaps_with_switches_the_scores_are_trackevals(seed):
    random, frames = np.random.default_rng(seed), []
    for time in range(12):
        true, said = (np.flatnonzero((random.random(n) < 0.6) | (time == 0)) for n in (3, 4))
        iou = random.random((len(true), len(said))) * (random.random((len(true), len(said))) < 0.6)
        frames.append(Overlaps(true, said, iou, iou))
    true, said, similarities, _ = zip(*frames, strict=True)
    data = {"gt_ids": true, "tracker_ids": said, "similarity_scores": similarities}
    data |= {"num_gt_ids": 3, "num_tracker_ids": 4, "num_timesteps": 12}
    data |= {"num_gt_dets": sum(map(len, true)), "num_tracker_dets": sum(map(len, said))}
    found, expected = count_video(lambda: frames, 12).scores(), by_trackeval(data)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def prepared(folder, length, labels):
    (folder / "v/img1").mkdir(parents=True)
    random = np.random.default_rng(0)
    for time in range(length):
        image = random.integers(255, size=(40, 80, 3), dtype=np.uint8)
        PIL.Image.fromarray(image).save(folder / f"v/img1/{time + 1:06d}.bmp")
    (folder / "v/gt.txt").write_text(
        "".join(f"{t + 1},{k},{x},5,4,4,1,1,1\n" for t, k, x in labels)
    )
    savipp("prepare", "frames", folder / "v", "--source-fps=5", "--out", folder / "data")
    return folder / "data"


@pytest.fixture(scope="module")
def two_objects(tmp_path_factory):
    """One stands still for all 8 frames. A second enters at frame 2, and is gone after frame 4."""
    labels = [*((t, 1, 5) for t in range(8)), *((t, 2, 41) for t in range(2, 5))]
    return prepared(tmp_path_factory.mktemp("two"), 8, labels)


@pytest.mark.parametrize(("protocol", "copied"), [("videos", 6), ("backwards", 5)])
@pytest.mark.parametrize("subject", ["box_copy", "copying:track", "copying:from_starts"])
def test_copied_boxes_on_paper(two_objects, tmp_path, monkeypatch, subject, protocol, copied):
    """All 11 boxes are found, and the second object's is copied to the video's end."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "copying.py").write_text(COPYING)
    savipp("evaluate", subject, two_objects, "--protocol", protocol, "--out", "runs/a")
    savipp("evaluate", "box_copy", two_objects, "--frames=4", "--out", "runs/b")
    assert "boxes are scored" in savipp("tables", ".")
    detection, association = 11 / (8 + copied), (8 + 3 * 3 / copied) / 11
    line = pd.read_csv("videos.csv").iloc[0]
    expected = [100 * np.sqrt(detection * association), 100 * detection, 100 * association, 0]
    assert line[["hota", "det_a", "ass_a", "id_switches"]].tolist() == pytest.approx(
        expected, abs=0.006
    )
    assert (line["protocol"], line["objects"], len(pd.read_csv("tracking.csv"))) == (protocol, 2, 1)


def test_a_model_with_few_slots_and_one_that_needs_a_clip_are_scored_and_reported(
    streets, tiny_run, tmp_path
):
    data, out = streets / "validation", tmp_path / "runs/tiny"
    savipp("evaluate", tiny_run, data, "--protocol=videos", "--out", out)
    savipp("evaluate", "kmeans_depth", data, "--protocol=videos", "--out", tmp_path / "runs/k")
    savipp("report", tmp_path, "--run", tiny_run, "--scored-in", out, "--data", data)
    assert "HOTA" in (tmp_path / "report.html").read_text()
    tracks = sum(len(video.track_ids) for video in open_dataset(data))
    assert len(pd.read_csv(out / "objects.csv")) == tracks


def test_memory_does_not_grow_with_a_videos_length(tmp_path, monkeypatch):
    monkeypatch.setattr("savipp_core.progress.Bar.update", lambda *_: None)  # it keeps 1,000 times
    peaks = []
    for length in (10, 100):
        labels = [(t, k, 10 * k) for t in range(length) for k in range(1, 6)]
        dataset = open_dataset(prepared(tmp_path / str(length), length, labels))
        assert dataset[0].track_ids  # which reads the index
        tracemalloc.start()
        score_videos(BoxCopy(), dataset, EvaluateParams(protocol="videos"), lambda *_: None)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 90 * 200  # bytes a frame, where its overlaps alone take 1,000

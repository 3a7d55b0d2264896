"""`savipp predict` with objects that come and go, and its files in the libraries that read them."""

import json
import re
import shutil

import numpy as np
import PIL.Image
import pytest
import trackeval
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from pycocotools.mask import encode

from savipp import load_model, open_dataset
from savipp_core.video_files import read_video
from savipp_model.families import slot_tracker
from savipp_model.interface import Predictions
from savipp_model.runs.trained import TrainedModel
from tests.commands import savipp
from tests.shared_data import ROOT, need
from tests.videos import write_mp4

BOXES = "frame,id,left,top,right,bottom\n1,11,287,187,528,293\n7,12,1143,177,1241,220\n"


def masks_in(folder):
    return np.array([PIL.Image.open(path) for path in sorted(folder.glob("masks/*.png"))])


def predict(run, frames, boxes, out, *flags, fails=False):
    out.with_suffix(".csv").write_text(boxes)
    given = "--boxes", out.with_suffix(".csv"), "--fps=10", "--out", out
    return savipp("predict", run, frames, *given, *flags, fails=fails)


@pytest.fixture(scope="module")
def lite(streets, tmp_path_factory):
    run = tmp_path_factory.mktemp("lite")
    savipp("train", streets / "training", "--steps=6", "--batch-size=2", "--out", run)
    return run


@pytest.fixture(scope="module")
def kitti():
    return need("kitti_tracking/training/image_02/0006")


@pytest.fixture(scope="module")
def tracked(tiny_run, kitti, tmp_path_factory):
    out = tmp_path_factory.mktemp("tracked") / "out"
    formats = "--format=mots", "--format=kitti-mots", "--format=coco"
    predict(tiny_run, kitti, BOXES, out, "--every-frame", *formats)
    return out


@pytest.fixture
def grey(tmp_path):
    (tmp_path / "grey").mkdir()
    for number in range(12):
        PIL.Image.new("RGB", (96, 64), (99, 99, 99 + number)).save(tmp_path / f"grey/{number}.png")
    return tmp_path / "grey"


@pytest.mark.parametrize("model", ["tiny_run", "lite"])
def test_an_object_enters_late_and_every_frame_changes_no_other(model, request, kitti, tmp_path):
    run = request.getfixturevalue(model)
    predict(run, kitti, BOXES, tmp_path / "all", "--every-frame")
    predict(run, kitti, BOXES, tmp_path / "some")
    every, tracks = (
        masks_in(tmp_path / "all"),
        np.loadtxt(tmp_path / "all/tracks.txt", delimiter=","),
    )
    assert every.shape == (11, 375, 1242)
    assert [set(np.unique(part)) for part in (every[:6], every)] == [{0, 11}, {0, 11, 12}]
    assert tracks[tracks[:, 1] == 12, 0].min() == 7
    assert ((tracks[:, 6] > 0) & (tracks[:, 6] < 1)).all()
    assert len(set(tracks[:, 6])) > 5
    np.testing.assert_array_equal(masks_in(tmp_path / "some"), every[::2])
    assert len(list(read_video(str(tmp_path / "all/overlay.mp4"), None))) == 11


def test_a_box_between_the_models_frames_is_seen_in_its_own_frame(tiny_run, grey, tmp_path):
    predict(tiny_run, grey, "frame,id,x,y,w,h\n4,5,10,10,40,40", tmp_path / "out")
    assert [int(path.stem) for path in sorted(tmp_path.glob("out/masks/*"))] == [
        1,
        3,
        4,
        5,
        7,
        9,
        11,
    ]
    assert np.loadtxt(tmp_path / "out/tracks.txt", delimiter=",")[0, :2].tolist() == [4, 5]
    late = "frame,id,x,y,w,h\n13,5,10,10,40,40"
    assert "the input has 12" in predict(tiny_run, grey, late, tmp_path / "late", fails=True)


def test_ids_that_a_byte_or_a_png_cannot_hold(tiny_run, grey, tmp_path):
    said = predict(tiny_run, grey, "id,x,y,w,h\n0,5,5,35,50\n300,55,5,35,50", tmp_path / "out")
    assert "in the masks 0 is 1" in said
    assert set(np.unique(masks_in(tmp_path / "out"))) == {0, 1, 300}
    assert set(np.loadtxt(tmp_path / "out/tracks.txt", delimiter=",")[:, 1]) == {0, 300}


def test_an_object_that_has_left_frees_its_slot(tiny_run, grey, tmp_path, monkeypatch):
    boxes = "frame,id,x,y,w,h\n1,1,0,5,30,50\n1,2,50,5,30,50\n7,3,5,5,30,50"
    refusal = predict(tiny_run, grey, boxes, tmp_path / "full", fails=True)
    assert "2 objects at most, and frame 7 has 3" in refusal
    advance = slot_tracker.advance

    def without_the_first(architecture, weights, frames, *rest):
        tracks, *others = advance(architecture, weights, frames, *rest)
        is_gone = frames[0, 0, 0, 0, 2] == 99 + 2  # in frame 3
        return tracks._replace(boxes=tracks.boxes.at[:, :, 0].multiply(not is_gone)), *others

    monkeypatch.setattr(slot_tracker, "advance", without_the_first)
    predict(tiny_run, grey, boxes, tmp_path / "out")
    tracks = np.loadtxt(tmp_path / "out/tracks.txt", delimiter=",")
    assert [tracks[tracks[:, 1] == k, 0].tolist() for k in (1, 3)] == [[1], [7, 9, 11]]
    record = json.loads((tmp_path / "out/prediction.json").read_text())
    assert [each["slot"] for each in record["objects"]] == [1, 2, 1]


def test_a_region_model_follows_more_objects_than_a_byte_has_ids(lite, tmp_path):
    (tmp_path / "frames").mkdir()
    PIL.Image.new("RGB", (400, 300)).save(tmp_path / "frames/1.png")
    rows = [f"{k + 1},{k % 20 * 20},{k // 20 * 20},16,16" for k in range(260)]
    predict(lite, tmp_path / "frames", "\n".join(["id,x,y,w,h", *rows]), tmp_path / "out")
    assert len(np.loadtxt(tmp_path / "out/tracks.txt", delimiter=",")) == 260


@pytest.mark.parametrize(
    ("preset", "flags"), [("crw_lite", ["--box=9,9,60,50"]), ("simone_lite", [])]
)
def test_models_that_need_the_whole_video(preset, flags, streets, grey, tmp_path):
    small = ["--set=model.slot_grid=[2,2]"] * (preset == "simone_lite")
    savipp(
        "train",
        streets / "training",
        f"--model={preset}",
        *small,
        "--steps=0",
        "--out",
        tmp_path / "run",
    )
    savipp("predict", tmp_path / "run", grey, "--fps=10", *flags, "--out", tmp_path / "out")
    assert masks_in(tmp_path / "out").shape == (6, 64, 96)
    assert masks_in(tmp_path / "out").any()
    assert load_model(tmp_path / "run").checkpoint_step is None


# Object 1 is hidden in frames 4 and 5, 2 ends in frame 3, and 3 is a speck that starts in frame 6.
EVERY_BOX = {(t, 1): "20,10,50,40" for t in (1, 2, 3, *range(6, 13))}
EVERY_BOX |= {(t, 2): "20,10,50,40" for t in (1, 2, 3)} | {
    (t, 3): "30.2,20.2,0.5,0.5" for t in (6, 7)
}


@pytest.mark.parametrize(
    "subject", ["tiny_run", "lite", "box_copy", "examples.template_tracker:track"]
)
def test_with_every_frames_boxes_each_has_a_mask_and_nothing_else_has(
    subject, request, grey, tmp_path, monkeypatch
):
    monkeypatch.chdir(ROOT)
    subject = request.getfixturevalue(subject) if subject in ("tiny_run", "lite") else subject
    text = "\n".join(f"{t},{track},{box},1,1,1" for (t, track), box in EVERY_BOX.items())
    predict(subject, grey, text, tmp_path / "out", "--every-frame")
    masks = enumerate(masks_in(tmp_path / "out"), 1)
    assert {(t, track) for t, mask in masks for track in np.unique(mask) if track} == {*EVERY_BOX}
    written = np.loadtxt(tmp_path / "out/tracks.txt", delimiter=",")
    assert sorted(written[:, :6].tolist()) == sorted(
        np.loadtxt(text.split(), delimiter=",")[:, :6].tolist()
    )


@pytest.mark.parametrize(
    ("frames", "flags", "last"),
    [((1, 2, 3), [], 12), ((1, 2, 3), ["--complete"], 3), ((1, 4, 8), [], 12)],
)
def test_an_object_is_followed_beyond_boxes_that_only_start_it(frames, flags, last, grey, tmp_path):
    text = "\n".join(f"{frame},1,20,10,50,40" for frame in frames)
    predict("box_copy", grey, text, tmp_path / "out", *flags)
    assert np.loadtxt(tmp_path / "out/tracks.txt", delimiter=",")[-1, 0] == last


def test_prepare_reads_what_predict_wrote_of_a_video_file(tmp_path):
    frames = np.random.default_rng(0).integers(255, size=(3, 32, 48, 3), dtype=np.uint8)
    video, out = write_mp4(tmp_path / "walk.mp4", frames, 10), tmp_path / "walk"
    predict("box_copy", video, "id,x,y,w,h,class\n255,6,8,12,16,Cow", out, "--format=coco")
    images = COCO(out / "coco.json").imgs.values()
    assert [PIL.Image.open(out / "images" / each["file_name"]).size for each in images] == [
        (48, 32)
    ] * 3
    savipp("prepare", "frames", video, "--fps=10", "--out", tmp_path / "data")
    (prepared,) = open_dataset(tmp_path / "data")
    assert (prepared.track_ids, prepared.classes) == (("255",), ("Cow",))
    np.testing.assert_allclose(prepared.boxes, [[[0.25, 0.125, 0.75, 0.375]]] * 3)
    np.testing.assert_array_equal(prepared.masks, masks_in(out))


@pytest.mark.parametrize("model", ["tiny_run", "lite"])
def test_a_model_that_never_saw_depth_gives_none(model, request):
    seen, frames = load_model(request.getfixturevalue(model)), np.zeros((1, 16, 24, 3), np.uint8)
    train = seen.record.train.model_copy(update={"without_targets": ("depth",)})
    record = seen.record.model_copy(update={"train": train})
    unseen = TrainedModel(record, seen.family, seen.config, seen.network.weights)
    depths = [each.track(frames, [[0.2, 0.2, 0.8, 0.8]]).depth for each in (seen, unseen)]
    assert [depth is None for depth in depths] == [False, True]


def test_an_enlarged_disc_has_no_steps():
    def inside(side):
        return 5 - np.hypot(*((np.indices((side, side)) + 0.5) * 16 / side - 8))

    logits = np.stack([np.zeros((16, 16)), inside(16)]).astype(np.float32)
    large, truth = slot_tracker.masks_at(logits, [1], (320, 320)), inside(320) > 0
    blocks = (logits[1] > 0).repeat(20, 0).repeat(20, 1)
    assert np.sum(large != truth) < np.sum(blocks != truth) / 5


def test_confidence_is_the_mean_chance_on_a_mask_times_that_of_being_there():
    probabilities = np.array([[0.9, 0.4, 0.2], [0.1, 0.6, 0.8]], np.float32)
    predictions = Predictions(
        np.log(probabilities)[None, None, :, None], presence=np.zeros((1, 1, 1))
    )
    np.testing.assert_allclose(
        slot_tracker.confidence_of(predictions)[0, 0], [0.9, 0.35], rtol=1e-5
    )


@pytest.mark.parametrize(
    ("name", "kind", "category"),
    [("mots.txt", "MOTSChallenge", "pedestrian"), ("kitti_mots.txt", "KittiMOTS", "car")],
)
def test_trackeval_reads_the_masks(tracked, tmp_path, name, kind, category):
    """The truth is written here from the PNG files, as each benchmark's own is laid out."""
    first, number = (1, 2) if kind == "MOTSChallenge" else (0, 1)
    lines = [
        f"{frame} {track} {number} 375 1242 "
        + encode(np.asfortranarray(mask == track, np.uint8))["counts"].decode()
        for frame, mask in enumerate(masks_in(tracked), first)
        for track in np.unique(mask)[1:]
    ]
    (tmp_path / "truth.txt").write_text("\n".join(lines))
    (tmp_path / "ours/data").mkdir(parents=True)
    shutil.copy(tracked / name, tmp_path / "ours/data/drive.txt")
    folders = dict.fromkeys(["GT_FOLDER", "TRACKERS_FOLDER"], str(tmp_path))
    config = {"SEQ_INFO": {"drive": 11}, "GT_LOC_FORMAT": "{gt_folder}/truth.txt"}
    dataset = getattr(trackeval.datasets, kind)(
        folders | config | {"SKIP_SPLIT_FOL": True, "TRACKERS_TO_EVAL": ["ours"]}
    )
    data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", "drive"), category)
    assert (data["num_tracker_ids"], data["num_tracker_dets"]) == (2, len(lines))
    assert trackeval.metrics.HOTA().eval_sequence(data)["HOTA"].min() == 1


def test_pycocotools_reads_the_file_as_a_dataset_and_as_results(tracked):
    coco, masks = COCO(tracked / "coco.json"), masks_in(tracked)
    assert [coco.imgs[n]["file_name"] for n in (1, 11)] == ["000000.png", "000010.png"]
    for each in coco.anns.values():
        expected = masks[each["image_id"] - 1] == each["track_id"]
        np.testing.assert_array_equal(coco.annToMask(each), expected)
    results = coco.loadRes(json.loads((tracked / "coco.json").read_text())["annotations"])
    scoring = COCOeval(coco, results, "segm")
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


@pytest.mark.parametrize("subject", ["box_flow", "box_copy", "examples.template_tracker:track"])
def test_a_baseline_or_a_users_function_tracks_with_no_training(subject, tmp_path, monkeypatch):
    """A textured square moves 3 pixels a frame. Every frame of the input is tracked."""
    texture = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)
    frames = np.full((5, 96, 128, 3), 90, np.uint8)
    for time, frame in enumerate(frames):
        frame[30:62, 20 + 3 * time : 52 + 3 * time] = texture.repeat(4, 0).repeat(4, 1)
    monkeypatch.chdir(ROOT)
    video = write_mp4(tmp_path / "square.mp4", frames, 30)
    savipp("predict", subject, video, "--box=20,30,52,62", "--out", tmp_path / "out")
    lefts = np.loadtxt(tmp_path / "out/tracks.txt", delimiter=",")[:, 2] - 1
    speed = 0 if subject == "box_copy" else 3
    np.testing.assert_allclose(lefts, 20 + speed * np.arange(5), atol=1)
    assert masks_in(tmp_path / "out")[-1, 46, 36 + 4 * speed] == 1
    assert json.loads((tmp_path / "out/prediction.json").read_text())["model"] == subject


@pytest.mark.parametrize(
    ("subject", "cause"), [("kmeans_depth", "depth"), ("copy_last", "forecasts")]
)
def test_what_cannot_track_a_video_says_why(subject, cause, grey, tmp_path):
    assert cause in predict(subject, grey, "5,5,30,30", tmp_path / "out", fails=True)


LATE_TRACKER = """
import numpy as np

def track(frames, boxes{starts}):
    given = locals().get("starts", np.zeros(len(boxes), int))
    print("called with", len(frames), given.tolist())
    corners = (np.arange(len(frames))[:, None] >= given)[..., None] * boxes
    return np.zeros(frames.shape[:3], int), corners
"""


@pytest.mark.parametrize(
    ("starts", "calls"),
    [("", ["5 [0]", "5 [0, 0]", "4 [0, 0]"]), (", starts", ["9 [0, 4]", "4 [0, 0]"])],
)
def test_a_users_function_follows_an_object_that_enters_late_and_one_that_is_corrected(
    starts, calls, grey, tmp_path, monkeypatch
):
    (tmp_path / f"late{len(starts)}.py").write_text(LATE_TRACKER.format(starts=starts))
    monkeypatch.chdir(tmp_path)
    text = "1,7,11,10,20,20\n5,3,51,10,20,20\n9,7,21,10,20,20"
    said = predict(f"late{len(starts)}:track", grey, text, tmp_path / "out")
    assert re.findall("called with (.*)", said) == calls
    expected = [[t, 7, 11 if t < 9 else 21] for t in range(1, 13)]
    expected += [[t, 3, 51] for t in range(5, 13)]
    written = np.loadtxt(tmp_path / "out/tracks.txt", delimiter=",")[:, :3]
    assert sorted(written.tolist()) == sorted(expected)

"""What can be seen of a run while it trains, and fine-tuning on data with fewer targets."""

import json
import shutil
import signal

import numpy as np
import PIL.Image
import pytest
from tensorboardX.proto.event_pb2 import Event

from savipp import load_model, open_dataset
from savipp_model.data.targets import describe_losses
from savipp_model.families.registry import PRESETS
from savipp_pipelines.formats import tfrecord
from tests.commands import finish, saved_steps, savipp, start, wait_for


def events_in(run):
    for path in sorted(run.glob("tensorboard/*/events.out.tfevents.*")):
        with path.open("rb") as stream:
            for _, payload in tfrecord.read_records(stream, 0, path.stat().st_size):
                yield Event.FromString(bytes(payload))


def curve(run, name):
    return np.loadtxt(run / f"curves/plots/metrics/{name}.tsv", skiprows=1, ndmin=2)


def test_watching_logs_the_scores_of_evaluate_and_moves_no_weight(
    streets, tiny, tiny_run, tmp_path
):
    savipp("train", streets / "training", "--out", tmp_path / "blind", *tiny)
    assert (
        len({(run / "weights.safetensors").read_bytes() for run in (tmp_path / "blind", tiny_run)})
        == 1
    )
    savipp("evaluate", tiny_run, streets / "validation", "--out", tmp_path)  # it has three windows
    scores = json.loads((tmp_path / "scores.json").read_text())["tracking"]["overall"]
    values = {
        v.tag: v for event in events_in(tiny_run) if event.step == 6 for v in event.summary.value
    }
    for name in ("com", "box_miou", "mask_iou"):
        assert curve(tiny_run, f"validation_{name}")[-1].tolist() == pytest.approx(
            [6, scores[name]], abs=1e-3
        )
        assert values[f"validation/{name}"].simple_value == pytest.approx(scores[name], abs=1e-3)
    assert values["loss"].simple_value == pytest.approx(curve(tiny_run, "loss")[-1, 1])
    picture = PIL.Image.open(tiny_run / "curves/plots/images/masks/6.png")
    assert (values["validation/masks"].image.width, picture.width) == (966, 966)


def test_an_unfinished_run_is_scored_and_used_at_its_latest_checkpoint(streets, tiny, tmp_path):
    run, frozen = tmp_path / "run", "--set=train.frozen=[decoder/*]"
    process = start(
        "savipp", "train", streets / "training", "--out", run, *tiny, frozen, "--steps=99999"
    )
    wait_for(lambda: saved_steps(run), process)
    assert load_model(run).checkpoint_step >= 2  # while older checkpoints are being deleted
    process.send_signal(signal.SIGTERM)
    finish(process, 143)
    step = saved_steps(run)[-1]
    said = savipp("evaluate", run, streets / "validation", "--out", tmp_path / "runs/early")
    assert f"tiny is unfinished, at step {step} of 99999." in said
    assert f"at step {step} of" in savipp("tables", tmp_path)
    (tmp_path / "frames").mkdir()
    PIL.Image.new("RGB", (24, 16)).save(tmp_path / "frames/1.png")
    savipp("predict", run, tmp_path / "frames", "--box=1,1,9,9", "--out", tmp_path / "out")
    record = json.loads((tmp_path / "out/prediction.json").read_text())
    assert (record["step"], record["finished"]) == (step, False)


def test_the_last_checkpoint_has_the_final_weights(tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    shutil.copy(run / "run.json", run / "unfinished.json")
    final, latest = load_model(run), load_model(run / "checkpoints")
    assert (final.checkpoint_step, latest.checkpoint_step) == (None, 6)
    assert latest.record.weights_sha256 == final.record.weights_sha256


@pytest.fixture
def no_depth(streets, tmp_path):
    video = open_dataset(streets / "validation")[0]
    (tmp_path / "walk/masks").mkdir(parents=True)
    for number, (frame, mask) in enumerate(zip(video.frames, video.masks, strict=True)):
        PIL.Image.fromarray(frame).save(tmp_path / f"walk/{number}.png")
        PIL.Image.fromarray(mask).save(tmp_path / f"walk/masks/{number}.png")
    savipp("prepare", "frames", tmp_path / "walk", "--source-fps=5", "--out", tmp_path / "data")
    return tmp_path / "data"


def test_fine_tuning_says_which_losses_the_data_feeds(no_depth, tiny_run, tmp_path):
    command = "train", no_depth, "--steps=2", "--batch-size=2", "--out", tmp_path / "tuned"
    assert "Fine-tune a run with --start-from" in savipp(*command, fails=True)
    said = savipp(*command, "--start-from", tiny_run)  # whose sizes are not its preset's
    assert "feeds these losses: boxes. With no depth, it does not feed: depth." in said
    before, after = (load_model(run) for run in (tiny_run, tmp_path / "tuned"))
    moved = {
        name.split("/")[0]
        for name, w in before.network.weights.items()
        if (w != after.network.weights[name]).any()
    }
    assert (moved, after.record.train.without_targets) == ({"readout"}, ("depth",))


def test_a_region_model_learns_masks_from_such_data(no_depth, streets, tmp_path):
    savipp("train", streets / "training", "--steps=0", "--out", tmp_path / "first")
    flags = "--steps=6", "--batch-size=2", "--start-from", tmp_path / "first"
    flags += ("--set=model.sampling.pasted=0.5",)  # so that twelve examples have both kinds
    said = savipp("train", no_depth, *flags, "--out", tmp_path / "next")
    assert describe_losses(PRESETS["savipp_lite"].model, ["depth"]) in said
    for name, target in PRESETS["savipp_lite"].model.losses.items():
        assert curve(tmp_path / "next", name)[:, 1].any() == (target is None), name

"""The MOVi reader, on shards that TensorFlow Datasets writes from MOVi's feature schema."""

import json
import shutil

import numpy as np
import pytest

from savipp import open_dataset
from tests.commands import savipp

FRAMES, SIDE = 4, 16


def example(name, depth_range):
    """A square moves right by 2 pixels a frame. A second object appears in frame 2."""
    masks = np.zeros((FRAMES, SIDE, SIDE, 1), np.uint8)
    for t in range(FRAMES):
        masks[t, 4:8, 2 * t : 2 * t + 4] = 1
    masks[2:, 12:, 12:] = 2
    flow = np.concatenate([0 * masks, masks == 1], axis=-1).astype(np.uint16) * 65535
    return {
        "metadata": {
            "video_name": name,
            "depth_range": depth_range,
            "backward_flow_range": [0, 2],
            "forward_flow_range": [0, 2],
        },
        "instances": [
            {
                "bboxes": [[0.25, t / 8, 0.5, t / 8 + 0.25] for t in range(FRAMES)],
                "bbox_frames": range(FRAMES),
            },
            {"bboxes": [[0.75, 0.75, 1.0, 1.0]] * 2, "bbox_frames": [2, 3]},
        ],
        "video": masks * np.uint8([100, 50, 0]),
        "segmentations": masks,
        "depth": (masks == 0).astype(np.uint16) * 65535,
        "backward_flow": flow,
        "forward_flow": flow,
    }


@pytest.fixture(scope="module")
def movi(tmp_path_factory):
    import tensorflow as tf
    import tensorflow_datasets as tfds

    f, bounds = tfds.features, tfds.features.Tensor(shape=(2,), dtype=np.float32)
    flow = f.Sequence(f.Tensor(shape=(SIDE, SIDE, 2), dtype=np.uint16), length=FRAMES)
    features = f.FeaturesDict(
        {
            "metadata": {
                "video_name": f.Text(),
                "depth_range": bounds,
                "backward_flow_range": bounds,
                "forward_flow_range": bounds,
            },
            "instances": f.Sequence(
                {
                    "bboxes": f.Sequence(f.BBoxFeature()),
                    "bbox_frames": f.Sequence(f.Tensor(shape=(), dtype=np.int32)),
                }
            ),
            "video": f.Video(shape=(FRAMES, SIDE, SIDE, 3)),
            "segmentations": f.Sequence(
                f.Image(shape=(SIDE, SIDE, 1), dtype=np.uint8), length=FRAMES
            ),
            "depth": f.Sequence(f.Image(shape=(SIDE, SIDE, 1), dtype=np.uint16), length=FRAMES),
            "backward_flow": flow,
            "forward_flow": flow,
        }
    )
    folder = tmp_path_factory.mktemp("movi")
    for number, depth_range in enumerate([(2, 10), (5, 7)]):
        video = example(str(number), depth_range)
        for instance in video["instances"]:
            instance |= {
                "bboxes": [f.BBox(*box) for box in instance["bboxes"]],
                "bbox_frames": list(instance["bbox_frames"]),
            }
        with tf.io.TFRecordWriter(
            str(folder / f"movi_e-train.tfrecord-0000{number}-of-00002")
        ) as writer:
            writer.write(features.serialize_example(video))
    (folder / "dataset_info.json").write_text(
        json.dumps({"splits": [{"name": "train", "shardLengths": ["1", "1"]}]})
    )
    return folder


def prepare(source, out, size=SIDE, fails=False):
    output = savipp("prepare", "movi", source, "--out", out, f"--size={size}x{size}", fails=fails)
    return output if fails else open_dataset(out)


def test_images_masks_and_boxes(movi, tmp_path):
    video, truth = prepare(movi, tmp_path)[0], example("0", None)
    assert video.name == "movi_e-train-0"
    np.testing.assert_array_equal(video.frames, truth["video"])
    np.testing.assert_array_equal(video.masks, truth["segmentations"][..., 0])
    np.testing.assert_array_equal(video.boxes[:, 0], truth["instances"][0]["bboxes"])
    assert video.boxes[:, 1].any(axis=1).tolist() == [False, False, True, True]


def test_each_video_has_its_own_depth_range(movi, tmp_path):
    assert [np.unique(video.depth).tolist() for video in prepare(movi, tmp_path)] == [
        [2, 10],
        [5, 7],
    ]


def test_flow_is_row_then_column_and_scales_with_the_frame(movi, tmp_path):
    assert prepare(movi, tmp_path / "full")[0].flow[1, 5, 3].tolist() == [0, 2]
    assert prepare(movi, tmp_path / "half", 8)[0].flow[1, 2, 1].tolist() == [0, 1]


def test_a_missing_shard_a_short_one_and_mixed_splits_are_errors(movi, tmp_path):
    copy, out = shutil.copytree(movi, tmp_path / "copy"), tmp_path / "out"
    first, second = sorted(copy.glob("*.tfrecord-*"))
    second.write_bytes(b"")
    assert "holds 0 videos, not 1" in prepare(copy, out, fails=True)
    second.unlink()
    assert f"{second}: the shard is missing" in prepare(copy, out, fails=True)
    shutil.copy(first, copy / "movi_e-validation.tfrecord-00000-of-00001")
    assert "Name one split" in prepare(copy, out, fails=True)

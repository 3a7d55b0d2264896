import hashlib
import sys

import numpy as np
import pytest

from savipp import open_dataset
from savipp_core.points import Points
from savipp_model.data.clips import Clips
from savipp_model.data.crop import crop_frames, crop_images, sample_crop
from savipp_model.data.loader import iterate, training_batches
from savipp_model.data.params import ClipParams
from savipp_model.data.sensor import Sensor
from savipp_model.data.windows import choose_tracks, window_starts
from savipp_model.families.registry import PRESETS
from tests import waymo_files as w
from tests.commands import run, savipp
from tests.shared_data import ROOT
from tests.workflow.workspaces import write_video


def clips_of(folder, **settings):
    return Clips(
        open_dataset(folder), PRESETS["savipp_small"].model, ClipParams(batch_size=4, **settings)
    )


def digests(folder, start, workers):
    with iterate(
        training_batches(clips_of(folder, noise_cm=20, flip=True))[start:8], workers
    ) as batches:
        return [
            hashlib.md5(b"".join(part.tobytes() for part in batch[:3])).hexdigest()
            for batch in batches
        ]


def test_a_new_process_with_workers_resumes_with_the_same_batches(streets):
    """Grain's own iterator state holds for one process and one number of workers."""
    script = "import sys, tests.model.test_loader as t; print(*t.digests(sys.argv[1], 3, 2))"
    unbroken = digests(streets / "training", 0, 0)
    assert len(set(unbroken)) == 8
    assert " ".join(unbroken[3:]) in run(
        sys.executable, "-c", script, streets / "training", cwd=ROOT
    )


def test_hosts_share_each_batch_and_an_epoch_has_each_window_once(streets):
    clips = clips_of(streets / "training")
    halves = [training_batches(clips, host, 2)[5].video for host in (0, 1)]
    np.testing.assert_array_equal(np.concatenate(halves), training_batches(clips)[5].video)
    assert sorted(clips.order()[i] for i in range(20, 40)) == list(range(20))


def test_no_window_crosses_a_gap_or_an_unusable_frame():
    ticks, usable = np.array([0, 1, 2, 4, 5, 6, 7, 8, 9, 10, 11]), np.arange(11) != 8
    assert window_starts(ticks, usable, 2, 1) == [0, 1, 3, 4, 5, 6, 9]
    assert window_starts(ticks, usable, 2, 2) == [0, 3, 5, 9]


def test_small_boxes_are_dropped_and_the_largest_get_the_slots():
    first = np.array([[0, 0, 1, share] for share in (0.005, 0.1, 0, 0.3, 0.0051, 0.2)])
    assert choose_tracks(first, 10, keep_order=False).tolist() == [3, 5, 1, 4]
    assert choose_tracks(first, 2, keep_order=False).tolist() == [3, 5]


def test_one_crop_moves_frames_points_and_boxes_together(tmp_path):
    """A white square, with a LiDAR point and a box on it."""
    image = np.zeros((64, 96, 3), np.uint8)
    image[24:33, 32:41] = 255
    frames = [
        w.add_laser(w.frame(2 * t, size=(64, 96)), w.TOP, w.CAMERA_AT, (9, [1, 36, 28, 0, 0, 0]))
        for t in range(6)
    ]
    for frame in frames:
        frame.images[0].image = w.encoded(image, "JPEG", quality=100)
        w.add_box(frame, x=36.5, y=28.5, across=9, down=9)
    savipp(
        "prepare",
        "waymo",
        w.write(tmp_path / "a.tfrecord", frames),
        "--out",
        tmp_path / "out",
        "--size=64x96",
    )
    batches, places = training_batches(clips_of(tmp_path / "out", flip=True)), set()
    for video, boxes, depth in (
        clip for step in range(4) for clip in zip(*batches[step][:3], strict=True)
    ):
        white = np.argwhere(video[-1, ..., 0] > 0.5)
        np.testing.assert_allclose(
            boxes[0, 0] * [64, 96, 64, 96], [*white.min(0), *white.max(0) + 1], atol=0.6
        )
        np.testing.assert_allclose(np.argwhere(depth[3])[0], white.mean(axis=0), atol=1.3)
        places.add(tuple(boxes[0, 0]))
    assert len(places) > 8


def test_noise_is_gaussian_floored_and_fixed_for_a_seed_and_frame():
    points = Points(*np.zeros((2, 50_000), np.uint16), np.repeat(np.float32([10, 0.01]), 25_000))
    noisy = Sensor(0, noise_cm=40).measure(points, "a", 3).metres
    assert (noisy[:25_000].mean(), noisy[:25_000].std(), noisy.min()) == pytest.approx(
        (10, 0.4, 0), abs=0.01
    )
    np.testing.assert_array_equal(noisy, Sensor(0, 40).measure(points, "a", 3).metres)
    for seed, video, frame in ((1, "a", 3), (0, "b", 3), (0, "a", 4)):
        assert Sensor(seed, 40).measure(points, video, frame).metres[0] != noisy[0]
    assert len(Sensor(0, points_percent=25).measure(points, "a", 3).metres) == pytest.approx(
        12_500, rel=0.03
    )


def test_videos_that_give_no_clip_are_stored_and_refused_by_name(tiny, tmp_path):

    def segment(name, count, lidar=True, **options):
        frames = [w.frame(2 * t, name, **options) for t in range(count)]
        for frame in frames if lidar else ():
            w.add_laser(frame, w.TOP, w.CAMERA_AT, (9, [1, 3, 3, 0, 0, 0]))
        return w.write(tmp_path / f"{name}.tfrecord", frames)

    paths = (
        segment("good", 3),
        segment("brief", 2),
        segment("blind", 3, lidar=False),
        segment("bare", 3, labelled=False),
    )
    savipp("prepare", "waymo", *paths, "--out", tmp_path / "out", "--size=16x24")
    output = savipp("train", tmp_path / "out", "--out", tmp_path / "run", *tiny, fails=True)
    for reason in ("brief (too short", "blind (it has no LiDAR", "bare (it is unlabelled"):
        assert reason in output
    assert (
        clips_of(tmp_path / "out", frames=3, skip_unusable=True).describe(0) == "good from frame 0"
    )


@pytest.mark.parametrize("cover", [0.2, 0.75, 1])
def test_images_are_cropped_as_the_form_that_matches_tensorflow_crops_them(cover):
    rng = np.random.default_rng(0)
    images = rng.integers(0, 256, (2, 128, 192, 3), np.uint8)
    for crop in (sample_crop(rng, (128, 192), cover) for _ in range(10)):
        error = np.abs(255 * crop_images(images, crop) - crop_frames(images, crop))
        assert error.max() < 0.01  # of one grey level


@pytest.mark.parametrize(
    ("size", "cover"), [((96, 320), 0.75), ((128, 192), 0.9), ((320, 96), 0.5)]
)
def test_frames_of_any_shape_are_cropped(size, cover):
    rng = np.random.default_rng(0)
    top, left, height, width = np.array([sample_crop(rng, size, cover) for _ in range(200)]).T
    shares = height * width / np.prod(size)
    assert cover <= shares.min() < cover + 0.03
    assert np.mean(shares < 1) > 0.8  # a few are rounded up to the whole frame
    assert ((top + height <= size[0]) & (left + width <= size[1])).all()


def test_training_on_unlabelled_video_asks_for_labels_and_for_no_flag(tmp_path):
    write_video(tmp_path / "video")
    (tmp_path / "video/gt.txt").unlink()
    savipp(
        "prepare", "frames", tmp_path / "video", "--source-fps=5", "--out", data := tmp_path / "d"
    )
    said = savipp("train", data, "--skip-unusable", "--out", tmp_path / "run", fails=True)
    assert "with boxes or masks" in said
    assert "--" not in said

from fractions import Fraction

import av
import numpy as np
import PIL.Image
import pytest

from savipp import load_model, open_dataset
from savipp_core.errors import SavippError
from savipp_core.playback import InputFrame, frames_in, on_screen, read_folder
from savipp_core.video_files import read_video
from tests.commands import savipp
from tests.shared_data import need
from tests.videos import write_mp4, write_video


def at_rate(frames, fps):
    return [each.frame for each in on_screen(frames, fps) for _ in range(each.ticks)]


def test_kitti_from_its_folder_and_from_an_mp4(tiny_run, tmp_path):
    folder = need("kitti_tracking/training/image_02/0006")
    video = write_mp4(
        tmp_path / "kitti.mp4",
        [frame.image for frame in read_folder(frames_in(str(folder)), 10)],
        10,
    )
    box = "--box=286.7,187.1,528.0,292.6"
    savipp("predict", tiny_run, folder, box, "--fps=10", "--out", tmp_path / "a")
    savipp("predict", tiny_run, video, box, "--out", tmp_path / "b")
    assert (tmp_path / "a/tracks.txt").read_text() == (tmp_path / "b/tracks.txt").read_text()
    tracks = np.loadtxt(tmp_path / "a/tracks.txt", delimiter=",")
    assert tracks[:, :2].tolist() == [[frame, 1] for frame in (1, 3, 5, 7, 9, 11)]
    np.testing.assert_allclose(tracks[0, 2:4] + tracks[0, 4:6] / 2, [407, 240], rtol=0.25)
    mask, depth = (
        PIL.Image.open(tmp_path / "a" / kind / "000001.png") for kind in ("masks", "depth")
    )
    assert (mask.mode, mask.size, mask.getpixel((407, 240)), depth.mode, depth.size) == (
        "P",
        (1242, 375),
        1,
        "I;16",
        (1242, 375),
    )
    assert np.load(tmp_path / "a/slots/000011.npy").shape == (3, 8)
    assert len(list(read_video(str(tmp_path / "a/overlay.mp4"), None))) == 6
    assert "not empty" in savipp(
        "predict", tiny_run, video, box, "--out", tmp_path / "a", fails=True
    )


def test_chunks_agree_with_one_pass(tiny_run, streets):
    model, frames = load_model(tiny_run), open_dataset(streets / "validation")[0].frames
    boxes = [[0.4, 0.3, 0.8, 0.6]]
    chunked, (whole,) = model.track(frames, boxes), model.stream(frames, boxes, chunk=10)
    assert np.mean(chunked.masks != whole.masks) < 1e-3
    for ours, theirs in zip(chunked[1:], whole[1:], strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)
    for bad, message in (
        (None, "needs the first"),
        ([[0, 0, 50, 50]], "from 0 to 1"),
        (boxes * 3, "2 objects at most"),
    ):
        with pytest.raises(SavippError, match=message):
            model.track(frames, bad)


def test_frames_come_in_natural_order_and_upright(tmp_path):
    for number in (10, 2, 1):
        PIL.Image.new("L", (4, 4), number).save(tmp_path / f"frame_{number}.png")
    (tmp_path / "._frame_1.png").write_text("left by macOS")
    assert [frame.image[0, 0, 0] for frame in read_folder(frames_in(str(tmp_path)), 5)] == [
        1,
        2,
        10,
    ]
    assert [frame.seconds for frame in read_folder(frames_in(str(tmp_path)), 5)] == [0, 0.2, 1.8]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_a_video_is_turned_and_mirrored_as_a_player_would(tmp_path, quarters, mirrored):
    """FFmpeg's matrix turns the picture anticlockwise, and then mirrors it."""
    stored = np.random.default_rng(0).integers(255, size=(16, 32, 3), dtype=np.uint8)
    path = write_mp4(tmp_path / "phone.mp4", [stored], 30, 90 * quarters, mirrored)
    shown = np.rot90(stored, quarters)[:, :: -1 if mirrored else 1]
    np.testing.assert_array_equal(next(read_video(str(path), None)).image, shown)


def test_wide_pixels_are_made_square(tmp_path):
    path = write_mp4(
        tmp_path / "dv.mp4", [np.zeros((16, 24, 3), np.uint8)], 5, stretch=Fraction(4, 3)
    )
    assert next(read_video(str(path), None)).image.shape == (16, 32, 3)


@pytest.mark.parametrize("sound_s", [0, 8])
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_a_whole_video_is_read_and_one_that_was_cut_short_is_refused(tmp_path, suffix, sound_s):
    path = write_video(tmp_path / f"video.{suffix}", 10, sound_s=sound_s)
    assert len(list(read_video(str(path), None))) == 60
    with av.open(str(path)) as video:
        cut = [packet.pos for packet in video.demux(video=0)][40]
    path.write_bytes(path.read_bytes()[:cut])
    with pytest.raises(SavippError, match="truncated"):
        next(read_video(str(path), None))


@pytest.mark.parametrize(("period_ms", "jitter_ms"), [(100, 12), (100.7, 0), (99.3, 5)])
def test_a_real_clock_is_sampled_evenly(tmp_path, period_ms, jitter_ms):
    jitter = np.random.default_rng(0).uniform(0, jitter_ms, 60)
    path = write_video(tmp_path / "video.mkv", 10, np.arange(60) * period_ms + jitter)
    assert [f.number for f in at_rate(read_video(str(path), None, 5), 5)] == list(range(1, 61, 2))


@pytest.mark.parametrize(("codec", "b_frames"), [("libx264", 3), ("mpeg4", 2), ("mpeg4", 0)])
def test_an_avi_is_timed_in_the_order_of_showing(tmp_path, codec, b_frames):
    with av.open(str(path := tmp_path / "video.avi"), "w") as video:
        stream = video.add_stream(codec, 30, {"bf": str(b_frames)}, width=32, height=32)
        for number in range(31):
            grey = np.full((32, 32, 3), 100 + number // 8, np.uint8)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(grey, "rgb24")))
        video.mux(stream.encode(None))
    assert [f.number for f in at_rate(read_video(str(path), None, 5), 5)] == list(range(1, 32, 6))


@pytest.mark.parametrize("starts_ms", [(0, 0), (9000, 500, 0), (0, 6000)])
def test_streams_that_were_joined_are_one_video_and_a_hole_is_damage(tmp_path, starts_ms):
    path = tmp_path / "video.ts"
    parts = [write_video(path, 10, at + 100 * np.arange(60)).read_bytes() for at in starts_ms]
    path.write_bytes(b"".join(parts))
    frames = at_rate(read_video(str(path), None, 5), 5)
    assert [frame.number for frame in frames] == list(range(1, 60 * len(parts), 2))
    middle = len(parts[0]) // 376 * 188
    path.write_bytes(parts[0][:middle] + parts[0][middle + 5 * 188 :])
    with pytest.raises(SavippError, match="damaged"):
        list(read_video(str(path), None))


@pytest.mark.parametrize(("dtype", "grey"), [("float32", 0.5), ("uint16", 32_896), ("uint8", 128)])
def test_pictures_of_any_depth_keep_their_brightness(tmp_path, dtype, grey):
    PIL.Image.fromarray(np.full((2, 2), grey, dtype)).save(tmp_path / "1.tif")
    assert (next(read_folder(frames_in(str(tmp_path)), 5)).image == 128).all()


@pytest.mark.parametrize(
    ("fps", "expected"), [(30, [1, 7, 13]), (12, [1, 3, 5, 8, 10, 13]), (2.5, [1, 1, 2, 2, 3])]
)
def test_resampling(fps, expected):
    frames = (InputFrame(i + 1, i / fps, None) for i in range(expected[-1]))
    assert [frame.number for frame in at_rate(frames, 5)] == expected


def test_a_gif_of_odd_size_and_a_broken_file(tiny_run, tmp_path):
    frames = [PIL.Image.new("RGB", (33, 21), (40 * t, 0, 0)) for t in range(4)]
    frames[0].save(tmp_path / "in.gif", save_all=True, append_images=frames[1:], duration=400)
    assert "Tracked 4 frames" in savipp(
        "predict", tiny_run, tmp_path / "in.gif", "--box=3,3,20,15", "--out", tmp_path / "out"
    )
    (tmp_path / "bad.mp4").write_text("not a video")
    assert "not a readable video" in savipp(
        "predict",
        tiny_run,
        tmp_path / "bad.mp4",
        "--box=3,3,20,15",
        "--out",
        tmp_path / "none",
        fails=True,
    )
    assert not (tmp_path / "none").exists()


def test_forecast_writes_maps_of_the_users_size_and_ids(streets, tmp_path):
    (params := tmp_path / "params.yaml").write_text("train: {frames: 6}")
    savipp(
        "train",
        streets / "training",
        "--model=forecaster",
        "--steps=0",
        "--class-order=first",
        "--params",
        params,
        "--out",
        tmp_path / "run",
    )
    (maps := tmp_path / "maps").mkdir()
    for t in range(7, 12):
        last = np.full((31, 45), 7, np.uint8)
        last[10:20, 2 * t : 2 * t + 10] = 26
        PIL.Image.fromarray(last).save(maps / f"{t}.png")
    savipp(
        "forecast",
        tmp_path / "run",
        maps,
        "--classes=cityscapes_ids",
        "--horizon=3",
        "--out",
        tmp_path / "out",
    )
    # With no training, the block keeps about its speed of 2 pixels a frame.
    written = [np.array(PIL.Image.open(path)) for path in tmp_path.glob("out/*.png")]
    assert {(each.shape, *np.unique(each)) for each in written} == {((31, 45), 7, 26)}
    middles = sorted(np.nonzero(each == 26)[1].mean() for each in written)
    assert middles[0] == pytest.approx(28.5, abs=1.5)
    assert 2 <= np.diff(middles).min() < 5
    again = (
        "forecast",
        tmp_path / "run",
        maps,
        "--classes=cityscapes_ids",
        "--out",
        tmp_path / "more",
    )
    (maps / "11.png").rename(maps / "40.png")
    assert "no gap" in savipp(*again, fails=True)
    (maps / "40.png").rename(maps / "other_11.png")
    assert "several sequences" in savipp(*again, fails=True)

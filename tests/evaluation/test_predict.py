import av
import numpy as np
import PIL.Image
import pytest

from savipp import load_model, open_dataset
from savipp_core.errors import SavippError
from savipp_evaluation.predict.first_boxes import read_first_boxes
from savipp_evaluation.predict.frames import InputFrame, at_rate, read_folder, read_video
from tests.commands import savipp
from tests.shared_data import need


def write_mp4(path, frames, fps, rotation=0):
    with av.open(str(path), "w") as video:
        stream = video.add_stream("libx264rgb", fps, {"crf": "0", "preset": "ultrafast"})
        stream.height, stream.width, stream.pix_fmt = *frames[0].shape[:2], "rgb24"
        stream.set_display_rotation(rotation)
        for frame in [*(av.VideoFrame.from_ndarray(f, "rgb24") for f in frames), None]:
            video.mux(stream.encode(frame))
    return path


def test_kitti_from_its_folder_and_from_an_mp4(tiny_run, tmp_path):
    folder = need("kitti_tracking/training/image_02/0006")
    video = write_mp4(
        tmp_path / "kitti.mp4", [frame.image for frame in read_folder(folder, 10)], 10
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
    assert len(list(read_video(tmp_path / "a/overlay.mp4", None))) == 6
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
    assert [frame.image[0, 0, 0] for frame in read_folder(tmp_path, 5)] == [1, 2, 10]
    sideways = write_mp4(tmp_path / "phone.mp4", [np.zeros((16, 32, 3), np.uint8)], 30, rotation=90)
    assert next(read_video(sideways, None)).image.shape == (32, 16, 3)


@pytest.mark.parametrize(
    ("fps", "expected"), [(30, [1, 7, 13]), (12, [1, 3, 5, 8, 10, 13]), (2.5, [1, 1, 2, 2, 3])]
)
def test_resampling(fps, expected):
    frames = (InputFrame(i + 1, i / fps, np.zeros((1, 1, 3))) for i in range(expected[-1]))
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


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plain.csv", "10.5,20,30,40\n1,2,3,4"),
        ("windows.csv", "\ufeffleft,top,right,bottom\r\n10.5,20,30,40\r\n\r\n1,2,3,4\r\n"),
        ("european.csv", "Boxes;;;\nX Min;Y Min;X Max;Y Max\n10,5;20;30;40\n1;2;3;4\n;;;\n"),
        ("sizes.tsv", "h\tw\tx\ty\tid\n20\t19.5\t10.5\t20\t1\n2\t2\t1\t2\t2\n"),
        ("list.json", "\ufeff[[10.5, 20, 30, 40],\r\n[1, 2, 3, 4]]"),
        ("named.json", '{"boxes": [{"x1": 10.5, "y1": 20, "x2": 30, "y2": 40}, [1, 2, 3, 4]]}'),
    ],
)
def test_box_files_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_first_boxes([], tmp_path / name) == [(1, (10.5, 20, 30, 40)), (2, (1, 2, 3, 4))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3", "line 1"),
        ("1,2,3,4\n1,2,x,4", "line 2: 'x'"),
        ("50,50,10,10", "widths"),
        ("1;2;1,234;4", "thousand"),
        ("", "no box"),
    ],
)
def test_ambiguous_boxes_are_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "boxes.csv").write_text(text)
    with pytest.raises(SavippError, match=message):
        read_first_boxes([], tmp_path / "boxes.csv")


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
        last = np.where(np.arange(45) < 2 * t, 26, 7).astype(np.uint8)[None].repeat(31, 0)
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
    # With no training, the forecast is the last map.
    assert [
        (np.array(PIL.Image.open(path)) == last).all() for path in (tmp_path / "out").iterdir()
    ] == [True] * 3

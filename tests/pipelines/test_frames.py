"""`savipp prepare frames`: anyone's videos, with what lies beside them."""

import cv2
import numpy as np
import PIL.ExifTags
import PIL.Image
import pytest
from array_record.python.array_record_module import ArrayRecordReader

from savipp import open_dataset
from tests.commands import savipp
from tests.shared_data import need
from tests.videos import write_mp4, write_video

FRAMES = np.random.default_rng(0).integers(255, size=(8, 20, 40, 3), dtype=np.uint8)
MOT = "1,7,5,3,10,4,1,1,0.9\n1,8,1,1,2,2,0,1,1\n3,7,9,3,10,4,1,1,1\n"
MOT_BOXES = [[[0.1, 0.1, 0.3, 0.35]], [[0.1, 0.2, 0.3, 0.45]], [[0] * 4], [[0] * 4]]


def save(folder, pictures, name="{:05d}.png", first=0, palette=False):
    folder.mkdir(parents=True, exist_ok=True)
    for number, picture in enumerate(pictures, first):
        image = PIL.Image.fromarray(picture)
        if palette:
            image.putpalette(bytes(range(256)) * 3)
        image.save(folder / name.format(number))


def squares(value):
    masks = np.zeros(FRAMES.shape[:3], np.uint8)
    for time, mask in enumerate(masks):
        mask[4:10, 2 * time : 2 * time + 8] = value
    return masks


@pytest.fixture
def prepare(tmp_path):
    def prepared(*flags, given="in", fails=False):
        command = "prepare", "frames", tmp_path / given, "--out", tmp_path / "out", "--replace"
        said = savipp(*command, *flags, fails=fails)
        return said if fails else open_dataset(tmp_path / "out")

    return prepared


def test_real_davis(tmp_path):
    savipp("prepare", "frames", need("davis"), "--source-fps=24", "--fps=6", "--out", tmp_path)
    dataset = open_dataset(tmp_path)
    assert [(v.name, len(v)) for v in dataset] == [
        ("car-roundabout", 19),
        ("car-shadow", 10),
        ("dog", 15),
    ]
    dog = dataset[2]
    true = np.array(PIL.Image.open(need("davis/Annotations/480p/dog/00008.png"))) > 0
    np.testing.assert_array_equal(dog.masks[2], true)
    rows, columns = np.nonzero(true)
    corners = rows.min(), columns.min(), rows.max() + 1, columns.max() + 1
    np.testing.assert_allclose(dog.boxes[2, 0] * [480, 854, 480, 854], corners, atol=1e-3)
    assert dog.timestamps_us[2] == 333_333


def test_a_jpeg_is_stored_as_it_is_unless_it_has_metadata(prepare, tmp_path):
    tags = PIL.Image.Exif()
    tags[PIL.ExifTags.Base.Artist] = "a private name"
    (tmp_path / "in").mkdir()
    paths = [tmp_path / f"in/{number}.jpg" for number in range(3)]
    for path, frame, options in zip(paths, FRAMES, [{}, {"exif": tags}, {}], strict=False):
        PIL.Image.fromarray(frame).save(path, **options)
    (video,) = dataset = prepare("--source-fps=5")
    np.testing.assert_array_equal(video.frames, [cv2.imread(path)[..., ::-1] for path in paths])
    shard = ArrayRecordReader(str(tmp_path / "out" / dataset.manifest.videos[0].shard)).read_all()
    assert [path.read_bytes() in shard[n] for n, path in enumerate(paths)] == [True, False, True]
    assert not any(b"a private name" in record for record in shard)


@pytest.mark.parametrize(
    ("frames", "masks"),
    [
        ("JPEGImages/480p/walk", "Annotations/480p/walk"),
        ("train/images/walk", "train/masks/walk"),
        ("walk/rgb", "walk/mask"),
        ("walk", "walk/Masks"),
    ],
)
def test_masks_are_found_in_each_layout_and_boxes_follow(prepare, tmp_path, frames, masks):
    save(tmp_path / "in" / frames, FRAMES)
    ids = squares(3)
    ids[:, 15:, :] = 255  # void
    ids[6] = 255 * (ids[6] == 255)  # in a frame with no object too
    save(tmp_path / "in" / masks, ids, "mask_{}.png", palette=True)
    (video,) = prepare("--source-fps=10")
    assert (video.name, video.track_ids) == ("walk", ("3",))
    np.testing.assert_array_equal(video.frames, FRAMES[::2])
    np.testing.assert_array_equal(video.masks, (ids * (ids == 3))[::2])
    np.testing.assert_allclose(video.boxes[[1, 3], 0], [[0.2, 0.1, 0.5, 0.3], [0] * 4])


@pytest.mark.parametrize("mode", ["L", "1", "RGB", "LA"])
def test_a_black_and_white_mask_is_one_object_however_it_is_saved(prepare, tmp_path, mode):
    save(tmp_path / "in", FRAMES)
    (tmp_path / "in/masks").mkdir()
    for number in (0, 4):
        PIL.Image.fromarray(squares(255)[number]).convert(mode).save(
            tmp_path / f"in/masks/{number}.png"
        )
    (video,) = prepare("--source-fps=10")
    np.testing.assert_array_equal(video.masks[::2], squares(1)[::4])
    assert video.labelled.tolist() == [True, False] * 2


@pytest.mark.parametrize(
    "text", [MOT, "\ufeffframe;id;bb_left;bb_top;bb_width;bb_height\r\n" + MOT.replace(",", "; ")]
)
@pytest.mark.parametrize("first", [0, 1, 500])
def test_motchallenge_labels_and_its_rate(prepare, tmp_path, text, first):
    save(tmp_path / "in/MOT-02/img1", FRAMES, first=first)
    (tmp_path / "in/MOT-02/gt").mkdir()
    (tmp_path / "in/MOT-02/gt/gt.txt").write_text(text)
    (tmp_path / "in/MOT-02/seqinfo.ini").write_text("[Sequence]\nframeRate=10\n")
    (video,) = prepare()
    assert (video.name, video.track_ids, video.classes) == ("MOT-02", ("7",), ("class 1",))
    np.testing.assert_allclose(video.boxes, MOT_BOXES, atol=1e-6)
    assert video.labelled.tolist() == [True, True, False, False]  # its lines are key frames


def test_a_video_file_gives_what_its_frames_give(prepare, tmp_path):
    (tmp_path / "in").mkdir()
    write_mp4(tmp_path / "in/walk.mp4", FRAMES, 10)
    (tmp_path / "in/walk.txt").write_text(MOT)
    save(tmp_path / "in/walk/masks", squares(9), first=1)
    (video,) = prepare()
    np.testing.assert_array_equal(video.frames, FRAMES[::2])
    np.testing.assert_array_equal(video.masks, squares(9)[::2])
    np.testing.assert_allclose(video.boxes, MOT_BOXES, atol=1e-6)
    (part,) = prepare("--sequence=walk=2:6", "--fps=10", given="in/walk.mp4")
    np.testing.assert_array_equal(part.frames, FRAMES[2:6])
    np.testing.assert_array_equal(part.masks, squares(9)[2:6])


def test_a_rate_that_varies_or_is_nearly_whole_gives_no_gap(prepare, tmp_path):
    (tmp_path / "in").mkdir()
    steps = np.random.default_rng(0).choice([33, 34, 67, 12], 60)
    write_video(tmp_path / "in/phone.mkv", 30, steps.cumsum())
    dataset = prepare()
    assert dataset.manifest.parameters.fps == 5
    assert np.diff(dataset[0].index.ticks).tolist() == [1] * (len(dataset[0]) - 1)
    save(tmp_path / "ntsc", FRAMES)
    assert prepare("--source-fps=29.97", given="ntsc").manifest.parameters.fps == 5
    assert prepare("--source-fps=24", given="ntsc").manifest.parameters.fps == 4.8


def test_depth_needs_its_unit_and_keeps_its_holes(prepare, tmp_path):
    save(tmp_path / "in/rgb", FRAMES)
    millimetres = np.random.default_rng(1).choice([0, 1500, 40_000], FRAMES.shape[:3]).astype("u2")
    save(tmp_path / "in/depth", millimetres[:6])
    assert "--depth-scale" in prepare("--source-fps=5", fails=True)
    (video,) = prepare("--source-fps=5", "--depth-scale=1000")
    np.testing.assert_array_equal(video.depth, [*millimetres[:6] / 1000, *np.zeros((2, 20, 40))])
    (small,) = prepare("--source-fps=5", "--depth-scale=1000", "--size=10x20")
    blocks = np.where(millimetres[0] > 0, millimetres[0] / 1000, np.inf).reshape(10, 2, 20, 2)
    np.testing.assert_array_equal(small.depth[0], np.nan_to_num(blocks.min((1, 3)), posinf=0))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("masks/9.png", squares(1)[0], "the number of no frame"),
        ("masks/0.png", squares(1)[0, :10], "and its frame is (20, 40)"),
        ("masks/0.png", FRAMES[0], "colour image"),
        ("masks/0.png", np.linspace(0, 255, 800).astype("u1").reshape(20, 40), "soft edges"),
        ("depth/0.png", squares(1)[0], "no 16-bit"),
        ("gt.txt", "0,1,5,5,5,5\n8,1,5,5,5,5", "goes on to frame 9"),
        ("gt.txt", "1,-1,5,5,5,5\n2,-1,25,5,5,5", "detections"),
        ("gt.txt", "1,1,5,5,5,5\n1 2001 2 20 40 WSV:2d", "line 2: not a MOTChallenge label"),
        ("gt.txt", "40,1,5,5,5,5", "goes on to frame 40"),
    ],
)
def test_what_does_not_fit_is_refused_with_the_cause(prepare, tmp_path, name, content, message):
    save(tmp_path / "in", FRAMES)
    (path := tmp_path / "in" / name).parent.mkdir(exist_ok=True)
    path.write_text(content) if isinstance(content, str) else PIL.Image.fromarray(content).save(
        path
    )
    assert message in prepare("--source-fps=5", "--depth-scale=1", fails=True)


def test_a_folder_with_no_rate_is_refused_and_a_bad_video_can_be_skipped(prepare, tmp_path):
    save(tmp_path / "in/walk", FRAMES)
    assert "Pass --source-fps" in prepare(fails=True)
    (tmp_path / "in/broken.mp4").write_text("not a video")
    assert "not a readable video" in prepare("--source-fps=5", fails=True)
    assert prepare("--source-fps=5", "--skip-bad").names == ["walk"]

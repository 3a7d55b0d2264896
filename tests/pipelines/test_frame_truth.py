"""What lies beside a user's frames is read for what it is, on the right frames."""

import json
from types import SimpleNamespace

import cv2
import numpy as np
import PIL.Image
import pytest

from savipp import open_dataset
from savipp_core import shard
from savipp_core.annotations.records import encode_mask
from savipp_core.errors import SavippError
from savipp_core.params import Params
from savipp_evaluation.scoring.evaluate import evaluate
from savipp_pipelines.prepare.convert import write_shard
from savipp_pipelines.prepare.options import PrepareParams
from savipp_pipelines.prepare.sources import frames as source
from tests.commands import run, savipp
from tests.videos import write_mp4

SIZE = 48, 64
FRAMES = np.random.default_rng(0).integers(255, size=(30, *SIZE, 3), dtype=np.uint8)
BOX = [0.5, 0.125, 0.75, 0.375]
BLOCK = np.zeros(SIZE, bool)
BLOCK[24:36, 8:24] = True
ROAD = np.zeros(SIZE, bool)
ROAD[40:] = True


def put(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content)
        else:
            (PIL.Image.fromarray(content) if isinstance(content, np.ndarray) else content).save(
                path
            )


def numbered(pattern, contents, numbers=range(1, 5)):
    return {pattern.format(n): content for n, content in zip(numbers, contents, strict=False)}


def lines(pattern, numbers=range(1, 5)):
    return "\n".join(map(pattern.format, numbers))


@pytest.fixture
def convert(tmp_path):
    """Converts each video in this process, without Beam or a manifest."""

    def converted(files, **settings):
        put(tmp_path / "in", files)
        params = PrepareParams(**{"source_fps": 5} | settings)
        parameters, units = source.find([str(tmp_path / "in")], params)
        videos = []
        for unit in units:
            if unit.problem:
                raise SavippError(unit.problem)
            (segment,) = source.read(unit, parameters)
            written = write_shard(segment, parameters.fps, tmp_path / "shard")
            stored = shard.read_frames(tmp_path / "shard", range(written.counts.frames))
            index = shard.read_index(tmp_path / "shard")
            videos.append(SimpleNamespace(index=index, stored=stored, fps=parameters.fps))
        return videos

    return converted


MOTS = "{0} 2001 2 48 64 A\n{0} 10000 10 48 64 B".replace("A", encode_mask(BLOCK)["counts"], 1)
MOTS = MOTS.removesuffix("B") + encode_mask(ROAD)["counts"]
COCO = {
    "images": [{"id": n, "file_name": f"{n}.png", "height": 48, "width": 64} for n in range(1, 5)],
    "categories": [{"id": 3, "name": "car"}],
    "annotations": [
        {"image_id": n, "category_id": 3} | each
        for n in range(1, 5)
        for each in (
            {
                "track_id": 6,
                "bbox": [8, 24, 16, 12],
                "segmentation": [[8, 24, 24, 24, 24, 36, 8, 36]],
            },
            {"iscrowd": 1, "bbox": [0, 40, 64, 8], "segmentation": encode_mask(ROAD)},
        )
    ],
}
INSTANCES = (2001 * BLOCK + 10000 * ROAD).astype(np.uint16)
DAVIS = (2 * BLOCK + 255 * ROAD).astype(np.uint8)
VISDRONE = lines("{0},0,9,25,16,12,1,4,0,0\n{0},1,1,41,64,8,0,0,0,0")
KITTI = "{0} 3 Van 0 0 0 8 24 24 36 1 1 1 1 1 1 0\n{0} -1 DontCare 0 0 0 0 40 64 48 1 1 1 1 1 1 0"
YOLO = ["0 0.25 0.625 0.25 0.25"] * 4


@pytest.mark.parametrize(
    ("frames", "beside", "track", "has"),
    [
        ("sequences/a", {"annotations/a.txt": VISDRONE}, ("0", "class 4"), "void"),
        ("videos/a", {"GT/a_gt.txt": lines("{},1,9,25,16,12,1,1,-1")}, ("1", "class 1"), ""),
        ("a/img", {"a/groundtruth.txt": lines("9,25,16,12")}, ("1", "object"), ""),
        ("images/a", numbered("labels/a/{}.txt", YOLO), ("1", "class 0"), ""),
        ("image_02/a", {"label_02/a.txt": lines(KITTI, range(1, 5))}, ("3", "Van"), "void"),
        (
            "a",
            {"a.csv": "frame,id,x,y,w,h,class\n" + lines("{},5,8,24,16,12,cow")},
            ("5", "cow"),
            "",
        ),
        ("a/img1", {"a/gt/gt.txt": lines(MOTS)}, ("2001", "pedestrian"), "mask void"),
        (
            "images/a",
            numbered("instances/a/{}.png", [INSTANCES] * 4),
            ("2001", "pedestrian"),
            "mask void",
        ),
        (
            "images",
            {"annotations/instances_default.json": json.dumps(COCO)},
            ("6", "car"),
            "mask void",
        ),
        (
            "JPEGImages/a",
            numbered("Annotations_unsupervised/a/{}.png", [DAVIS] * 4),
            ("2", "object"),
            "mask void",
        ),
    ],
)
def test_each_layout_gives_its_boxes_masks_and_ignored_pixels(
    convert, capsys, frames, beside, track, has
):
    (video,) = convert(numbered(frames + "/{}.png", FRAMES) | beside)
    assert (*video.index.track_ids, *video.index.classes) == track
    np.testing.assert_allclose(video.index.boxes, [[BOX]] * 4)
    np.testing.assert_array_equal(
        shard.stack_ignored(video.stored, SIZE), [ROAD & ("void" in has)] * 4
    )
    assert video.index.masked.tolist() == ["mask" in has] * 4
    if "mask" in has:
        np.testing.assert_array_equal(video.stored[3].mask, BLOCK * video.index.mask_ids[0])
    assert not capsys.readouterr().err


@pytest.mark.parametrize(("filled", "labelled"), [("x.x.x.", "x.x.x."), ("xx..xx", "xxxxxx")])
@pytest.mark.parametrize("kind", ["masks", "labels"])
def test_blanks_between_key_frames_are_unlabelled(convert, kind, filled, labelled):
    pattern, full, blank = "labels/{}.txt", YOLO[0], ""
    if kind == "masks":
        pattern, full, blank = "masks/{}.png", DAVIS, 0 * DAVIS
    beside = numbered(pattern, [full if mark == "x" else blank for mark in filled], range(6))
    (video,) = convert(numbered("{}.png", FRAMES, range(6)) | beside)
    assert "".join(".x"[each] for each in video.index.labelled.tolist()) == labelled


def test_a_damaged_mask_is_named(convert):
    damaged = COCO["annotations"][0] | {"segmentation": {"counts": "zz"}}
    files = {"coco.json": json.dumps(COCO | {"annotations": [damaged]})}
    with pytest.raises(SavippError, match="a mask of frame 1 is damaged"):
        convert(numbered("{}.png", FRAMES) | files)


def test_whatever_is_not_read_is_named(convert, capsys):
    files = numbered("a/rgb/{}.png", FRAMES) | numbered("a/flow/{}.png", FRAMES[4:])
    files |= numbered("a/labels/{}.txt", ["0 .2 .2 .1 .1\n0 .6 .6 .1 .1"] * 4)
    files |= numbered("b/{}.png", FRAMES[8:]) | {"b.csv": "time,lat,lon,speed\n0,52.1,4.3,9"}
    videos = convert(files | {"a/cvat.xml": "<annotations/>", "b/1.json": "{}"})
    assert [(v.index.name, v.index.labelled.any()) for v in videos] == [("a", False), ("b", False)]
    said = capsys.readouterr().err
    for name in (
        "a/flow/",
        "a/labels: the boxes are in several",
        "b.csv",
        "a/cvat.xml",
        "b/1.json",
    ):
        assert name in said


def smooth_discs(colours):
    paint = np.zeros((*SIZE, 3), np.uint8)
    for place, colour in enumerate(colours):
        cv2.circle(paint, (15 + 32 * place, 24), 12, colour, -1, cv2.LINE_AA)
    return PIL.Image.fromarray(paint)


@pytest.mark.parametrize(
    ("mask", "areas"),
    [
        (smooth_discs([(255, 0, 0)]).convert("P"), [490]),
        (smooth_discs([(255, 0, 0), (0, 0, 255)]).quantize(), [490, 490]),
        (smooth_discs([(255, 255, 255)]).convert("L"), [490]),
        ((128 * BLOCK + 255 * ROAD).astype(np.uint8), [192, 512]),
        ((85 * BLOCK + 170 * BLOCK[::-1] + 255 * ROAD).astype(np.uint8), [192, 192, 512]),
        ((300 * BLOCK + 65535 * ROAD).astype(np.uint16), [192]),
        ((BLOCK + 2 * np.eye(*SIZE, 30) + 3 * np.eye(*SIZE, 40)).astype(np.uint8), [24, 34, 192]),
    ],
)
def test_a_masks_values_are_objects_void_or_soft_edges(convert, mask, areas):
    (video,) = convert(numbered("{}.png", FRAMES) | {"masks/1.png": mask})
    found = [(video.stored[0].mask == value).sum() for value in video.index.mask_ids]
    assert sorted(found) == pytest.approx(areas, rel=0.06)


@pytest.mark.parametrize(
    ("beside", "message"),
    [
        ({"masks/1.png": DAVIS, "masks/4.png": DAVIS[:9]}, "and its frame is"),
        (
            {f"masks/{n}.png": smooth_discs([(99 * n, 0, 0)]).quantize(2) for n in (1, 2)},
            "another palette",
        ),
        ({"gt.txt": lines("{},1,9,25,16,12", range(1, 9))}, "goes on to frame 8"),
        ({"gt.txt": "1,1,9,25,16,12\n4,1,900,25,16,12"}, "outside the frame"),
    ],
)
def test_a_contradiction_is_refused_whichever_frames_are_chosen(convert, beside, message):
    with pytest.raises(SavippError, match=message):
        convert(numbered("{}.png", FRAMES) | beside, sequences=["in=0:2"])


@pytest.mark.parametrize(
    ("rate", "files", "labelled", "fps", "kept"),
    [
        (30, range(30), range(0, 30, 5), 6, range(0, 30, 5)),
        (25, range(30), range(2, 30, 4), 6.25, range(2, 30, 4)),
        (10, range(12), range(1, 12, 2), 5, range(1, 12, 2)),
        (30, range(0, 30, 5), range(0, 30, 5), 6, range(0, 30, 5)),  # YouTube-VOS
        (6, range(0, 30, 5), range(0, 30, 5), 6, range(0, 30, 5)),
        (24, range(0, 30, 2), range(0, 30, 2), 6, range(0, 30, 4)),
    ],
)
@pytest.mark.parametrize("kind", ["masks", "boxes"])
def test_the_default_rate_falls_on_the_labelled_frames(
    convert, kind, rate, files, labelled, fps, kept
):
    beside = numbered("masks/{}.png", [DAVIS] * 30, labelled)
    if kind == "boxes":
        beside = {"gt.txt": lines("{},1,9,25,16,12", [number + 1 for number in labelled])}
    (video,) = convert(numbered("{}.png", FRAMES[files], files) | beside, source_fps=rate)
    np.testing.assert_array_equal(shard.stack(video.stored, "image"), FRAMES[kept])
    np.testing.assert_allclose(np.diff(video.index.timestamps_us), 1e6 / fps, atol=1)
    assert (video.fps, video.index.labelled.all()) == (fps, True)


@pytest.mark.parametrize(
    ("depth_names", "metres"),
    [
        ([f"{1655550000.00004 + t / 5:.6f}" for t in range(4)], [1, 2, 3, 4]),
        ([f"{1655549999.87 + t / 10:.2f}" for t in range(10)], [2, 4, 6, 8]),
        ([str(1655550000_210 + 400 * t) for t in range(3)], [0, 1, 0, 2]),
    ],
)
def test_a_depth_map_goes_to_the_frame_nearest_in_time(convert, depth_names, metres):
    files = numbered("rgb/{:.2f}.png", FRAMES, 1655550000 + np.arange(4) / 5)
    maps = [np.full(SIZE, number, np.uint16) for number in range(1, 11)]
    (video,) = convert(files | numbered("depth/{}.png", maps, depth_names), depth_scale=1)
    assert shard.stack_depth(video.stored, SIZE, SIZE)[:, 0, 0].tolist() == metres


def prepare(given, out, *flags, fails=False):
    return savipp("prepare", "frames", given, "--out", out, *flags, fails=fails)


def test_mixed_rates_copies_depth_and_a_simulators_name(tmp_path):
    names = {"a-DPM": (30, 0), "a-SDP": (30, 0), "simulated_training_0_00000": (14, 15)}
    for name, (rate, first) in names.items():
        files = numbered("img1/{}.png", FRAMES[first:], range(1, 14))
        info = f"[Sequence]\nname={name}\nframeRate={rate}"
        put(tmp_path / "in" / name, files | {"seqinfo.ini": info, "depth/1.png": INSTANCES})
    said = prepare(tmp_path / "in", tmp_path / "out", "--depth-scale=1000")
    assert "Skipped a-SDP: it is a copy of a-DPM" in said
    assert "00000 at 4.67" in said
    dataset = open_dataset(tmp_path / "out")
    assert [video.timestamps_us[1] for video in dataset] == [200_000, 214_286]
    assert len(list(tmp_path.glob("out/shards/*"))) == 2
    assert "along the camera's axis" in dataset.manifest.depth
    only_that = dataset.manifest.model_copy(update={"videos": dataset.manifest.videos[1:]})
    assert only_that.origin == "frames"
    # The repository comes later, and a killed run has left a shard half written.
    put(tmp_path / "out", {".savipp-work/tmp/shard": "frames"})
    run("git", "init", tmp_path / "out")
    listed = run("git", "ls-files", "--others", "--exclude-standard", cwd=tmp_path / "out")
    assert "manifest.json" in listed
    assert "shard" not in listed


def test_ranges_of_one_video_are_told_apart_by_content_and_never_replace_each_other(tmp_path):
    video = write_mp4(tmp_path / "a.mp4", FRAMES, 10)
    put(tmp_path / "b", numbered("{}.bmp", FRAMES[7:10]))
    prepare(video, tmp_path / "first", "--sequence=a=0:10")
    prepare(video, tmp_path / "first", "--sequence=a=0:20")  # more of it loses nothing
    assert "would be lost" in prepare(video, tmp_path / "first", "--sequence=a=2:30", fails=True)
    prepare(video, tmp_path / "apart", "--sequence=a=20:30")
    savipp("check", tmp_path / "first", tmp_path / "apart")
    # These keep only odd frames, and the first kept only even ones.
    prepare(video, tmp_path / "later", "--sequence=a=19:30")
    prepare(tmp_path / "b", tmp_path / "pictures", "--source-fps=10")
    for other in ("later", "pictures"):
        assert "both hold" in savipp("check", tmp_path / "first", tmp_path / other, fails=True)


def test_ignored_pixels_and_unlabelled_frames_are_not_scored(tmp_path):
    """The object is an L, and the rest of its box is void. Only every third frame is labelled."""
    mask = 2 * BLOCK.astype(np.uint8)
    mask[24:30, 16:24] = 255
    files = numbered("{}.png", FRAMES, range(12)) | numbered("masks/{}.png", [mask] * 4, (1, 4, 7))
    put(tmp_path / "in", files)
    prepare(tmp_path / "in", tmp_path / "out", "--source-fps=5")
    (video,) = dataset = open_dataset(tmp_path / "out")
    np.testing.assert_array_equal(video.ignored[4], mask == 255)
    scores = evaluate("box_copy", dataset, Params()).scores.headline
    assert (scores["objects"], scores["box_miou"], scores["mask_iou"]) == (1, 100, 100)


def test_a_stretch_has_only_its_own_tracks(convert):
    text = "\n".join(f"{t},{n},9,25,16,12" for n in range(1, 29) for t in (n, n + 1, n + 2))
    (video,) = convert(numbered("{}.png", FRAMES, range(1, 31)) | {"gt.txt": text})
    tracks, boxes = video.index.boxes_in(10, 12)
    assert [video.index.track_ids[track] for track in tracks] == ["9", "10", "11", "12"]
    assert boxes.any(axis=-1).tolist() == [[True, True, True, False], [False, True, True, True]]

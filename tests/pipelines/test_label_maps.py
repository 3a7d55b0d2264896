import numpy as np
import PIL.Image
import pytest

from savipp import open_dataset
from tests.commands import savipp


def save(path, value, mode="L"):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = PIL.Image.new(mode, (6, 4), value)
    if mode == "P":
        image.putpalette(np.random.default_rng(0).integers(256, size=768).tolist())
    image.save(path)


def prepare(tmp_path, *flags, fails=False):
    output = savipp(
        "prepare",
        "labelmaps",
        tmp_path / "in",
        "--out",
        tmp_path / "out",
        "--replace",
        *flags,
        fails=fails,
    )
    return output if fails else open_dataset(tmp_path / "out")


def test_numbers_give_the_order_and_palettes_are_read_by_index(tmp_path):
    for number in (2, 4, 6, 10):
        save(tmp_path / f"in/frame_{number}.png", number, "P")
    (video,) = prepare(tmp_path, "--classes=12")
    assert video.class_maps[:, 0, 0].tolist() == [2, 4, 6, 10]
    assert video.index.ticks.tolist() == [0, 1, 2, 4]
    assert prepare(tmp_path, "--classes=12", "--frames=-2:")[0].class_maps[:, 0, 0].tolist() == [
        6,
        10,
    ]


def test_cityscapes_is_split_into_snippets_and_its_ids_are_mapped(tmp_path):
    for number in (*range(35), 100, 101):
        stem = tmp_path / f"in/ulm/ulm_000001_{number:06d}_gtFine"
        save(stem.with_name(f"{stem.name}_labelIds.png"), 26 if number else 4)
        save(stem.with_name(f"{stem.name}_labelTrainIds.png"), 13 if number else 255)
        save(stem.with_name(f"{stem.name}_color.png"), (0, 0, 142), "RGB")
    for classes in ("cityscapes", "cityscapes_ids"):
        dataset = prepare(tmp_path, f"--classes={classes}")
        assert [len(video) for video in dataset] == [30, 5, 2]
        assert dataset[0].class_maps[:2, 0, 0].tolist() == [255, 13]
        assert dataset.manifest.parameters.map_classes[13] == "car"


@pytest.mark.parametrize(
    ("value", "mode", "message"),
    [((1, 2, 3), "RGB", "is a colour image"), (19, "L", "has the unknown id 19")],
)
def test_colour_images_and_unknown_ids_are_refused_by_name(tmp_path, value, mode, message):
    save(tmp_path / "in/1.png", 0)
    save(tmp_path / "in/2.png", value, mode)
    assert f"2.png {message}" in prepare(tmp_path, "--classes=bdd100k", fails=True)


def street(path, time=0, road=3, car=8):
    ids = np.full((4, 40), road, np.uint8)
    ids[2, time] = car
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(ids).save(path)


@pytest.mark.parametrize(
    ("numbers", "fps", "ticks"),
    [
        ([30, 60, 91, 120], 1, [0, 1, 2, 3]),
        ([0, 30, 59, 61, 63, 65], 15, [0, 15, 29, 30, 31, 32]),
        ([0, 30, 60, 90, 92], 1, [0, 1, 2, 3, 5]),
        ([0, 1, 2], 15, [0, 1, 2]),
    ],
)
def test_camvids_numbers_give_its_rate_and_its_gaps(tmp_path, numbers, fps, ticks):
    for number in numbers:
        street(tmp_path / f"in/0016E5_{number:05d}.png")
    dataset = prepare(tmp_path, "--classes=camvid")
    assert (dataset.manifest.parameters.fps, dataset[0].index.ticks.tolist()) == (fps, ticks)


def test_fps_chooses_between_camvids_two_rates(tmp_path):
    for number in (0, 30, 60, 90, 92):
        street(tmp_path / f"in/0016E5_{number:05d}.png")
    (video,) = prepare(tmp_path, "--classes=camvid", "--fps=15")
    assert video.index.ticks.tolist() == [0, 15, 30, 45, 46]


def test_train_ids_are_not_read_as_label_ids(tmp_path):
    street(tmp_path / "in/1.png", road=0, car=13)
    assert "--classes cityscapes." in prepare(tmp_path, "--classes=cityscapes_ids", fails=True)


def test_splits_are_told_apart_by_their_pixels_and_not_their_names(tmp_path):
    def split(folder, times, *flags):
        for number, time in enumerate(times):
            street(tmp_path / folder / f"drive/{number}.png", time)
        given = tmp_path / folder / "drive", "--classes=camvid", "--out", tmp_path / folder / "out"
        savipp("prepare", "labelmaps", *given, *flags)
        return tmp_path / folder / "out"

    training = split("a", [0, 1, 2])
    savipp("check", training, split("b", [3, 4]))
    assert "both hold" in savipp("check", training, split("c", [5, 2], "--size=2x20"), fails=True)

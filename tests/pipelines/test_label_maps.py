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
        "prepare", "labelmaps", tmp_path / "in", "--out", tmp_path / "out", *flags, fails=fails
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

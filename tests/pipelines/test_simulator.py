import cv2
import numpy as np
import pytest

from savipp import open_dataset
from savipp_pipelines.simulator import camera, lidar
from savipp_pipelines.simulator.raycast import World
from savipp_pipelines.simulator.rig import make_rig
from savipp_pipelines.simulator.scene import Scene, Thing, random_look
from savipp_pipelines.simulator.shapes import Kind, Part, Shape
from savipp_pipelines.simulator.street import make_street
from tests.commands import savipp


def test_a_wall_is_where_paper_says():
    rng, rig = np.random.default_rng(0), make_rig("small")
    (lens,) = rig.cameras
    # Its near face is 10 m before the camera, 2 m wide, and as high as the camera.
    wall = Shape(Kind.TRUCK, (Part(0, 0, (1, 2, 2.115), (1, 0, 0)),))
    scene = Scene([Thing(wall, 1.539 + 10.5, -0.024)], random_look(rng), speed=0)
    view = camera.render(scene, World(scene.things), 0, lens, rng)
    (row, column), scale = lens.centre, lens.focal / 10
    assert camera.visible_boxes(view)[0] == tuple(
        round(x) for x in (column - scale, row, column + scale, row + 2.115 * scale)
    )
    first, _ = lidar.sweep(scene, World(scene.things), 0, rig.lasers[0], rig.cameras, rng)
    seen = first.projection[..., 0] == 1
    on_wall = view.objects[first.projection[seen][:, 2], first.projection[seen][:, 1]] > 0
    assert np.median(first.ranges[seen][on_wall]) == pytest.approx(10.15, abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_culling_hides_nothing_from_the_lidar(seed, monkeypatch):
    scene, laser = make_street(np.random.default_rng(seed), 2), make_rig("small").lasers[0]

    def ranges():
        return lidar.sweep(scene, World(scene.things), 1, laser, (), np.random.default_rng(0))[
            0
        ].ranges

    culled = ranges()
    everything = np.array([[0], [0], [laser.rows], [laser.columns]])
    monkeypatch.setattr(lidar, "_bounds", lambda cuboids, _: everything.repeat(len(cuboids.yaw), 1))
    np.testing.assert_array_equal(culled, ranges())


def test_scenes_are_seeded_and_the_splits_differ(streets, tmp_path):
    savipp("simulate", "--out", tmp_path, "--training-scenes=1", "--validation-scenes=0", "--masks")
    (again,) = (tmp_path / "training").iterdir()
    assert again.read_bytes() == (streets / "raw/training" / again.name).read_bytes()
    tracks = [
        {t for video in open_dataset(streets / split) for t in video.track_ids}
        for split in ("training", "validation")
    ]
    assert tracks[0] and not tracks[0] & tracks[1]
    assert "other scenes" in savipp("simulate", "--out", tmp_path, "--seed=1", fails=True)


def test_tensorflow_reads_our_records(streets):
    import tensorflow as tf

    assert (
        sum(1 for _ in tf.data.TFRecordDataset(str(min((streets / "raw/training").iterdir()))))
        == 20
    )


@pytest.mark.parametrize("case", ["moving", "still", "camera"])
def test_flow_carries_the_masks_of_blocks(tmp_path, case):
    savipp(
        "simulate",
        "--out",
        tmp_path,
        f"--scenes={case}",
        "--training-scenes=12",
        "--validation-scenes=0",
        "--frames=8",
    )
    savipp("prepare", "movi", tmp_path / "training", "--out", tmp_path / "out", "--size=64x64")
    moving = []
    for video in open_dataset(tmp_path / "out"):
        masks, flow = video.masks, video.flow
        # The outline of a block that nothing hides moves as its own flow says.
        checked = 0
        for number, track in enumerate(video.boxes.swapaxes(0, 1) * 64, start=1):
            block = masks == number
            around = (
                np.array([cv2.dilate(each.astype(np.uint8), np.ones((3, 3))) for each in block]) > 0
            )
            if np.isin(masks[around], (0, number)).all() and track.min() > 0 and track.max() < 64:
                travelled = sum(flow[t][block[t]].mean(axis=0) for t in range(1, len(masks)))
                moved = np.argwhere(block[-1]).mean(axis=0) - np.argwhere(block[0]).mean(axis=0)
                np.testing.assert_allclose(travelled, moved, atol=0.5)
                checked += np.abs(moved).max() > 1.5
        moving.append(checked)
        assert (np.abs(flow[masks == 0]).max() > 0.01) == (case == "camera")
    assert any(moving)


@pytest.mark.parametrize("scenes", ["street", "moving", "still", "camera"])
def test_every_kind_of_scene_is_labelled_as_simulated(scenes, tmp_path):
    counts = "--training-scenes=1", "--validation-scenes=0", "--frames=4"
    savipp("simulate", "--out", tmp_path, f"--scenes={scenes}", *counts)
    source = "waymo" if scenes == "street" else "movi"
    savipp("prepare", source, tmp_path / "training", "--out", tmp_path / "data", "--size=16x16")
    assert open_dataset(tmp_path / "data").manifest.origin == "simulated"

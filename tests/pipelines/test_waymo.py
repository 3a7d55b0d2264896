"""The v1 reader, on hand-made frames."""

import struct
import tarfile
import zlib
from pathlib import Path
from unittest import mock

import google_crc32c
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from savipp import open_dataset
from savipp_core import storage
from savipp_pipelines.formats import example_pb2, tfrecord, varints
from savipp_pipelines.formats.checksums import Checksum
from savipp_pipelines.prepare.sources.waymo.matrices import read_sightings
from tests import waymo_files as w
from tests.commands import savipp

NOWHERE = [0, 0, 0]


@pytest.fixture
def prepared(tmp_path):
    def prepare(frames, *flags):
        path = w.write(tmp_path / "in.tfrecord", frames)
        prepare.output = savipp(
            "prepare", "waymo", path, "--out", tmp_path / "out", "--size=16x24", *flags
        )
        return open_dataset(tmp_path / "out")[0]

    return prepare


def refusal(path, tmp_path):
    output = savipp("prepare", "waymo", path, "--out", tmp_path / "out", fails=True)
    assert not list(tmp_path.glob("out/manifest.json")) + list(tmp_path.glob("out/shards/*"))
    assert path.name in output
    return output


def test_frames_are_picked_by_time_and_gaps_are_reported(prepared):
    video = prepared([w.frame(t, jitter=100 * (-1) ** t) for t in (0, 1, 2, 4, 5, 6)])
    assert np.rint((video.timestamps_us - w.START_US) / 1e5).tolist() == [0, 2, 4, 6]
    assert "gaps" not in prepared.output
    assert prepared([w.frame(t) for t in (0, 1, 2, 3, 5, 6)]).index.ticks.tolist() == [0, 1, 3]
    assert "1 gaps in time" in prepared.output


def test_depth_is_from_the_camera_whichever_laser_saw_it(prepared, tmp_path):
    """Both lasers hit the point (10, 0, 1)."""
    frame = w.frame()
    for name, (x, z) in {w.TOP: (1.43, 2.18), w.FRONT_LASER: (4.07, 0.69)}.items():
        echo = (np.hypot(10 - x, 1 - z), [1, name, 0, *NOWHERE])
        w.add_laser(frame, name, (x, 0, z), echo, inclination=np.arctan2(1 - z, 10 - x))
    expected = np.linalg.norm(np.subtract((10, 0, 1), w.CAMERA_AT))
    np.testing.assert_allclose(prepared([frame]).depth[0, 0, 1:3], expected, atol=1e-4)
    assert "camera centre" in open_dataset(tmp_path / "out").manifest.depth


def test_each_return_and_each_slot_lands_on_its_own_pixel(prepared):
    frame = w.frame(camera=w.SIDE_LEFT)
    w.add_laser(frame, w.TOP, w.CAMERA_AT, (5, [4, 3, 2, *NOWHERE]), (9, [2, 1, 1, 4, 7, 6]))
    depth = prepared([frame], "--camera=side_left").depth[0]
    assert {(*map(int, p), float(depth[tuple(p)])) for p in np.argwhere(depth)} == {
        (2, 3, 5),
        (6, 7, 9),
    }


def test_the_last_pixel_stays_in_bounds_and_the_nearer_point_wins(prepared):
    frame = w.frame(size=(1280, 1920))
    w.add_laser(
        frame, w.TOP, w.CAMERA_AT, (7, [1, 1919, 1279, *NOWHERE]), (30, [1, 1915, 1275, *NOWHERE])
    )
    w.add_laser(
        frame, w.FRONT_LASER, w.CAMERA_AT, (3, [1, 1920, 5, *NOWHERE]), (3, [1, -1, 5, *NOWHERE])
    )
    depth = prepared([frame]).depth[0]
    assert (depth[-1, -1], np.count_nonzero(depth)) == (7, 1)


def test_a_range_of_minus_one_is_no_point_and_the_flag_drops_nothing(prepared):
    frames = [
        w.add_laser(w.frame(tick), w.TOP, (3, 0, 0), (metres, [1, 2, 2, *NOWHERE]), flag=flag)
        for tick, metres, flag in ((0, -1, -1), (2, 5, -1), (4, 5, 1))
    ]
    assert np.count_nonzero(prepared(frames).depth, axis=(1, 2)).tolist() == [0, 1, 1]
    assert "1 frames have no LiDAR" in prepared.output


def test_no_entry_is_unlabelled_and_an_empty_entry_is_no_objects(prepared, tmp_path):
    video = prepared([w.frame(0), w.frame(2, labelled=False)])
    assert (video.labelled.tolist(), video.boxes.shape) == ([True, False], (2, 0, 4))
    prepared([w.frame(2 * t, labelled=False) for t in range(10)])
    assert "unlabelled" in savipp("evaluate", "box_copy", tmp_path / "out", fails=True)


def test_boxes_come_from_camera_labels_only(prepared):
    """Projected LiDAR boxes are loose, and lie on hidden objects too."""
    first, second = w.frame(0), w.frame(2, labelled=False)
    w.add_box(first, "walker", kind=2).association.laser_object_id = "gone"
    second.projected_lidar_labels.add(name=w.FRONT, labels=[first.camera_labels[0].labels[0]])
    video = prepared([first, second])
    assert (video.track_ids, video.classes) == (("walker",), ("pedestrian",))
    np.testing.assert_allclose(
        video.boxes[:, 0], [[6 / 16, 6 / 24, 10 / 16, 18 / 24], [0, 0, 0, 0]]
    )


def test_panoptic_objects_keep_their_identity(prepared):
    """One local id can span two classes, and holds for one image."""

    def masked(tick, stripes, mapping):
        return w.add_mask(w.frame(tick), np.repeat([stripes], 6, 1).repeat(16, 0), mapping)

    video = prepared(
        [
            masked(0, [2005, 5005, 2001, 9007], [(5, 50, True), (1, 10, True), (7, 70, False)]),
            masked(2, [2001, 5001, 2005, 9007], [(1, 50, True), (5, 10, True), (7, 70, False)]),
        ]
    )
    before, after = video.masks[:, 0, ::6].tolist()
    assert before[:3] == after[:3]
    assert len({0, *before, *after}) == 6  # the untracked pedestrian is two objects


def test_the_phase_follows_the_masks(prepared, tmp_path):
    """Waymo has masks on every second frame, and the other phase has none."""
    frames = [w.frame(t) for t in range(8)]
    for frame in frames[3::2]:
        w.add_mask(frame, np.full((16, 24), 2001))
    assert prepared(frames).index.masked.tolist() == [False, True, True, True]
    assert "FG-ARI scored 3 frames" in savipp(
        "evaluate", "box_copy", tmp_path / "out", "--frames=4"
    )


@pytest.mark.parametrize(("first_mask", "read_again"), [(0, 0), (4, 0), (5, 2), (None, 0)])
def test_a_file_is_read_once_but_for_frames_before_a_change_of_phase(
    prepared, tmp_path, first_mask, read_again
):
    frames = [w.frame(t) for t in range(12)]
    for frame in [] if first_mask is None else frames[first_mask::2]:
        w.add_mask(frame, np.full((16, 24), 2001))
    with (
        mock.patch.object(tfrecord, "read_record", wraps=tfrecord.read_record) as reads,
        mock.patch.object(storage, "crc32c", wraps=storage.crc32c) as checksums,
    ):
        video = prepared(frames)
    (source,) = video.entry.inputs
    assert reads.call_count == 12 + read_again
    assert source.path not in [call.args[0] for call in checksums.call_args_list]
    assert int(source.crc32c, 16) == google_crc32c.value(Path(source.path).read_bytes())
    assert (video.frames[:, 0, 0, 0] // 10).tolist() == list(range((first_mask or 0) % 2, 12, 2))


@given(st.binary(), st.binary(), st.integers(1, 5000))
def test_a_checksum_from_its_parts_is_that_of_the_whole(first, second, repeats):
    (checksum := Checksum()).add(first)
    checksum.add_known(google_crc32c.value(second * repeats), len(second) * repeats)
    assert int(checksum.hex(), 16) == google_crc32c.value(first + second * repeats)


@pytest.mark.parametrize("damage", ["flip", "flip_length", "truncate"])
def test_damage_is_named_with_its_offset(tmp_path, damage):
    frames = [w.frame(t) for t in range(4)]
    path, offset = w.write(tmp_path / "bad.tfrecord", frames), frames[0].ByteSize() + 16
    data = bytearray(path.read_bytes())
    data[offset + (2 if damage == "flip_length" else 40)] ^= damage != "truncate"
    path.write_bytes(data[: offset + 50] if damage == "truncate" else data)
    assert f"at offset {offset}" in refusal(path, tmp_path)


@pytest.mark.parametrize("kind", ["example", "tar", "renamed_tar", "empty"])
def test_other_kinds_of_file_are_not_perception_frames(tmp_path, kind):
    path = tmp_path / ("other.tar" if kind == "tar" else "other.tfrecord")
    example = example_pb2.Example(
        features={"feature": {"id": {"bytes_list": {"value": [b"\xff"]}}}}
    )
    w.write(path, [example] * (kind == "example"))
    if "tar" in kind:
        with tarfile.open(path, "w") as archive:
            archive.add(__file__, "LICENSE")
    assert "not a Perception frame" in refusal(path, tmp_path)


def test_claimed_sizes_past_the_limits_are_refused(tmp_path):
    length = struct.pack("<Q", 1 << 40)
    crc = google_crc32c.value(length)
    (path := tmp_path / "huge.tfrecord").write_bytes(
        length + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)
    )
    assert "claims 1,099,511,627,776 bytes" in refusal(path, tmp_path)
    frame = w.add_laser(w.frame(), w.TOP, w.CAMERA_AT, (5, [1, 2, 2, *NOWHERE]))
    for blob in (
        w.pb.MatrixInt32(shape={"dims": [10**5, 10**5, 6]}).SerializeToString(),
        bytes(40 << 20),
    ):
        frame.lasers[0].ri_return1.camera_projection_compressed = zlib.compress(blob, 1)
        assert "limit" in refusal(w.write(path, [frame]), tmp_path)


def test_two_segments_in_one_file_and_a_missing_camera_are_refused(tmp_path):
    assert "second segment" in refusal(
        w.write(tmp_path / "a.tfrecord", [w.frame(0), w.frame(1, "b")]), tmp_path
    )
    assert "chosen camera" in refusal(
        w.write(tmp_path / "a.tfrecord", [w.frame(camera=2)]), tmp_path
    )


def test_the_crc_is_native():
    """The fallback in Python is silently far slower."""
    assert google_crc32c.implementation == "c"


@given(st.integers(0, 2**32 - 1), st.integers(1, 5))
def test_the_varint_search_agrees_with_protobuf(seed, camera):
    """These matrices are parsed with the protobuf that workers get."""
    rng = np.random.default_rng(seed)
    # Pixel values whose last byte, or only byte, is a camera's id.
    values = rng.choice(
        [0, 1, 2, 3, 4, 5, 127, 128, 130, 260, 515, 640, 1919, 20000, -1], (3, 7, 6)
    )
    values[..., ::3] = rng.integers(6, size=(3, 7, 2))
    cells = values.reshape(-1, 6).tolist()
    expected = [
        (i, *(c[1:3] if c[0] == camera else c[4:6]))
        for i, c in enumerate(cells)
        if camera in c[::3]
    ]
    seen = read_sightings(w.compressed(w.pb.MatrixInt32, values), camera)
    assert list(zip(seen.cells, seen.columns, seen.rows, strict=True)) == expected


@given(st.lists(st.integers(0, 2**21 - 1), min_size=1))
def test_varints_are_protobufs(values):
    packed = varints.encode(np.array(values))
    assert w.pb.MatrixInt32(data=values).SerializeToString().endswith(packed)
    assert varints.decode(packed).tolist() == values

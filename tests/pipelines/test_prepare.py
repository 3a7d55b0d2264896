"""The launcher: reuse, bad inputs, and the forms that Waymo's data comes in."""

import io
import re
import shutil
import tarfile
from pathlib import Path

import PIL.Image
import pytest

from savipp import open_dataset
from savipp_core import storage
from savipp_core.code_identity import Sources
from savipp_core.outputs import exclusive
from tests import waymo_files as w
from tests.commands import run, savipp, shard_bytes, snapshot


@pytest.fixture
def raw(streets, tmp_path):
    return shutil.copytree(streets / "raw/training", tmp_path / "raw")


def prepare(source, out, *flags, fails=False):
    return savipp("prepare", "waymo", source, "--out", out, "--size=16x24", *flags, fails=fails)


def test_a_rerun_redoes_only_what_changed(raw, tmp_path, monkeypatch):
    out = tmp_path / "out"
    prepare(raw, out)
    first = shard_bytes(out)
    assert "Reused 4" in prepare(raw, out)
    Path(open_dataset(out)[0].location).write_bytes(b"damaged")
    assert "Reused 3" in prepare(raw, out)
    assert shard_bytes(out) == first
    w.write(path := min(raw.iterdir()), w.read(path)[:-2])
    assert "Reused 3" in prepare(raw, out)
    assert len(open_dataset(out)[0]) == 9
    assert "Reused" not in prepare(raw, out, "--fps=10", "--replace")
    monkeypatch.setattr(Sources, "digests", lambda *_: {"edited": "0"})
    assert "Reused" not in prepare(raw, out, "--fps=10")


def test_a_bad_segment_fails_the_run_unless_skipping_is_chosen(raw, tmp_path):
    out, bad = tmp_path / "out", min(raw.iterdir())
    prepare(raw, out)
    bad.write_bytes(bad.read_bytes()[:-100])
    assert f"{bad}: truncated at offset" in prepare(raw, out, fails=True)
    assert "would be lost" in prepare(raw, out, "--skip-bad", fails=True)
    assert "4 shards match" in savipp("check", out)
    assert "Reused 3" in prepare(raw, out, "--skip-bad", "--replace")
    dataset = open_dataset(out)
    assert (len(dataset), [skipped.input for skipped in dataset.manifest.skipped]) == (
        3,
        [str(bad)],
    )


def test_a_segment_given_twice_is_caught(raw, tmp_path):
    first = min(raw.iterdir())
    assert "given twice" in prepare(raw, tmp_path / "out", first, fails=True)
    shutil.copy(first, raw / "individual_files_training_copy.tfrecord")
    assert "simulated_training_0_00000 was given twice" in prepare(
        raw, tmp_path / "out", fails=True
    )


def test_a_segment_in_both_splits_is_caught(raw, streets, tiny, tmp_path):
    prepare(min(raw.iterdir()), tmp_path / "validation")
    splits = streets / "training", tmp_path / "validation"
    assert "both hold frames of simulated_training_0_00000" in savipp("verify", *splits, fails=True)
    assert "both hold" in savipp(
        "train", splits[0], "--validation", splits[1], "--out", tmp_path, *tiny, fails=True
    )


def test_only_our_own_files_are_ever_deleted(raw, tmp_path):
    out = tmp_path / "out"
    theirs = [out / "notes.txt", out / "shards/mine.array_record", out / "receipts/tax.json"]
    for path in theirs:
        path.parent.mkdir(exist_ok=True)
        path.write_text("{}")
    prepare(raw, out)
    prepare(min(raw.iterdir()), out, "--replace")
    assert all(path.read_text() == "{}" for path in theirs)
    assert len(shard_bytes(out)) == 2
    (out / "manifest.json").write_text('{"name": "a web app"}')
    assert "will not be replaced" in prepare(raw, out, fails=True)
    assert "a web app" in (out / "manifest.json").read_text()


def test_a_finished_dataset_outlives_other_jobs_and_failed_ones(raw, streets, tmp_path):
    out = tmp_path / "out"
    prepare(min(raw.iterdir()), out)
    prepare(raw, out)  # more inputs lose nothing
    prepare(raw.rename(tmp_path / "moved"), out)  # and nor do the same ones in another place
    before = snapshot(out)
    assert "other inputs" in prepare(streets / "raw/validation", out, fails=True)
    assert "other settings (fps 5" in prepare(tmp_path / "moved", out, "--fps=10", fails=True)
    assert "Nothing was run" in prepare(tmp_path / "moved", out, "--fps=10", "--dry_run=True")
    assert snapshot(out) == before
    (tmp_path / "moved/junk.tfrecord").write_text("junk")
    prepare(tmp_path / "moved", out, "--fps=10", "--replace", fails=True)
    assert before.items() <= snapshot(out).items()


def test_a_full_disk_is_one_line(raw, tmp_path):
    command = 'ulimit -f 100; exec savipp prepare waymo "$0" --out "$1"'
    (line,) = run("bash", "-c", command, raw, tmp_path / "out", code=1).splitlines()
    assert "Cannot write a shard" in line


def test_frames_stay_out_of_git(raw, tmp_path):
    run("git", "init", tmp_path / "work")
    prepare(raw, tmp_path / "work/data [1]")
    savipp("inspect", tmp_path / "work/data [1]", "--picture", tmp_path / "work/look.png")
    listed = run("git", "ls-files", "--others", "--exclude-standard", cwd=tmp_path / "work")
    assert "manifest.json" in listed
    assert not re.search(r"\.png|array_record", listed)


def test_simulate_inspect_and_check_replace_only_their_own_files(streets, tmp_path):
    data, mine = streets / "validation", tmp_path / "mine.png"
    PIL.Image.new("L", (2, 2)).save(mine)
    before = mine.read_bytes()
    for command in (("inspect", data, "--picture"), ("check", data, "--out")):
        assert "--replace" in savipp(*command, mine, fails=True)
        for _ in range(2):
            savipp(*command, tmp_path / command[0])
    assert mine.read_bytes() == before
    scenes = "simulate", "--out", tmp_path, "--training-scenes=1", "--validation-scenes=0"
    for _ in range(2):
        savipp(*scenes, "--frames=2")
    assert "--replace" in savipp(*scenes, "--frames=1", fails=True)


def test_a_failing_network_is_not_taken_for_a_bad_parquet_file(raw, tmp_path, monkeypatch):
    w.write_v2(tmp_path / "v2", w.read(min(raw.iterdir())))

    class Dropping(io.FileIO):
        def read(self, *_):
            raise ConnectionError("Connection reset by peer")

    opened = storage.open_read
    monkeypatch.setattr(storage, "crc32c", lambda *_: "0")
    monkeypatch.setattr(
        storage, "open_read", lambda path: Dropping(path) if "/lidar/" in path else opened(path)
    )
    output = prepare(tmp_path / "v2", tmp_path / "out", "--skip-bad", fails=True)
    assert "Connection reset" in output
    assert "corrupt" not in output


def test_a_segments_name_cannot_steer_its_shard(tmp_path):
    prepare(w.write(tmp_path / "a.tfrecord", [w.frame(name="../../x/<script>")]), tmp_path / "out")
    (video,) = open_dataset(tmp_path / "out")
    assert (video.name, Path(video.location).parent) == (
        "../../x/<script>",
        tmp_path / "out/shards",
    )


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--sise=8x8", "knows the flag --sise"),
        ("--size=8", "HEIGHTxWIDTH"),
        ("--fps=3", "whole number"),
        ("--camera=rear", "Choose from"),
        ("--runner=Nope", "Beam refused"),
        ("--direct_num_workers=x", "invalid int"),
        ("--direct_num_workers=-1", "cannot be negative"),
    ],
)
def test_bad_flags_are_refused(raw, tmp_path, flag, message):
    assert message in prepare(raw, tmp_path / "out", flag, fails=True)


def test_one_writer_a_dataset(raw, tmp_path):
    with exclusive(tmp_path / "out"):
        assert "Another process" in prepare(raw, tmp_path / "out", fails=True)


def test_archives_give_the_same_shards_and_their_truncation_shows(raw, streets, tmp_path):
    path = tmp_path / "training_0000.tar"
    with tarfile.open(path, "w") as archive:
        archive.add(__file__, "LICENSE")
        archive.add(raw, "training")
    prepare(path, tmp_path / "out")
    assert shard_bytes(tmp_path / "out") == shard_bytes(streets / "training")
    assert "agree" in savipp("verify", tmp_path / "out", "--segments=1")
    with tarfile.open(path) as archive:
        last = archive.getmembers()[-1]
    for end in (last.offset_data + 1000, last.offset):  # inside a member, and between two
        path.write_bytes(path.read_bytes()[:end])
        assert f"archive is truncated or corrupt at offset {end}" in prepare(
            path, tmp_path / "out", fails=True
        )


def test_parquet_gives_the_same_shards(raw, tmp_path):
    """Rows are shuffled, and some frames have no box."""
    for path in raw.iterdir():
        frames = w.read(path)
        del frames[4].camera_labels[0].labels[:]
        w.write(path, frames)
        w.write_v2(tmp_path / "v2", frames)
    prepare(raw, tmp_path / "from_v1")
    prepare(tmp_path / "v2", tmp_path / "from_v2")
    assert shard_bytes(tmp_path / "from_v2") == shard_bytes(tmp_path / "from_v1")
    assert "agree" in savipp("verify", tmp_path / "from_v2", "--segments=1", "--frames=2")

    first, second = sorted((tmp_path / "v2/lidar").iterdir())[:2]
    first.unlink()
    second.write_bytes(second.read_bytes()[:-100])
    output = prepare(tmp_path / "v2", tmp_path / "from_v2", fails=True)
    assert f"{first} is missing" in output
    assert f"{second} is corrupt or truncated" in output

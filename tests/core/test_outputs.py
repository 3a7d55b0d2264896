import errno
import fcntl
import os

import pytest

from savipp_core import outputs
from savipp_core.errors import SavippError
from savipp_core.outputs import keep_out_of_git, new_folder
from tests.commands import run, snapshot


def job(out, files):
    with new_folder(out, "one job") as folder:
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)


def test_a_rerun_replaces_its_own_files_and_none_that_were_edited(tmp_path):
    out = tmp_path / "out"
    job(out, {"tracks.txt": "old", "masks/1.png": "old", "depth/1.png": "old"})
    (out / "notes.txt").write_text("mine")
    job(out, {"tracks.txt": "new", "masks/1.png": "new"})
    files = snapshot(out)
    del files[".gitignore"]
    assert files == {"tracks.txt": b"new", "masks/1.png": b"new", "notes.txt": b"mine"}
    (out / "masks/1.png").write_text("corrected")
    before = snapshot(out)
    with pytest.raises(SavippError, match=r"1\.png was edited"):
        job(out, {"tracks.txt": "newer", "masks/1.png": "newer"})
    assert snapshot(out) == before


def test_what_a_killed_writer_leaves_of_a_picture_is_kept_out_of_git_too(tmp_path):
    run("git", "init", tmp_path)
    keep_out_of_git(tmp_path / "report.html")
    (tmp_path / ".report.html.partial").write_text("frames")
    assert run("git", "ls-files", "--others", "--exclude-standard", cwd=tmp_path) == ".gitignore\n"


@pytest.mark.parametrize("code", [errno.ENOSYS, 524])
def test_a_filesystem_with_no_flock_has_one_writer_and_outlives_a_dead_one(
    code, monkeypatch, tmp_path
):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(outputs, "LEASE_S", 0.6)
    job(tmp_path / "out", {"tracks.txt": "new"})
    outputs.write_files({tmp_path / "out/more.txt": b"more"})
    assert snapshot(tmp_path).keys() == {"out/.gitignore", "out/tracks.txt", "out/more.txt"}
    with outputs.exclusive(run_folder := tmp_path / "run"):
        left = snapshot(run_folder)
        with pytest.raises(SavippError, match="Another process"), outputs.exclusive(run_folder):
            pass
    for name, data in left.items():  # as if its holder had been killed on another node
        (run_folder / name).write_bytes(data.replace(os.uname().nodename.encode(), b"other"))
    with outputs.exclusive(run_folder):
        assert snapshot(run_folder) != left
    assert not snapshot(run_folder)

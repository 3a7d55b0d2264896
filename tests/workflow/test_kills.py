"""Each command, killed at seeded random moments and run again."""

import os
import random
import shutil
import signal
import time

import PIL.Image
import pytest

from savipp import open_dataset
from tests.commands import finish, run, savipp, snapshot, start

COMMANDS = ("prepare", "train", "evaluate", "tables", "predict")
KILLS = int(os.environ.get("SAVIPP_TEST_KILLS", "5")) // len(COMMANDS)


@pytest.fixture(params=COMMANDS)
def job(request, streets, tiny, tiny_run, tmp_path):
    """A folder with an earlier output, and the command that writes beside or over it."""
    (work := tmp_path / "before").mkdir()
    data, raw = streets / "validation", streets / "raw/training"
    match request.param:
        case "prepare":
            savipp("prepare", "waymo", min(raw.iterdir()), "--out", work / "out", "--size=16x24")
            return work, ("prepare", "waymo", raw, "--out=out", "--size=32x48", "--replace")
        case "train":
            command = "train", streets / "training", *tiny
            savipp(*command, "--out", work / "out", "--steps=2")
            return work, (*command, "--out=out", "--steps=20")
        case "evaluate":
            savipp("evaluate", "box_copy", data, "--out", work / "out")
            return work, ("evaluate", tiny_run, data, "--out=out", "--replace")
        case "tables":
            for name in ("box_copy", "box_flow"):
                savipp("evaluate", name, data, "--out", work / "runs" / name)
                savipp("tables", work) if name == "box_copy" else None
            return work, ("tables", ".")
    (tmp_path / "frames").mkdir()
    for number, frame in enumerate(open_dataset(data)[0].frames.repeat(12, axis=0)):
        PIL.Image.fromarray(frame).resize((240, 160)).save(tmp_path / f"frames/{number}.png")
    return work, ("predict", tiny_run, tmp_path / "frames", "--box=20,20,90,90")


def results(folder):
    """Orbax's files have times and random names, so only their steps are compared."""
    files = {name: data for name, data in snapshot(folder).items() if "/tensorboard/" not in name}
    steps = {"/".join(name.split("/")[:4]): b"" for name in files if "/checkpoints/" in name}
    return {name: data for name, data in files.items() if "/checkpoints/" not in name} | steps


def state(folder):
    return {(root, *sorted(names)) for root, _, names in os.walk(folder)}


def test_a_rerun_gives_the_same_bytes_and_leaves_no_scratch(job, tmp_path):
    before, command = job
    unbroken = shutil.copytree(before, tmp_path / "unbroken")
    process, started, first_write = start("savipp", *command, cwd=unbroken), time.monotonic(), None
    untouched = state(unbroken)
    while process.poll() is None:
        if first_write is None and state(unbroken) != untouched:
            first_write = time.monotonic()
        time.sleep(0.002)
    finish(process)
    whole, ended = time.monotonic() - started, time.monotonic()
    old, new, moments = results(before), results(unbroken), random.Random(command[0])
    assert old != new

    for number in range(KILLS):
        work = shutil.copytree(before, tmp_path / str(number))
        untouched, process = state(work), start("savipp", *command, cwd=work)
        # Most of a short command is start-up, so most kills are timed from its first write.
        if first_write and number % 5 < 4:
            while process.poll() is None and state(work) == untouched:
                time.sleep(0.0005)
            time.sleep((ended - first_write) * moments.random() ** 2)
        else:
            time.sleep(whole * moments.random())
        if process.poll() is None:
            os.killpg(process.pid, (signal.SIGKILL, signal.SIGTERM)[number % 2])
        process.communicate(timeout=120)

        found = results(work)
        # Curves are live, and a new manifest retires the old shards.
        lasting = [name for name in old if not (name.startswith("out/curves/") or name not in new)]
        assert [name for name in lasting if found.get(name) not in (old[name], new[name])] == []
        if command[0] == "prepare":
            savipp("check", work / "out")
        run("savipp", *command, cwd=work)
        assert results(work) == new
        assert sorted(p.name for p in work.rglob(".*")) == sorted(
            p.name for p in unbroken.rglob(".*")
        )

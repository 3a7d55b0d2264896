"""Writing each split's files."""

import functools
import io
import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import IO, Literal, NamedTuple

import numpy as np
from google.protobuf.message import Message
from pydantic import Field

from savipp_core import outputs
from savipp_core.allocator import keep_freed_memory
from savipp_core.errors import SavippError, some_of
from savipp_core.machine import usable_cores
from savipp_core.manifest import SIMULATED_PREFIX
from savipp_core.params import Record
from savipp_core.progress import progress
from savipp_pipelines.formats.tfrecord import write_record
from savipp_pipelines.simulator.blocks import Case
from savipp_pipelines.simulator.movi_writer import simulate_video
from savipp_pipelines.simulator.rig import make_rig
from savipp_pipelines.simulator.waymo_writer import simulate_segment

SPLITS = ("training", "validation", "test")
_VIDEOS_A_FILE = 20
_SMALL_FRAMES_FOR_A_POOL = 400


class SimulateParams(Record, frozen=True):
    scenes: Literal["street"] | Case = "street"  # streets are Waymo files, and blocks MOVi files
    seed: int = Field(default=0, ge=0)
    training_scenes: int = Field(default=8, ge=0)
    validation_scenes: int = Field(default=2, ge=0)
    test_scenes: int = Field(default=0, ge=0)
    frames: int = Field(default=20, ge=1, le=1000)
    validation_frames: int | None = Field(default=None, ge=1, le=1000)  # if not `frames`
    sensors: Literal["small", "waymo"] = "small"  # for streets; "waymo" is the full-size rig
    masks: bool = False  # for streets: panoptic masks in every frame


class _File(NamedTuple):
    path: Path
    split: str
    scenes: range


def simulate(params: SimulateParams, out: Path, replace: bool = False) -> list[Path]:
    """Writes a folder in `out` for each split. A scene depends on its seed, split and number."""
    counts = (params.training_scenes, params.validation_scenes, params.test_scenes)
    files = [f for split in zip(SPLITS, counts, strict=True) for f in _plan(params, out, *split)]
    paths = [file.path for file in files]
    if others := sorted(
        {p for s in SPLITS for p in (out / s).glob("[!.]*.tfrecord*")} - set(paths)
    ):
        raise SavippError(
            f"{out} holds other scenes ({some_of(map(str, others), 2)}), which prepare would mix "
            "with these. Choose an empty folder."
        )
    # The same settings give the same bytes, so one file shows whether they were the same.
    if old := next((file for file in files if file.path.exists() and not replace), None):
        outputs.check_replaceable([old.path], lambda path: path.read_bytes() == _bytes(params, old))
    small = params.sensors == "small" and sum(counts) * params.frames < _SMALL_FRAMES_FOR_A_POOL
    workers = 1 if small else min(len(files), usable_cores())
    with (
        ProcessPoolExecutor(
            max(workers, 1), multiprocessing.get_context("spawn"), keep_freed_memory
        ) as pool,
        progress("Simulating", len(files)) as bar,
    ):
        write = functools.partial(_write, params)
        for done, _ in enumerate(pool.map(write, files) if workers > 1 else map(write, files), 1):
            bar.update(done)
    return paths


def _plan(params: SimulateParams, out: Path, split: str, count: int) -> Iterator[_File]:
    if params.scenes == "street":
        for number in range(count):
            name = f"segment-{_segment_name(params, split, number)}_with_camera_labels.tfrecord"
            yield _File(out / split / name, split, range(number, number + 1))
        return
    starts = range(0, count, _VIDEOS_A_FILE)
    for part, start in enumerate(starts):
        stem = f"{SIMULATED_PREFIX}{params.scenes}_{params.seed}-{split}"
        name = f"{stem}.tfrecord-{part:05d}-of-{len(starts):05d}"
        yield _File(out / split / name, split, range(count)[start : start + _VIDEOS_A_FILE])


def _segment_name(params: SimulateParams, split: str, number: int) -> str:
    return f"{SIMULATED_PREFIX}{split}_{params.seed}_{number:05d}"


def _write(params: SimulateParams, file: _File) -> None:
    with outputs.replacing(file.path) as partial, partial.open("wb") as stream:
        _stream(params, file, stream)


def _bytes(params: SimulateParams, file: _File) -> bytes:
    _stream(params, file, stream := io.BytesIO())
    return stream.getvalue()


def _stream(params: SimulateParams, file: _File, stream: IO[bytes]) -> None:
    for number in file.scenes:
        for message in _scene(params, file.split, number):
            write_record(stream, message.SerializeToString(deterministic=True))


def _scene(params: SimulateParams, split: str, number: int) -> Iterator[Message]:
    rng = np.random.default_rng([params.seed, SPLITS.index(split), number])
    frames = (split == "validation" and params.validation_frames) or params.frames
    if params.scenes == "street":
        name, rig = _segment_name(params, split, number), make_rig(params.sensors)
        yield from simulate_segment(name, rng, frames, rig, params.masks)
    else:
        yield simulate_video(f"{number:05d}", rng, frames, params.scenes)

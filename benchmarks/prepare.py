"""A full-size Waymo segment to a shard, beside the route in Waymo's tutorial.

python benchmarks/prepare.py            the cost of a kept frame
python benchmarks/prepare.py --large    also 1 worker against 2, and memory (24 GB of disk)
"""

import argparse
import itertools
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from common import Cost, full_size_segment, measure, median, report, run
from floors import decode_waymo

from savipp_core.allocator import keep_freed_memory
from savipp_pipelines.prepare.options import PrepareParams
from savipp_pipelines.prepare.run import prepare

FRAMES = 198
TOOLKIT_FRAMES = 4
ROUNDS = 5
LARGE = 20  # segments


def ours(path: Path) -> None:
    """The whole Beam job: checksums, reading every frame, writing the shard and the manifest."""
    with tempfile.TemporaryDirectory() as out:
        prepare("waymo", [str(path)], out, PrepareParams())


def tutorial(path: Path) -> None:
    """Every second frame to an image and to points with their camera pixels. It writes nothing."""
    import numpy as np
    import tensorflow as tf
    from waymo_open_dataset import dataset_pb2

    from savipp_pipelines.verify.toolkit import frame_utils

    for record in itertools.islice(tf.data.TFRecordDataset(str(path)), 0, 2 * TOOLKIT_FRAMES, 2):
        frame = dataset_pb2.Frame.FromString(record.numpy())
        ranges, pixels, _, poses = frame_utils.parse_range_image_and_camera_projection(frame)
        for echo in (0, 1):
            points, seen = frame_utils.convert_range_image_to_point_cloud(
                frame, ranges, pixels, poses, echo
            )
            in_front = np.concatenate(seen)[:, 0] == dataset_pb2.CameraName.FRONT
            np.linalg.norm(np.concatenate(points)[in_front], axis=-1)
        tf.image.resize(tf.image.decode_jpeg(frame.images[0].image), (128, 192), "area")


def read(paths: list[Path]) -> None:
    for path in paths:
        with path.open("rb") as stream:
            while stream.read(1 << 20):
                pass


def uncached_segments(count: int) -> list[Path]:
    paths = [full_size_segment(f"segment{number}", FRAMES) for number in range(count)]
    for path in paths:
        with path.open("rb") as stream:
            os.fsync(stream.fileno())
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return paths


def large_job(segments: int, workers: int) -> Cost:
    """The whole command, start-up included, on files that must come from the disk."""
    paths = uncached_segments(segments)
    with tempfile.TemporaryDirectory() as out:
        return run(
            "savipp", "prepare", "waymo", *paths, "--out", out, f"--direct_num_workers={workers}"
        )


def main() -> None:
    keep_freed_memory()  # as the `savipp` command does
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    large, path = parser.parse_args().large, full_size_segment("segment0", FRAMES)
    # In turns, so that both see the same machine. The tutorial has a process of its own, as it has
    # for its users: without our allocator settings, or our threads.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
        rounds = [
            (
                measure(partial(ours, path)),
                apart.submit(measure, partial(tutorial, path)).result(),
                measure(partial(decode_waymo, path)),
            )
            for _ in range(ROUNDS)
        ]
    our_job, their_job, floor = map(median, zip(*rounds, strict=True))
    mine, theirs = our_job.cpu_s / (FRAMES // 2), their_job.cpu_s / TOOLKIT_FRAMES
    rows = {
        "Waymo's tutorial": f"{theirs:.2f} CPU s a kept frame",
        "savipp prepare": f"{mine:.4f} CPU s a kept frame: {theirs / mine:.0f} times as fast",
        "Only inflating and JPEG": f"{floor.cpu_s / our_job.cpu_s:.0%} of our time",
    }
    figures = {"speedup": theirs / mine, "cpu_s_per_frame": mine, "toolkit_cpu_s_per_frame": theirs}
    if large:
        plans = [(LARGE // 10, 1), (LARGE, 1), (LARGE, 2)]
        turns = [[large_job(*plan) for plan in plans] for _ in range(ROUNDS)]
        jobs = list(map(median, zip(*turns, strict=True)))
        for (segments, workers), (cpu, wall, peak) in zip(plans, jobs, strict=True):
            name = f"{segments} segments, {workers} workers"
            rows[name] = f"{wall:.1f} s, {cpu:.1f} CPU s, {peak:.0f} MB"
        by_turn = [f"{one.wall_s / two.wall_s:.2f}" for _, one, two in turns]
        rows["2 workers against 1, by turn"] = ", ".join(by_turn)
        reading = measure(partial(read, uncached_segments(LARGE)))
        rows[f"Only reading {LARGE} segments"] = f"{reading.wall_s:.1f} s"
        tenth, one, two = jobs
        figures |= {
            "two_workers": one.wall_s / two.wall_s,
            "tenfold_time": one.cpu_s / tenth.cpu_s,
            "tenfold_memory": one.peak_mb / tenth.peak_mb,
        }
    report(rows, **figures)


if __name__ == "__main__":
    main()

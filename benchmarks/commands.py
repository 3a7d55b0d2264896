"""Every command and public Python call, on a small input and on one ten times as large.

python benchmarks/commands.py [NAME...] [--rounds N]

Each runs in a process of its own, start-up included, in turns with its floor. Times are medians of
CPU seconds. "Extra" is what the large input costs beyond the small, over the same for the floor.
"""

import argparse
import shutil
import statistics
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import floors
import inputs
from common import Cost, full_size_segment, measure, median, report, run

from savipp_core.allocator import keep_freed_memory

FOUR_K, FULL_MAP = (2160, 3840), (1024, 2048)
_TRACK = """
import sys, av, savipp
frames = (f.to_ndarray(format="rgb24") for f in av.open(sys.argv[2]).decode(video=0))
model, boxes = savipp.load_model(sys.argv[1]), {boxes}
{call}
"""
_READ = (
    "import sys, savipp; [(v.frames, v.depth)[0].shape for v in savipp.open_dataset(sys.argv[1])]"
)


class Work(NamedTuple):
    command: Sequence[object]  # run in an empty folder, unless it has one of its own
    floor: Callable[[Path], object]  # takes that folder, after the command
    folder: Path | None = None


class Case(NamedTuple):
    small: int
    unit: str
    floor: str
    work: Callable[[int], Work]


def simulate(scenes: int) -> Work:
    command = "savipp", "simulate", "--out=out", f"--training-scenes={scenes}"
    return Work(command, floors.hash_files)


def prepare(source: str, path: Path, floor: Callable[[Path], object], *flags: str) -> Work:
    flags += ("--out=out", "--direct_num_workers=1")
    return Work(("savipp", "prepare", source, path, *flags), floor)


def prepare_waymo(frames: int) -> Work:
    path = full_size_segment("segment0", frames)
    return prepare("waymo", path, lambda _: floors.decode_waymo(path))


def prepare_kitti(frames: int) -> Work:
    folder = inputs.kitti(frames)
    kept = floors.files_under(folder, "*.png")[::2]
    return prepare("kitti", folder, lambda _: floors.decode_pictures(kept))


def prepare_pictures(source: str, folder: Path, *flags: str) -> Work:
    paths = floors.files_under(folder)
    return prepare(source, folder, lambda _: floors.decode_pictures(paths), *flags)


def prepare_jpegs(size: tuple[int, int]) -> Callable[[int], Work]:
    return lambda n: prepare_pictures("frames", inputs.jpegs(*size, n), "--source-fps=5")


def prepare_traffic(source: str, flag: str) -> Callable[[int], Work]:
    def work(frames: int) -> Work:
        folder = inputs.traffic(frames)
        return prepare(source, folder, lambda _: floors.hash_files(folder), flag)

    return work


def prepare_movi(videos: int) -> Work:
    folder = inputs.simulated("moving", videos) / "validation"
    return prepare("movi", folder, lambda _: floors.hash_files(folder))


def on_streets(*before: object, after: Sequence[object] = ()) -> Callable[[int], Work]:
    def work(videos: int) -> Work:
        data = inputs.streets(videos) / "validation"
        words = [word() if callable(word) else word for word in before]
        return Work((*words, data, *after), lambda _: floors.hash_files(data))

    return work


def train(model: str) -> Callable[[int], Work]:
    def work(steps: int) -> Work:
        data = inputs.streets(20) / "training"
        command = "savipp", "train", data, f"--model={model}", "--out=out", f"--steps={steps}"
        return Work(command, lambda _: floors.multiply(steps))

    return work


def evaluate_video(subject: Callable[[], object]) -> Callable[[int], Work]:
    def work(frames: int) -> Work:
        data = inputs.whole_video(frames)
        command = "savipp", "evaluate", subject(), data, "--protocol=videos"
        return Work(command, lambda _: floors.hash_files(data))

    return work


def track(size: tuple[int, int], call: str) -> Callable[[int], Work]:
    def work(frames: int) -> Work:
        video = inputs.video(*size, frames) / "video.mp4"
        program = _TRACK.format(boxes=inputs.BOXES, call=call)
        command = "python", "-c", program, inputs.tracker(), video
        return Work(command, lambda _: floors.decode_video(video))

    return work


def predict(size: tuple[int, int]) -> Callable[[int], Work]:
    def work(frames: int) -> Work:
        folder = inputs.video(*size, frames)

        def floor(here: Path) -> None:
            floors.transcode(folder / "video.mp4")
            for kind in ("masks", "depth"):
                floors.encode_like(here / f"prediction/{kind}/000001.png", frames)
            run(*track((64, 96), "model.track(frames, boxes)")(frames).command)

        video, boxes = folder / "video.mp4", folder / "boxes.json"
        return Work(("savipp", "predict", inputs.tracker(), video, "--boxes", boxes), floor)

    return work


def predict_every_box(frames: int) -> Work:
    folder = inputs.traffic(frames)
    given = folder / "frames/0000", "--boxes", folder / "instances_txt/0000.txt", "--fps=5"
    command = "savipp", "predict", "box_flow", *given, "--format=mots", "--format=coco"
    return Work(command, lambda _: floors.hash_files(folder))


def forecast(horizon: int) -> Work:
    maps = inputs.class_maps(*FULL_MAP, 4)

    def floor(here: Path) -> None:
        floors.decode_pictures(floors.files_under(maps))
        floors.encode_like(here / "forecast/ahead_001.png", horizon)

    return Work(("savipp", "forecast", inputs.forecaster(), maps, f"--horizon={horizon}"), floor)


def tables(runs: int) -> Work:
    folder = inputs.many_scores(runs, 20)
    return Work(("savipp", "tables", folder), lambda _: floors.hash_files(folder / "runs"))


def compare(runs: int) -> Work:
    folder = inputs.two_revisions(runs)
    command = "savipp", "tables", ".", "--compare=HEAD"
    return Work(command, lambda _: floors.hash_files(folder / "runs"), folder)


def write_report(videos: int) -> Work:
    folder, data = inputs.scored(videos), inputs.streets(videos) / "validation"
    flags = "--run", inputs.tracker(), "--scored-in", folder / "runs/ours", "--data", data
    return Work(("savipp", "report", folder, *flags), lambda _: floors.hash_files(data))


def in_study(*command: str) -> Callable[[int], Work]:
    def work(runs: int) -> Work:
        folder = inputs.finished_study(runs)
        return Work(
            command, lambda _: floors.hash_files(folder / "out", folder / "results"), folder
        )

    return work


HASHING, DECODING = "hashing its files", "decoding"
CASES = {
    "simulate": Case(8, "scenes", HASHING, simulate),
    "prepare waymo": Case(20, "frames", "inflating and JPEG", prepare_waymo),
    "prepare kitti": Case(40, "frames", "decoding the kept PNGs", prepare_kitti),
    "prepare kitti maps": Case(100, "frames", HASHING, prepare_traffic("kitti", "--classes=mots")),
    "prepare frames": Case(40, "frames", DECODING, prepare_jpegs((480, 854))),
    "prepare frames HD": Case(10, "frames", DECODING, prepare_jpegs((1080, 1920))),
    "prepare labels": Case(100, "frames", HASHING, prepare_traffic("frames", "--source-fps=5")),
    "prepare labelmaps": Case(
        10,
        "maps",
        DECODING,
        lambda n: prepare_pictures("labelmaps", inputs.class_maps(*FULL_MAP, n), "--classes=19"),
    ),
    "prepare movi": Case(2, "videos", HASHING, prepare_movi),
    "inspect": Case(2, "videos", HASHING, on_streets("savipp", "inspect")),
    "check": Case(2, "videos", HASHING, on_streets("savipp", "check")),
    "verify": Case(2, "videos", HASHING, on_streets("savipp", "verify")),
    "open_dataset": Case(2, "videos", HASHING, on_streets("python", "-c", _READ)),
    "train": Case(10, "steps", "1 GFLOP a step", train("savipp_lite")),
    "train savipp_mini": Case(10, "steps", "1 GFLOP a step", train("savipp_mini")),
    "evaluate": Case(2, "videos", HASHING, on_streets("savipp", "evaluate", inputs.tracker)),
    "evaluate box_flow": Case(2, "videos", HASHING, on_streets("savipp", "evaluate", "box_flow")),
    "evaluate video": Case(20, "frames", HASHING, evaluate_video(inputs.tracker)),
    "score video": Case(100, "frames", HASHING, evaluate_video(lambda: "box_copy")),
    "track": Case(12, "frames", DECODING, track((360, 640), "model.track(frames, boxes)")),
    "stream": Case(12, "frames", DECODING, track((360, 640), "all(model.stream(frames, boxes))")),
    "predict": Case(12, "frames", "codecs and the model", predict((360, 640))),
    "predict 4K": Case(3, "frames", "codecs and the model", predict(FOUR_K)),
    "predict every box": Case(100, "frames", HASHING, predict_every_box),
    "forecast": Case(1, "maps of 1024x2048", "codecs", forecast),
    "tables": Case(50, "runs", HASHING, tables),
    "tables compare": Case(50, "runs", HASHING, compare),
    "report": Case(2, "videos", HASHING, write_report),
    "init": Case(
        1, "(no input)", HASHING, lambda _: Work(("savipp", "init", "."), floors.hash_files)
    ),
    "sync": Case(4, "runs", HASHING, in_study("savipp", "sync")),
    "import": Case(4, "runs", HASHING, in_study("savipp", "import", "out/peer", "peer")),
    "audit": Case(4, "runs", HASHING, in_study("savipp", "audit")),
    "launch": Case(4, "finished runs", HASHING, in_study("savipp", "launch")),
    "dvc repro": Case(4, "finished runs", HASHING, in_study("dvc", "repro")),
}


def turn(work: Work) -> tuple[Cost, float]:
    here = Path(tempfile.mkdtemp())
    try:
        return run(*work.command, cwd=work.folder or here), measure(lambda: work.floor(here)).cpu_s
    finally:
        shutil.rmtree(here)


def figures_of(case: Case, rounds: int) -> dict[str, float]:
    works = [case.work(case.small), case.work(10 * case.small)]
    turn(works[0])  # a second run finds its programs compiled
    turns = [[turn(work) for work in works] for _ in range(rounds)]
    (small, small_floor), (large, large_floor) = (
        (median([cost for cost, _ in each]), statistics.median(floor for _, floor in each))
        for each in zip(*turns, strict=True)
    )
    return {
        "small_s": small.cpu_s,
        "large_s": large.cpu_s,
        "small_wall_s": small.wall_s,
        "small_mb": small.peak_mb,
        "large_mb": large.peak_mb,
        "floor_s": large_floor,
        "extra": (large.cpu_s - small.cpu_s) / max(large_floor - small_floor, 1e-3),
        "tenfold": large.cpu_s / small.cpu_s,
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CASES))
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    if unknown := set(given.names) - CASES.keys():
        parser.error(f"unknown name: {', '.join(unknown)}")
    keep_freed_memory()  # as the `savipp` command does
    found = {}
    for name in given.names or CASES:
        case = CASES[name]
        found[name] = each = figures_of(case, given.rounds)
        print(
            f"{name:18} {case.small:3} {case.unit:18}"
            "{small_s:5.1f} s {small_mb:4.0f} MB   x10:{large_s:5.1f} s {large_mb:4.0f} MB, "
            "{tenfold:3.1f} times   floor {floor_s:5.2f} s, extra {extra:5.1f}".format(**each),
            f"({case.floor})",
            flush=True,
        )
    report({}, **{f"{name}: {key}": v for name, each in found.items() for key, v in each.items()})


if __name__ == "__main__":
    main()

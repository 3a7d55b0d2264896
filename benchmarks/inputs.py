"""Inputs of any length, with the sizes and the entropy of real ones. Each is made only once."""

import functools
import json
import shutil
from collections.abc import Callable
from pathlib import Path

import av
import cv2
import numpy as np
import PIL.Image
from common import run
from jaxtyping import UInt8

from savipp_core.annotations.records import encode_mask
from savipp_core.cache import cache_folder

HOME = cache_folder() / "benchmarks"
BOXES = [(0.55, 0.1, 0.8, 0.3), (0.4, 0.45, 0.6, 0.6), (0.5, 0.7, 0.75, 0.9)]
_KITTI_CALIBRATION = """\
P2: 721.5377 0 609.56 44.86 0 721.5377 172.85 0.216 0 0 1 0.003
R_rect 1 0 0 0 1 0 0 0 1
Tr_velo_cam 0 -1 0 0 0 0 -1 -0.076 1 0 0 -0.272
"""


def kept(make: Callable[..., object]) -> Callable[..., Path]:
    @functools.wraps(make)
    def folder_of(*arguments: object) -> Path:
        folder = HOME / "-".join(map(str, [make.__name__, *arguments]))
        if not (done := folder.with_name(f"{folder.name}.done")).exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            make(folder, *arguments)
            done.touch()
        return folder

    return folder_of


def picture(size: tuple[int, int], time: int) -> UInt8[np.ndarray, "height width 3"]:
    """Detail at every scale, as in a photograph, drifting sideways, with three things in front."""
    image = np.roll(_backdrop(size), time * size[1] // 200, axis=1)
    for number, box in enumerate(BOXES):
        top, left, bottom, right = (np.array(box) * (size * 2)).astype(int)
        image[top:bottom, left:right] = _backdrop(size)[: bottom - top, : right - left] // 3
        image[top:bottom, left:right, number] += 150
    return image


@functools.cache
def _backdrop(size: tuple[int, int]) -> UInt8[np.ndarray, "height width 3"]:
    rng, total = np.random.default_rng(0), np.full((*size, 3), 120, np.float32)
    for cell in (1, 2, 4, 16, 64, 256):
        noise = rng.standard_normal((size[0] // cell + 1, size[1] // cell + 1, 3), np.float32)
        total += cv2.resize(noise, size[::-1]) * 2.5 * cell**0.45
    return total.clip(0, 255).astype(np.uint8)


@kept
def video(folder: Path, height: int, width: int, frames: int) -> None:
    with av.open(str(folder / "video.mp4"), "w") as container:
        stream = container.add_stream("libx264", 5, {"preset": "veryfast", "crf": "26"})
        stream.height, stream.width = height, width
        for time in range(frames):
            frame = av.VideoFrame.from_ndarray(picture((height, width), time), "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    pixels = (np.array(BOXES) * [height, width, height, width])[:, [1, 0, 3, 2]]
    (folder / "boxes.json").write_text(json.dumps(pixels.tolist()))


@kept
def jpegs(folder: Path, height: int, width: int, frames: int) -> None:
    for time in range(frames):
        image = PIL.Image.fromarray(picture((height, width), time))
        image.save(folder / f"{time:05d}.jpg", quality=90)


@kept
def traffic(folder: Path, frames: int) -> None:
    """One video with MOTS's masks. An object enters in every fourth frame, and stays for twelve."""
    (height, width), lines = (size := (96, 320)), []
    for name in ("frames/0000", "instances_txt"):
        (folder / name).mkdir(parents=True)
    for time in range(frames):
        image = np.roll(_backdrop(size), time, axis=1)
        for track in range(max(time // 4 - 2, 0), time // 4 + 1):
            top, left = 4 + track % 3 * 30, track * 37 % 200 + (time - 4 * track) * 6
            inside = np.zeros(size, bool)
            inside[top : top + 26, left : left + 44] = True
            image[inside] = image[inside] // 3 + np.uint8(150) * (np.arange(3) == track % 3)
            lines.append(
                f"{time} {1001 + track} 1 {height} {width} {encode_mask(inside)['counts']}"
            )
        PIL.Image.fromarray(image).save(folder / f"frames/0000/{time:06d}.jpg", quality=90)
    (folder / "instances_txt/0000.txt").write_text("\n".join(lines))


@kept
def whole_video(folder: Path, frames: int) -> None:
    run("savipp", "prepare", "frames", traffic(frames), "--source-fps=5", "--out", folder)


@kept
def kitti(folder: Path, frames: int) -> None:
    """One sequence at 10 fps, of PNGs and scans of 120,000 points all around."""
    for name in ("image_02/0000", "velodyne/0000", "calib"):
        (folder / "training" / name).mkdir(parents=True)
    (folder / "training/calib/0000.txt").write_text(_KITTI_CALIBRATION)
    rng = np.random.default_rng(0)
    for time in range(frames):
        # OpenCV's PNGs decode as quickly as KITTI's own, and Pillow's take twice as long.
        cv2.imwrite(f"{folder}/training/image_02/0000/{time:06d}.png", picture((375, 1242), time))
        turn, far = np.linspace(0, 128 * np.pi, 120_000), rng.uniform(4, 60, 120_000)
        tilt = np.linspace(0.03, -0.43, 120_000)
        scan = np.stack([far * np.cos(turn), far * np.sin(turn), far * tilt, 0 * far], axis=1)
        scan.astype("<f4").tofile(folder / f"training/velodyne/0000/{time:06d}.bin")


@kept
def class_maps(folder: Path, height: int, width: int, frames: int) -> None:
    """Blobs of 19 classes, which spread from the middle as they do for a camera that drives on."""
    fields = np.random.default_rng(0).standard_normal((19, 8, 16), np.float32)
    smooth = [cv2.resize(each, (width, height), interpolation=cv2.INTER_CUBIC) for each in fields]
    first = np.argmax(smooth, axis=0).astype(np.uint8)
    for time in range(frames):
        zoom = cv2.getRotationMatrix2D((width / 2, height / 2), 0, 1.012 ** (time % 100))
        moved = cv2.warpAffine(first, zoom, (width, height), flags=cv2.INTER_NEAREST)
        cv2.imwrite(f"{folder}/{time:06d}.png", moved)


@kept
def simulated(folder: Path, scenes: str, count: int) -> None:
    counts = "--training-scenes=4", f"--validation-scenes={count}"
    run("savipp", "simulate", "--out", folder, "--seed=7", f"--scenes={scenes}", *counts)


@kept
def streets(folder: Path, count: int) -> None:
    for split in ("training", "validation"):
        source = simulated("street", count) / split
        run("savipp", "prepare", "waymo", source, "--out", folder / split, "--size=64x96")


@kept
def tracker(folder: Path) -> None:
    """`savipp_lite`, trained enough to hold on to objects, since lost ones cost nothing."""
    run("savipp", "train", streets(20) / "training", "--out", folder, "--steps=150")


@kept
def forecaster(folder: Path) -> None:
    maps = class_maps(48, 96, 60)
    run("savipp", "prepare", "labelmaps", maps, "--classes=19", "--out", folder / "maps")
    run("savipp", "train", folder / "maps", "--model=forecaster", "--steps=20", "--out", folder)


@kept
def scored(folder: Path, count: int) -> None:
    for name, subject in (("ours", tracker()), ("box_copy", "box_copy")):
        out = folder / "runs" / name
        run("savipp", "evaluate", subject, streets(count) / "validation", "--out", out)


@kept
def many_scores(folder: Path, runs: int, videos: int) -> None:
    scores = json.loads((scored(videos) / "runs/box_copy/scores.json").read_text())
    for seed in range(runs):
        variant = {"row": "box_copy", "seed": seed // 2, "noise_cm": 40 * (seed % 2)}
        (folder / "runs" / str(seed)).mkdir(parents=True)
        (folder / f"runs/{seed}/scores.json").write_text(json.dumps(scores | {"variant": variant}))


@kept
def two_revisions(folder: Path, runs: int) -> None:
    """Every run's scores have changed since the last commit."""
    run("git", "init", folder)
    for videos in (2, 20):
        shutil.copytree(many_scores(runs, videos) / "runs", folder / "runs", dirs_exist_ok=True)
        run("savipp", "tables", folder, "--replace")
        if videos == 2:
            run("git", "add", ".", cwd=folder)
            author = "-c", "user.name=savipp", "-c", "user.email=savipp@example.com"
            run("git", *author, "commit", "--message=Score two videos", cwd=folder)


@kept
def finished_study(folder: Path, runs: int) -> None:
    """Baselines are the quickest stages to run, and cost DVC as much to check as any."""
    rows: dict = {f"copy{number}": {"model": {"baseline": "box_copy"}} for number in range(runs)}
    rows |= {"peer": {"model": {"imported": True}}}
    params = {
        "study": {"name": "timed"},
        "simulate": {"training_scenes": 1, "validation_scenes": 1},
        "prepare": {"size": "16x24"},
        "rows": rows,
        "sweeps": {"all": {"rows": list(rows)}},
    }
    run("savipp", "init", folder, "--study=smoke")
    (folder / "params.yaml").write_text(json.dumps(params))
    run("savipp", "sync", cwd=folder)
    run("dvc", "repro", "baseline@copy0", cwd=folder)
    scoring = "evaluate", "box_flow", "out/timed/shards/validation", "--out=out/peer"
    run("savipp", "--provenance=out/peer/provenance.json", *scoring, cwd=folder)
    run("savipp", "import", "out/peer", "peer", cwd=folder)
    run("savipp", "launch", cwd=folder)

"""KITTI tracking sequences and raw drives."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float64

from savipp_core import boxes, storage
from savipp_core.errors import SavippError
from savipp_core.images import resize
from savipp_core.manifest import Parameters
from savipp_core.points import Points
from savipp_core.shard import StoredFrame
from savipp_pipelines.prepare.decoding import decode_png
from savipp_pipelines.prepare.options import PrepareParams
from savipp_pipelines.prepare.source import (
    File,
    Frame,
    Label,
    Moment,
    Segment,
    Unit,
    file_name,
    folder_of,
)

_RATE_HZ = 10
_CAMERAS = {"left": 2, "right": 3}
_CLASSES = {
    **dict.fromkeys(("Car", "Van", "Truck", "Tram"), "vehicle"),
    **dict.fromkeys(("Pedestrian", "Person", "Person_sitting"), "pedestrian"),
    "Cyclist": "cyclist",
}
# Tracking and raw files have different names for the same matrices.
_ALIASES = {"R0_rect": "R_rect", "R_rect_00": "R_rect", "Tr_velo_to_cam": "Tr_velo_cam"}
_ALIASES |= {"P_rect_02": "P2", "P_rect_03": "P3"}


def parameters(params: PrepareParams) -> Parameters:
    return Parameters(
        source="kitti",
        camera=params.chosen_camera(list(_CAMERAS)),
        size=params.parsed_size((96, 320)),
        fps=params.chosen_fps(5, _RATE_HZ),
    )


def find(inputs: Sequence[str], params: PrepareParams) -> list[Unit]:
    images = f"image_0{_CAMERAS[parameters(params).camera]}"
    units = []
    for given in inputs:
        # From a sequence's own folder, out to the folder that holds the download.
        for below in ("", "*", f"{images}/*", f"training/{images}/*", f"*/{images}/*"):
            pngs = storage.matching(storage.join(given, *filter(None, [below, "[0-9]*.png"])))
            if pngs := [png for png in pngs if png.split("/")[-3] == images]:
                break
        else:
            raise SavippError(f"{given}: no KITTI sequence or drive with {images} is there")
        by_folder = defaultdict(list)
        for png in pngs:
            by_folder[folder_of(png)].append(png)
        units += [_unit(folder, frames) for folder, frames in by_folder.items()]
    return units


def read(unit: Unit, parameters: Parameters) -> Iterator[Segment]:
    paths = [file.path for file in unit.files]
    images = {_number(path): path for path in paths if path.endswith(".png")}
    scans = {_number(path): path for path in paths if path.endswith(".bin")}
    texts = [path for path in paths if path.endswith(".txt")]
    label_files = [path for path in texts if file_name(folder_of(path)).startswith("label_")]
    calibration = [path for path in texts if path not in label_files]
    projection = _projection(calibration, _CAMERAS[parameters.camera])
    labels = _labels(label_files[0]) if label_files else None
    numbers = sorted(images)

    def decode(positions: Sequence[int]) -> Iterator[Frame]:
        for number in (numbers[position] for position in positions):
            try:
                image = decode_png(storage.read_bytes(images[number]), "RGB")
            except SavippError as error:
                raise SavippError(f"{images[number]}: {error}") from None
            size = image.shape[0], image.shape[1]
            points = _project(scans.get(number), projection, size)
            found = None
            if labels is not None:
                found = [Label(i, c, boxes.from_pixels(box, size)) for i, c, box in labels[number]]
            yield Frame(StoredFrame(resize(image, parameters.size or size), points), size, found)

    timeline = [Moment(number * 1_000_000 // _RATE_HZ) for number in numbers]
    yield Segment(unit.name, _RATE_HZ, timeline, decode)


def _unit(folder: str, images: list[str]) -> Unit:
    root, camera, sequence = folder.rsplit("/", 2)
    if sequence == "data":  # a raw drive, whose calibration is in it or beside it
        name, scans, labels = file_name(root), f"{root}/velodyne_points/data", []
        options = [
            [f"{place}/calib_cam_to_cam.txt", f"{place}/calib_velo_to_cam.txt"]
            for place in (root, folder_of(root))
        ]
    else:
        name, scans = f"{file_name(root)}_{sequence}", f"{root}/velodyne/{sequence}"
        labels = [f"{root}/{camera.replace('image', 'label')}/{sequence}.txt"]
        options = [[f"{root}/calib/{sequence}.txt"]]
    calibration = next((files for files in options if all(map(storage.size_of, files))), [])
    labels = [path for path in labels if storage.size_of(path) is not None]
    files = [*images, *storage.matching(f"{scans}/[0-9]*.bin"), *calibration, *labels]
    problem = None if calibration else f"no calibration: looked for {' and '.join(options[-1])}"
    return Unit(folder, tuple(map(File, files)), name, problem=problem)


def _number(path: str) -> int:
    if not (stem := file_name(path)[:-4]).isdecimal():
        raise SavippError(f"{path} is not named by its frame number. Is it a stray copy?")
    return int(stem)


def _lines(path: str) -> Iterator[tuple[int, list[str]]]:
    text = storage.read_bytes(path).decode("utf-8-sig", errors="replace")
    return ((n, line.split()) for n, line in enumerate(text.splitlines(), 1) if line.strip())


def _projection(paths: Sequence[str], camera: int) -> Float64[np.ndarray, "3 4"]:
    """From a scan's points to homogeneous pixels."""
    entries = {}
    for path in paths:
        for _, (key, *values) in _lines(path):
            name = re.sub(":$", "", key)
            entries[_ALIASES.get(name, name)] = values

    def matrix(name: str, columns: int) -> np.ndarray:
        try:
            return np.array(entries[name], float).reshape(3, columns)
        except (KeyError, ValueError):
            raise SavippError(f"{' and '.join(paths)}: no valid matrix {name}") from None

    to_camera = (
        np.hstack([matrix("R", 3), matrix("T", 1)]) if "R" in entries else matrix("Tr_velo_cam", 4)
    )
    return matrix(f"P{camera}", 4) @ np.vstack([matrix("R_rect", 3) @ to_camera, [0, 0, 0, 1]])


def _project(path: str | None, projection: np.ndarray, size: tuple[int, int]) -> Points:
    data = storage.read_bytes(path) if path else b""
    if len(data) % 16:
        raise SavippError(f"{path} is truncated at offset {len(data) // 16 * 16}")
    scan = np.frombuffer(data, "<f4").reshape(-1, 4)[:, :3].astype(float)
    projected = scan @ projection[:, :3].T + projection[:, 3]
    ahead = projected[:, 2] > 0
    columns, rows = np.floor(projected[ahead, :2] / projected[ahead, 2:]).T
    centre = np.linalg.solve(projection[:, :3], -projection[:, 3])
    return Points.in_view(rows, columns, np.linalg.norm(scan[ahead] - centre, axis=1), size)


def _labels(path: str) -> dict[int, list[tuple[str, str, np.ndarray]]]:
    labels = defaultdict(list)
    for number, fields in _lines(path):
        try:
            frame, track, corners = int(fields[0]), int(fields[1]), np.array(fields[6:10], float)
            valid = len(fields) >= 17 and np.isfinite(corners).all()
        except (ValueError, IndexError):
            valid = False
        if not valid:
            raise SavippError(f"{path}, line {number}: not a KITTI tracking label of 17 fields")
        if fields[2] != "DontCare":
            labels[frame].append((str(track), _CLASSES.get(fields[2], "unknown"), corners))
    return labels

"""Finding KITTI's sequences, and the files that belong to each."""

from collections.abc import Iterator, Sequence

from savipp_core import storage
from savipp_core.errors import SavippError, some_of
from savipp_core.frame_files import find_sequences
from savipp_pipelines.prepare.choices import Choice
from savipp_pipelines.prepare.source import File, Unit, file_name, folder_of, visible

CAMERAS = {"left": 2, "right": 3}
RATE_HZ = 10
_IMAGES = (".png", ".jpg", ".jpeg")
_DEEPEST = 3  # folders from the download's root to a camera's: DATE/DRIVE/image_02


def find_units(inputs: Sequence[str], camera: str, choices: Sequence[str]) -> list[Unit]:
    images = f"image_0{CAMERAS[camera]}"
    folders = []
    for given in inputs:
        found = [f for root in storage.folders_named(given) for f in _image_folders(root, images)]
        if not found:
            raise SavippError(f"{given}: no KITTI sequence or drive with {images} is there")
        folders += found
    if not choices:
        return [_unit(folder, None, None) for folder in folders]
    return [_chosen_unit(Choice.parse(choice), folders) for choice in choices]


def place_of(choice: Choice, names: Sequence[str]) -> int:
    """Returns which sequence is chosen, where 3 stands for 0003."""
    return choice._replace(name=choice.name.zfill(4)).place_among(names)


def by_number(paths: Sequence[str]) -> dict[int, str]:
    numbered = {}
    for path in paths:
        if not (stem := file_name(path).rpartition(".")[0]).isdecimal():
            raise SavippError(f"{path} is not named by its frame number. Is it a stray copy?")
        numbered[int(stem)] = path
    return numbered


def _image_folders(folder: str, images: str, depth: int = _DEEPEST) -> Iterator[str]:
    if file_name(folder_of(folder)) == images:
        yield folder
        return
    inside = {file_name(path): path for path in visible(storage.folders_in(folder))}
    if file_name(folder) == images:
        yield from inside.values()
    elif depth:
        # The tracking download also has testing/, which is another split.
        nearest = [inside[name] for name in (images, "training") if name in inside][:1]
        for below in nearest or inside.values():
            yield from _image_folders(below, images, depth - 1)


def _sequence_name(folder: str) -> str:
    """Returns a tracking sequence's number, or a raw drive's name."""
    return file_name(folder.rsplit("/", 2)[0] if file_name(folder) == "data" else folder)


def _chosen_unit(choice: Choice, folders: Sequence[str]) -> Unit:
    folder = folders[place_of(choice, list(map(_sequence_name, folders)))]
    return _unit(folder, choice.start, choice.stop)


def _unit(folder: str, start: int | None, stop: int | None) -> Unit:
    root, camera, sequence = folder.rsplit("/", 2)
    is_raw = sequence == "data"
    name = file_name(root) if is_raw else f"{file_name(root)}_{sequence}"
    try:
        images = _images(folder, start, stop)
        scans = _scans(f"{root}/velodyne_points/data" if is_raw else f"{root}/velodyne/{sequence}")
        labels = _existing(f"{root}/{camera.replace('image', 'label')}/{sequence}.txt")
        # The test split has sequences of the same numbers, and neither labels nor masks.
        masks = _masks(root, sequence) if labels and camera == "image_02" else []
        roles = {
            "image": list(images.values()),
            "scan": [scans[number] for number in images if number in scans],
            "calibration": _calibration(root, sequence),
            "labels": labels,
            "masks": masks,
        }
    except SavippError as error:
        return Unit(folder, (), name, problem=str(error))
    files = tuple(File(path, role=role) for role, paths in roles.items() for path in paths)
    return Unit(folder, files, name)


def _images(folder: str, start: int | None, stop: int | None) -> dict[int, str]:
    sequences = find_sequences(storage.files_in(folder), _IMAGES)
    images = by_number([path for sequence in sequences for path in sequence.paths])
    if not images:
        raise SavippError(f"it holds no {some_of(_IMAGES)} file")
    first, last = min(images), max(images)
    start, stop = first if start is None else start, last + 1 if stop is None else stop
    chosen = {number: path for number, path in images.items() if start <= number < stop}
    # One frame of slack at each end, for a copy that has only every second frame.
    if not chosen or first > start + 1 or last < stop - 2:
        raise SavippError(f"frames {start}:{stop} were asked for, and it has {first} to {last}")
    return chosen


def _scans(folder: str) -> dict[int, str]:
    paths = visible(storage.files_in(folder))
    scans = [path for path in paths if path.lower().endswith(".bin")]
    if paths and not scans:
        raise SavippError(
            f"{folder} holds files but no .bin scan. If this is an unrectified _extract drive, "
            "get its _sync download."
        )
    return by_number(scans)


def _calibration(root: str, sequence: str) -> list[str]:
    options = [[f"{root}/calib/{sequence}.txt"]]
    if sequence == "data":  # a raw drive's calibration is in it or beside it
        options = [
            [f"{place}/calib_cam_to_cam.txt", f"{place}/calib_velo_to_cam.txt"]
            for place in (root, folder_of(root))
        ]
    for paths in options:
        if all(map(storage.size_of, paths)):
            return paths
    raise SavippError(f"no calibration: looked for {' and '.join(options[-1])}")


def _masks(root: str, sequence: str) -> list[str]:
    for place in (folder_of(root), root):
        pictures = visible(storage.files_in(f"{place}/instances/{sequence}"))
        if found := _existing(f"{place}/instances_txt/{sequence}.txt") or pictures:
            return found
    return []


def _existing(path: str) -> list[str]:
    return [] if storage.size_of(path) is None else [path]

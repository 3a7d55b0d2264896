"""Tracks as the text files that other tools read."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pycocotools.mask

from savipp_model.predict.detections import Detection

Add = Callable[[int, Sequence[Detection]], None]  # takes a frame's number, from 1

_CAR, _PEDESTRIAN, _IGNORED = 1, 2, 10  # MOTS's classes
_MOTS_CLASSES = {"car": _CAR, "vehicle": _CAR, "pedestrian": _PEDESTRIAN, "person": _PEDESTRIAN}


class About(NamedTuple):
    size: tuple[int, int]
    categories: Mapping[int, str]  # by id, as the boxes file has them
    file_name: Callable[[int], str]  # of a frame


@contextmanager
def mot(folder: Path, about: About) -> Iterator[Add]:
    """MOTChallenge counts frames and pixels from 1."""
    with (folder / "tracks.txt").open("w") as file:

        def add(frame: int, objects: Sequence[Detection]) -> None:
            for each in objects:
                left, top, right, bottom = each.corners
                box = f"{left + 1:.2f},{top + 1:.2f},{right - left:.2f},{bottom - top:.2f}"
                if right > left:
                    file.write(f"{frame},{each.track},{box},{each.confidence:.4f},-1,-1,-1\n")

        yield add


@contextmanager
def mots(folder: Path, about: About, name: str, first_frame: int, usual: int) -> Iterator[Add]:
    numbers = _class_numbers(
        about, {"": usual} | _MOTS_CLASSES, reserved={_CAR, _PEDESTRIAN, _IGNORED}
    )
    with (folder / name).open("w") as file:

        def add(frame: int, objects: Sequence[Detection]) -> None:
            for each in (each for each in objects if each.inside.size):
                number = numbers[about.categories.get(each.track, "").lower()]
                counts = _run_lengths(each, about.size)["counts"]
                print(frame - 1 + first_frame, each.track, number, *about.size, counts, file=file)

        yield add


@contextmanager
def coco(folder: Path, about: About) -> Iterator[Add]:
    """Yields a dataset whose annotations are also valid as results. An image's id is its frame."""
    numbers = _class_numbers(about, {}, reserved=set())
    images: list[dict[str, Any]] = []
    with (folder / "coco.json").open("w") as file:
        file.write('{"info": {}, "annotations": [')
        written = 0

        def add(frame: int, objects: Sequence[Detection]) -> None:
            nonlocal written
            size = {"height": about.size[0], "width": about.size[1]}
            images.append({"id": frame, "file_name": about.file_name(frame)} | size)
            for each in (each for each in objects if each.inside.size):
                number = numbers[about.categories.get(each.track, "").lower()]
                where = {"id": written + 1, "image_id": frame, "category_id": number}
                file.write(
                    ",\n" * bool(written) + json.dumps(where | _annotation(each, about.size))
                )
                written += 1

        yield add
        names = {number: name or "object" for name, number in numbers.items()}
        categories = [{"id": number, "name": name} for number, name in sorted(names.items())]
        file.write(
            f'],\n"categories": {json.dumps(categories)},\n"images": {json.dumps(images)}}}\n'
        )


FORMATS: dict[str, Callable[[Path, About], AbstractContextManager[Add]]] = {
    "mot": mot,
    # MOTSChallenge scores only pedestrians, and KITTI MOTS counts frames from 0.
    "mots": partial(mots, name="mots.txt", first_frame=1, usual=_PEDESTRIAN),
    "kitti-mots": partial(mots, name="kitti_mots.txt", first_frame=0, usual=_CAR),
    "coco": coco,
}


def _class_numbers(about: About, known: Mapping[str, int], reserved: set[int]) -> dict[str, int]:
    """Returns each class's number, by its name in lower case.

    A class that is a number keeps it, and any other gets a free one.
    """
    names = dict.fromkeys(name.lower() for name in about.categories.values()) or [""]
    numbers = {name: int(name) for name in names if name.isdecimal()}
    numbers |= {name: known[name] for name in names if name in known}
    for name in (name for name in names if name not in numbers):
        taken = reserved | set(numbers.values())
        numbers[name] = min(set(range(1, len(taken) + 2)) - taken)
    return numbers


def _annotation(detection: Detection, size: tuple[int, int]) -> dict[str, Any]:
    rows, columns = detection.window
    return {
        "track_id": detection.track,
        "score": round(detection.confidence, 4),
        "bbox": [columns.start, rows.start, *detection.inside.shape[::-1]],
        "area": int(detection.inside.sum()),
        "iscrowd": 0,
        "segmentation": _run_lengths(detection, size),
    }


def _run_lengths(detection: Detection, size: tuple[int, int]) -> dict[str, Any]:
    whole = np.zeros(size, np.uint8, order="F")
    whole[detection.window] = detection.inside
    return {"size": list(size), "counts": pycocotools.mask.encode(whole)["counts"].decode()}

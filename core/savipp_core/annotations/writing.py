"""Tracks as the files that other tools read. A class has the same number in every video."""

import csv
import json
import re
import zlib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import pycocotools.mask

from savipp_core.annotations.records import MOTS_CLASSES, Annotation
from savipp_core.images import Size
from savipp_core.spreadsheet import as_text

PREDICTION = "prediction.json"  # the record beside the files, which names each object's class
Add = Callable[[int, Sequence[Annotation]], None]  # takes a frame's number from 1, and its objects

_MOTS_NUMBERS = {name: n for n, name in MOTS_CLASSES.items()} | {"vehicle": 1, "person": 2}
_LEAST_CONFIDENCE = 1e-4  # in MOTChallenge's files, 0 marks a box to ignore
_HEADINGS = ("frame", "id", "class", "left", "top", "right", "bottom", "confidence")
_NO_3D_BOX = "-1 -1 -1 -1000 -1000 -1000 -10"


class VideoInfo(NamedTuple):
    size: Size
    file_name: Callable[[int], str]  # of a frame's picture
    class_numbers: Mapping[str, int] = {}  # those that the input had


# Yields the function that adds a frame, and is resumed to finish the file.
_Writer = Generator[Add, None, None]


class Format(NamedTuple):
    file_name: str
    write: Callable[[TextIO, VideoInfo], _Writer]
    has_masks: bool = False


@contextmanager
def writing(name: str, folder: Path, video: VideoInfo) -> Iterator[Add]:
    """Yields a function that adds one frame to the file of the named format."""
    with (
        (folder / FORMATS[name].file_name).open("w", encoding="utf-8", newline="") as file,
        contextmanager(FORMATS[name].write)(file, video) as add,
    ):
        yield add


def class_number(category: str, known: Mapping[str, int]) -> int:
    """Returns a class's own number, or a known one, or else one that follows from its name."""
    if numbered := re.fullmatch(r"class (\d+)", category):
        return int(numbered[1])
    name = category.lower()
    return known.get(category, known.get(name, 1000 + zlib.crc32(name.encode()) % 10**7))


def _lines(line: Callable[[Annotation], str | None]) -> Callable[[TextIO, VideoInfo], _Writer]:
    def write(file: TextIO, _: VideoInfo) -> _Writer:
        yield lambda _, objects: file.writelines(f"{x}\n" for x in map(line, objects) if x)

    return write


def _mot_line(each: Annotation) -> str | None:
    left, top, right, bottom = each.corners
    box = f"{left + 1:.2f},{top + 1:.2f},{right - left:.2f},{bottom - top:.2f}"
    confidence = max(each.confidence, _LEAST_CONFIDENCE)
    return f"{each.frame},{each.track},{box},{confidence:.4f},-1,-1,-1" if right > left else None


def _kitti_line(each: Annotation) -> str | None:
    kind = "_".join(each.category.split()) or "Car"
    box = " ".join(f"{side:.2f}" for side in each.corners)
    line = f"{each.frame - 1} {each.track} {kind} -1 -1 -10 {box} {_NO_3D_BOX}"
    return f"{line} {each.confidence:.4f}" if any(each.corners) else None


def _mots_line(each: Annotation, first_frame: int, usual: str) -> str | None:
    if not each.mask:
        return None
    number = class_number(each.category or usual, _MOTS_NUMBERS)
    frame, (height, width) = each.frame - 1 + first_frame, each.mask["size"]
    return f"{frame} {each.track} {number} {height} {width} {each.mask['counts']}"


def _named(objects: Sequence[Annotation]) -> Iterator[dict[str, Any]]:
    for each in objects:
        left, top, right, bottom = sides = [round(side, 2) for side in each.corners]
        values = each.frame, each.track, each.category, *sides, round(each.confidence, 4)
        if right > left and bottom > top:
            yield dict(zip(_HEADINGS, values, strict=True))


def _csv(file: TextIO, _: VideoInfo) -> _Writer:
    (table := csv.DictWriter(file, _HEADINGS, lineterminator="\n")).writeheader()
    yield lambda _, objects: table.writerows(
        row | {"class": as_text(row["class"])} for row in _named(objects)
    )


@contextmanager
def _json_list(file: TextIO) -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """Writes a list an item at a time, so that memory does not grow with it."""
    joints = iter(["\n"])

    def append(item: Mapping[str, Any]) -> None:
        file.write(next(joints, ",\n") + json.dumps(item))

    file.write("[")
    yield append
    file.write("\n]")


def _json(file: TextIO, _: VideoInfo) -> _Writer:
    with _json_list(file) as append:

        def add(_: int, objects: Sequence[Annotation]) -> None:
            for row in _named(objects):
                append(row)

        yield add


def _coco(file: TextIO, video: VideoInfo) -> _Writer:
    """Writes a dataset whose annotations are also valid as results. An image's id is its frame."""
    images, names, count = [], dict[int, str](), 0
    known = {"object": 1, **video.class_numbers}
    file.write('{"info": {}, "annotations": ')
    with _json_list(file) as append:

        def add(frame: int, objects: Sequence[Annotation]) -> None:
            nonlocal count
            size = {"height": video.size[0], "width": video.size[1]}
            images.append({"id": frame, "file_name": video.file_name(frame)} | size)
            for each in (each for each in objects if each.mask):
                number = class_number(name := each.category or "object", known)
                names.setdefault(number, name)
                count += 1
                append({"id": count, "image_id": frame, "category_id": number} | _instance(each))

        yield add
    categories = [{"id": number, "name": name} for number, name in sorted(names.items())]
    file.write(f',\n"categories": {json.dumps(categories)},\n"images": {json.dumps(images)}}}\n')


def _instance(each: Annotation) -> dict[str, Any]:
    return {
        "track_id": each.track,
        "attributes": {"track_id": each.track},  # where Datumaro and CVAT look for it
        "score": round(each.confidence, 4),
        "bbox": pycocotools.mask.toBbox(each.mask).astype(int).tolist(),
        "area": int(pycocotools.mask.area(each.mask)),
        "iscrowd": 0,
        "segmentation": each.mask,
    }


FORMATS = {
    "mot": Format("tracks.txt", _lines(_mot_line)),
    # MOTSChallenge scores only pedestrians, and KITTI MOTS counts frames from 0.
    "mots": Format("mots.txt", _lines(lambda each: _mots_line(each, 1, "pedestrian")), True),
    "kitti-mots": Format("kitti_mots.txt", _lines(lambda each: _mots_line(each, 0, "car")), True),
    "kitti": Format("kitti.txt", _lines(_kitti_line)),
    "coco": Format("coco.json", _coco, True),
    "csv": Format("tracks.csv", _csv),
    "json": Format("tracks.json", _json),
}
